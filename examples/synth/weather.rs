//! Made-up weather: seasons and days, fixed hills, and patterns that drift east.

use std::f32::consts::TAU;

use rea6::{
    calendar::Hour,
    grid::{Direction, Grid, dot},
    sun::Sun,
};

const SIZE: usize = 1024;

/// A pattern that repeats every `SIZE` cells, mostly between -1 and 1.
struct Pattern(Vec<f32>);

impl Pattern {
    /// Each finer scale has `roughness` times the strength of the one before.
    fn new(seed: u64, roughness: f32) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut values = vec![0.0];
        let mut size = 1;
        let mut strength = 1.0;
        while size < SIZE {
            // Cubic doubling along x, transposed, twice.
            for rows in [size, 2 * size] {
                let doubled = (0..2 * size * rows).map(|i| {
                    let x = i / rows;
                    let row = &values[i % rows * size..][..size];
                    let at = |step: usize| row[(x / 2 + size - 1 + step) % size];
                    if x % 2 == 0 { at(1) } else { (9.0 * (at(1) + at(2)) - at(0) - at(3)) / 16.0 }
                });
                values = doubled.collect();
            }
            size *= 2;
            if size >= 8 {
                for value in &mut values {
                    *value += strength * (2.0 * rng.f32() - 1.0);
                }
                strength *= roughness;
            }
        }
        Self(values)
    }

    fn at(&self, y: usize, x: usize) -> f32 {
        self.0[y % SIZE * SIZE + x % SIZE]
    }
}

/// How hard it rains in an hour, wherever it does. Real rain changes much from hour to hour.
fn showers(hour: usize) -> f32 {
    8.0 * fastrand::Rng::with_seed(hour as u64).f32().powi(2)
}

pub struct Weather {
    grid: Grid,
    cells: Vec<Direction>,
    smooth: Pattern,
    rough: Pattern,
}

impl Weather {
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            cells: grid.directions(),
            smooth: Pattern::new(1, 0.42),
            rough: Pattern::new(2, 0.6),
        }
    }

    /// The attribute of this name at one hour, south row first.
    pub fn field(&self, name: &str, hour: Hour) -> Vec<f32> {
        let sun = Sun::at(hour);
        let warming = Sun::at(Hour(hour.0 - 2));
        let summer = -((hour.0 as f32 / 24.0 - 20.0) / 365.25 * TAU).cos();
        let t = hour.0 as usize;
        let columns = self.grid.x.len;
        let value = |(index, &cell): (usize, &Direction)| {
            let (y, x) =
                (index / columns + self.grid.y.offset, index % columns + self.grid.x.offset);
            // Two copies that move apart, so that no hour is a shifted copy of another.
            let drift_at = |pattern: &Pattern, key: usize, t: usize| {
                0.7 * pattern.at(y + 97 * key + t, x + (SIZE - 4) * t)
                    + 0.5 * pattern.at(x + 211 * key + (SIZE - 2) * t, y + (SIZE - 1) * t)
            };
            let drift = |pattern: &Pattern, key: usize| drift_at(pattern, key, t);
            let terrain = self.rough.at(y + 500, x + 300);
            let land = (terrain * 4.0 + 1.0).clamp(0.0, 1.0);
            let height = 900.0 * terrain.max(0.0).powi(2);
            let cloud = || (0.55 + 1.1 * drift(&self.rough, 1)).clamp(0.0, 1.0);
            let daylight = || dot(warming.direction, cell).max(0.0) as f32;
            let climate = 30.0 - 38.0 * (cell[2] as f32).powi(3) + (5.0 + 4.0 * land) * summer
                - 0.0065 * height;
            let celsius = || climate + 5.0 * drift(&self.smooth, 2) + 7.0 * land * daylight();
            let humidity = || {
                (78.0 + 14.0 * drift(&self.rough, 3) - 25.0 * land * daylight()).clamp(5.0, 100.0)
            };
            let sea_level = || 101_300.0 + 1500.0 * drift(&self.smooth, 4);
            let wind = |key| (8.0 - 3.5 * land) * drift(&self.smooth, key);
            let high = dot(sun.direction, cell).max(0.0) as f32;
            let clear =
                sun.extraterrestrial as f32 * high * (0.78 + 2e-5 * height) * high / (high + 0.09);
            let direct = || clear * (1.0 - 0.998 * cloud());
            let diffuse = || 110.0 * high / (high + 0.25) + 0.22 * clear * cloud();
            let speed = || (2.0 + wind(5)).hypot(wind(6));
            let precipitation_at = |t| showers(t) * (drift_at(&self.rough, 1, t) - 0.6).max(0.0);
            let frozen_share = ((8.0 - climate) / 8.0).clamp(0.0, 1.0);
            let snowfall = || frozen_share * precipitation_at(t);
            // Each hour's snow lies a centimetre a millimetre deep, and is gone in eight hours.
            let fresh_snow = || {
                let left =
                    |age: usize| (1.0 - age as f32 / 8.0) * precipitation_at(t.saturating_sub(age));
                0.01 * frozen_share * (0..8).map(left).sum::<f32>()
            };
            match name {
                "SWDIRS_RAD" | "ASWDIR_S" => direct(),
                "SWDIFDS_RAD" | "ASWDIFD_S" => diffuse(),
                "T_2M" => celsius() + 273.15,
                "TD_2M" => celsius() + 273.15 - (100.0 - humidity()) / 5.0,
                "U_10M" => 2.0 + wind(5),
                "V_10M" => wind(6),
                "PS" => sea_level() * (-height / 8400.0).exp(),
                "PMSL" => sea_level(),
                "RELHUM_2M" => humidity(),
                "QV_2M" => 3.8e-5 * humidity() * (17.6 * celsius() / (243.0 + celsius())).exp(),
                "CLCT" => 100.0 * cloud(),
                "H_SNOW" => land * ((-0.04 * climate).max(0.0) + fresh_snow()),
                "SOBS_RAD" => (0.93 - 0.13 * land) * (direct() + diffuse()),
                "TOT_PRECIP" | "TOT_PREC" => precipitation_at(t),
                "SNOW_GSP" => 0.8 * snowfall(),
                "SNOW_CON" => 0.2 * snowfall(),
                "VMAX_10M" => 1.0 + 1.6 * speed(),
                "ATHD_S" => (0.72 + 0.22 * cloud()) * 5.67e-8 * (celsius() + 273.15).powi(4),
                "HSURF" => height,
                "FR_LAND" => land,
                "Z0" => 0.0002 + 0.3 * land,
                name => {
                    let metres =
                        name.strip_prefix("WS_").and_then(|metres| metres.parse::<f32>().ok());
                    let metres =
                        metres.unwrap_or_else(|| panic!("there is no made-up weather for {name}"));
                    speed() * (metres / 10.0).powf(0.1 + 0.1 * land)
                }
            }
        };
        self.cells.iter().enumerate().map(value).collect()
    }
}
