//! Undisturbed ground temperatures, by the model of Kusuda and Achenbach (1965): the year's wave of
//! temperature fades and lags with depth.

use std::f64::consts::{PI, TAU};

use itertools::Itertools;

use super::decimal;

/// In metres. EnergyPlus takes the first for its F-factor floors.
const DEPTHS: [f64; 3] = [0.5, 2.0, 4.0];
/// In m2 an hour, as in the weather files that come with EnergyPlus.
const SOIL_DIFFUSIVITY: f64 = 2.322_576e-3;

/// The mean and the first harmonic of a year's hourly air temperature, which stands for the surface's.
struct Wave {
    mean: f64,
    amplitude: f64,
    /// When it peaks, as an angle of the year.
    peak: f64,
}

impl Wave {
    /// `monthly` has each month's mean and its middle, as an angle of the year.
    fn through(monthly: &[(f64, f64)]) -> Self {
        let count = monthly.len() as f64;
        let mean = monthly.iter().map(|(celsius, _)| celsius).sum::<f64>() / count;
        let along = |part: fn(f64) -> f64| {
            2.0 * monthly
                .iter()
                .map(|&(celsius, angle)| (celsius - mean) * part(angle))
                .sum::<f64>()
                / count
        };
        let (cosine, sine) = (along(f64::cos), along(f64::sin));
        Self { mean, amplitude: cosine.hypot(sine), peak: sine.atan2(cosine) }
    }

    fn at(&self, depth: f64, angle: f64) -> f64 {
        let damping = depth * (PI / (SOIL_DIFFUSIVITY * 365.0 * 24.0)).sqrt();
        self.mean + self.amplitude * (-damping).exp() * (angle - self.peak - damping).cos()
    }
}

/// The header's line, from the twelve monthly means of the air. A month without any leaves it empty.
pub(super) fn header_line(monthly_celsius: &[f64]) -> String {
    let angles = (0..12).map(|month| TAU * (f64::from(month) + 0.5) / 12.0);
    let wave = Wave::through(&monthly_celsius.iter().copied().zip(angles.clone()).collect_vec());
    if wave.mean.is_nan() {
        return "GROUND TEMPERATURES,0".into();
    }
    // The three empty fields are the soil's conductivity, density and heat capacity.
    let at_depth = |depth: f64| {
        format!(
            "{depth},,,,{}",
            angles.clone().map(|angle| decimal(wave.at(depth, angle), 2)).join(",")
        )
    };
    format!("GROUND TEMPERATURES,{},{}", DEPTHS.len(), DEPTHS.map(at_depth).join(","))
}
