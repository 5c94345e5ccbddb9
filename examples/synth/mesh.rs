//! A made-up mesh, and runs of three hours on it.

use std::{io::Write, path::Path};

use anyhow::Result;
use itertools::{Itertools, iproduct, izip};
use rea6::{
    calendar::{Hour, Month},
    catalog::{Attribute, MeshFile, Timing},
    grid::{Axis, Grid},
};

use crate::{encode2, weather::Weather};

/// The real mesh has this many cells, and this one too where it covers the whole grid.
const MOST_CELLS: usize = 659_156;
const STEP_DEGREES: f64 = 0.0566;
/// ICON's cells come in patches, not in rows.
const PATCH: usize = 16;
const RUN_HOURS: i32 = 3;

pub struct Mesh {
    /// The centres are those of a grid, which is a little coarser than the one to be covered.
    carrier: Grid,
    order: Vec<usize>,
    weather: Weather,
}

impl Mesh {
    pub fn over(grid: &Grid) -> Self {
        let stretch = |axis: &Axis| Axis {
            origin: axis.at(0) - 0.01 - axis.offset as f64 * STEP_DEGREES,
            step: STEP_DEGREES,
            offset: axis.offset,
            len: (axis.len as f64 * axis.step / STEP_DEGREES).ceil() as usize,
        };
        let carrier = Grid { pole: grid.pole, y: stretch(&grid.y), x: stretch(&grid.x) };
        let cells = iproduct!(0..carrier.y.len, 0..carrier.x.len).take(MOST_CELLS);
        let in_patches = cells.sorted_by_key(|(y, x)| (y / PATCH, x / PATCH));
        let order = in_patches.map(|(y, x)| y * carrier.x.len + x).collect();
        Self { carrier, order, weather: Weather::new(carrier) }
    }

    pub fn write_grid_file(&self, path: &Path, names: MeshFile) -> Result<()> {
        let mut file = netcdf::create(path)?;
        let digits = hex::encode(encode2::UUID);
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
        file.add_attribute(names.uuid, groups.join("-"))?;
        file.add_dimension("cell", self.order.len())?;
        let centres = self.carrier.centres();
        let places = self.order.iter().map(|&cell| centres[cell]);
        let radians: (Vec<_>, Vec<_>) =
            places.map(|place| (place.lat.to_radians(), place.lon.to_radians())).unzip();
        for (name, values) in izip!(names.centres, <[_; 2]>::from(radians)) {
            let mut variable = file.add_variable::<f64>(name, &["cell"])?;
            variable.put_attribute("units", "radian")?;
            variable.put_values(&values, ..)?;
        }
        Ok(file.close()?)
    }

    fn field(&self, attribute: Attribute, hour: Hour) -> Vec<f32> {
        let map = self.weather.field(attribute.name, hour);
        self.order.iter().map(|&cell| map[cell]).collect()
    }

    /// The first `count` messages of a calendar month.
    pub fn write_month(
        &self,
        out: &mut dyn Write,
        attribute: Attribute,
        month: Month,
        count: usize,
    ) -> Result<()> {
        let midnight = month.first_hour().0 - 1;
        let mut before = self.field(attribute, Hour(midnight - RUN_HOURS));
        let mut sums = Vec::new();
        for hour in midnight - RUN_HOURS + 1..midnight + count as i32 {
            let step = (hour - 1).rem_euclid(RUN_HOURS) + 1;
            let now = self.field(attribute, Hour(hour));
            if step == 1 {
                sums = vec![0.0; now.len()];
            }
            let values = match attribute.timing {
                Timing::Mean => izip!(&mut sums, &before, &now)
                    .map(|(sum, before, now)| {
                        *sum += before.midpoint(*now);
                        *sum / step as f32
                    })
                    .collect(),
                Timing::Sum => {
                    izip!(&mut sums, &now).for_each(|(sum, now)| *sum += now);
                    sums.clone()
                }
                _ => now.clone(),
            };
            if hour >= midnight {
                out.write_all(&encode2::message(
                    attribute,
                    Hour(hour - step),
                    Hour(hour),
                    &values,
                ))?;
            }
            before = now;
        }
        Ok(())
    }

    pub fn write_constants(&self, out: &mut dyn Write, attributes: &[Attribute]) -> Result<()> {
        let message = |&attribute| {
            encode2::message(attribute, Hour(0), Hour(0), &self.field(attribute, Hour(0)))
        };
        Ok(attributes.iter().try_for_each(|attribute| out.write_all(&message(attribute)))?)
    }
}
