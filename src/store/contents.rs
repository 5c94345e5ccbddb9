//! What a finished file holds, going by its axes: another tool may have cut them since.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use netcdf::AttributeValue;

use super::{
    Record,
    schema::{DIMENSIONS, GRID_MAPPING, describe_grid_mapping},
};
use crate::{
    calendar::{Hour, parse_period},
    catalog::{VARIABLES, Variable},
    grid::{Axis, Grid, Point, wrap_longitude},
};

/// About 10 m, which allows for coordinates that a tool has stored as float32.
const TOLERANCE_DEGREES: f64 = 1e-4;
/// More than the whole archive has.
const MAX_HOURS: usize = 1_000_000;

pub(crate) struct Contents {
    pub(crate) path: PathBuf,
    pub(crate) record: Record,
    pub(crate) grid: Grid,
    pub(crate) hours: Vec<Hour>,
    pub(crate) variables: Vec<&'static Variable>,
    /// The variables whose units are not the catalog's, with the units that they have.
    pub(crate) other_units: Vec<(&'static Variable, String)>,
}

pub(super) fn text(attribute: Option<netcdf::Attribute<'_>>) -> Option<String> {
    match attribute?.value().ok()? {
        AttributeValue::Str(text) => Some(text),
        AttributeValue::Strs(texts) => texts.into_iter().next(),
        _ => None,
    }
}

pub(super) fn number(variable: &netcdf::Variable<'_>, name: &str) -> Option<f64> {
    variable.attribute_value(name)?.ok()?.try_into().ok()
}

fn variable<'a>(file: &'a netcdf::File, name: &str) -> Result<netcdf::Variable<'a>> {
    file.variable(name).with_context(|| format!("it has no variable {name}"))
}

fn values(file: &netcdf::File, name: &str, most: usize) -> Result<Vec<f64>> {
    let variable = variable(file, name)?;
    ensure!(
        (1..=most).contains(&variable.len()),
        "{name} has {} values; the limit is {most}",
        variable.len()
    );
    Ok(variable.get_values(..)?)
}

impl Contents {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        ensure!(
            path.exists(),
            "there is no file {}; `rea6 status` shows what is finished",
            path.display()
        );
        let read = || {
            // Asked first, for a plain message, and because netCDF would fetch a URL.
            ensure!(path.metadata()?.is_file(), "it is not a file");
            Self::from_file(path, &netcdf::open(path.canonicalize()?)?)
        };
        read().with_context(|| {
            format!("cannot read {}; give a whole NetCDF file that rea6 made", path.display())
        })
    }

    fn from_file(path: &Path, file: &netcdf::File) -> Result<Self> {
        let record = Record::parse(|name| text(file.attribute(name)))?;
        let mapping = variable(file, GRID_MAPPING)?;
        let pole = describe_grid_mapping(&record.grid).1.map(|(name, _)| number(&mapping, name));
        let [Some(lat), Some(lon)] = pole else { bail!("{GRID_MAPPING} has no pole") };
        let (y, x) = (read_axis(file, "y", &record.grid.y)?, read_axis(file, "x", &record.grid.x)?);
        let grid = Grid { pole: Point { lat, lon }, y, x };
        ensure!(grid.cells() <= crate::grid::MAX_CELLS, "its grid has too many cells");

        let (mut variables, mut other_units) = (Vec::new(), Vec::new());
        for variable in &VARIABLES {
            let Some(stored) = file.variable(variable.name) else { continue };
            let dimensions = stored.dimensions().iter().map(netcdf::Dimension::name);
            ensure!(dimensions.eq(DIMENSIONS), "{variable} is not on (time, y, x)");
            variables.push(variable);
            let units = text(stored.attribute("units")).unwrap_or_default();
            other_units.extend((units != variable.units).then_some((variable, units)));
        }
        ensure!(!variables.is_empty(), "it has none of rea6's variables");
        Ok(Self {
            path: path.into(),
            record,
            grid,
            hours: read_hours(file)?,
            variables,
            other_units,
        })
    }

    /// Whether the axes are still the ones that rea6 wrote.
    pub(crate) fn is_uncut(&self) -> bool {
        self.grid == self.record.grid && self.hours == self.record.hours()
    }

    /// The first cell whose stored latitude and longitude do not follow from the grid mapping.
    pub(crate) fn misplaced_cell(&self) -> Result<Option<(usize, usize)>> {
        let (file, cells) = (netcdf::open(self.path.canonicalize()?)?, self.grid.cells());
        let (latitude, longitude) =
            (values(&file, "latitude", cells)?, values(&file, "longitude", cells)?);
        let fits =
            itertools::izip!(self.grid.centres(), latitude, longitude).map(|(place, lat, lon)| {
                (place.lat - lat).abs() + wrap_longitude(place.lon - lon).abs() < TOLERANCE_DEGREES
            });
        let first = fits.take_while(|&fits| fits).count();
        Ok((first < cells).then(|| (first / self.grid.x.len, first % self.grid.x.len)))
    }
}

fn read_axis(file: &netcdf::File, name: &str, recorded: &Axis) -> Result<Axis> {
    let values = values(file, name, crate::grid::MAX_CELLS)?;
    let (first, len) = (values[0], values.len());
    let offset =
        (recorded.position(first) + recorded.offset as f64).round().clamp(0.0, 1e9) as usize;
    let fits = |axis: &Axis| {
        axis.step > 0.0
            && axis.values().iter().zip(&values).all(|(a, b)| (a - b).abs() < TOLERANCE_DEGREES)
    };
    let candidates =
        [Axis { offset, len, ..*recorded }, Axis::between(first, values[len - 1], len)];
    candidates
        .into_iter()
        .find(fits)
        .with_context(|| format!("its coordinate {name} does not rise evenly"))
}

/// CDO and xarray respell the units when they write a file.
fn read_hours(file: &netcdf::File) -> Result<Vec<Hour>> {
    let units = text(variable(file, "time")?.attribute("units")).unwrap_or_default();
    let unknown = || format!("its time is in '{units}', not in hours since a date");
    let (unit, origin) = units.split_once(" since ").with_context(unknown)?;
    let hours_per_unit = match unit {
        "days" => 24.0,
        "hours" => 1.0,
        "minutes" => 1.0 / 60.0,
        "seconds" => 1.0 / 3600.0,
        _ => bail!(unknown()),
    };
    let origin = *parse_period(origin).with_context(unknown)?.start();
    let to_hour = |value: f64| {
        let hours = value * hours_per_unit + f64::from(origin.0);
        ensure!(
            (hours - hours.round()).abs() < 1e-4 && hours.abs() < 1e7,
            "its time {value} is not a whole hour"
        );
        Ok(Hour(hours.round() as i32))
    };
    values(file, "time", MAX_HOURS)?.into_iter().map(to_hour).collect()
}
