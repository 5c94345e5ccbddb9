//! Writes the archive's NetCDF files, much as CDO would.

use std::path::Path;

use anyhow::Result;
use rea6::{
    calendar::Month,
    catalog::{Attribute, Encoding},
    grid::Grid,
};

use crate::weather::Weather;

/// One file with these attributes: for every hour of the month, or once if it serves all months.
pub fn write(
    path: &Path,
    attributes: &[Attribute],
    month: Month,
    grid: &Grid,
    weather: &Weather,
) -> Result<()> {
    let hours: Vec<_> =
        month.hours().take(if attributes[0].is_shared() { 1 } else { usize::MAX }).collect();
    let mut file = netcdf::create(path)?;
    file.add_unlimited_dimension("time")?;
    file.add_dimension("y", grid.y.len)?;
    file.add_dimension("x", grid.x.len)?;
    let mut time = file.add_variable::<f64>("time", &["time"])?;
    time.put_attribute("units", month.first_hour().time().format("hours since %F %T").to_string())?;
    time.put_values(&(0..hours.len() as u32).collect::<Vec<_>>(), 0..hours.len())?;

    let (latitudes, longitudes): (Vec<_>, Vec<_>) =
        grid.centres().into_iter().map(|place| (place.lat, place.lon)).unzip();
    for (name, units, values) in
        [("RLAT", "degrees_north", latitudes), ("RLON", "degrees_east", longitudes)]
    {
        let mut coordinate = file.add_variable::<f32>(name, &["y", "x"])?;
        coordinate.put_attribute("units", units)?;
        coordinate.put_values(&values, ..)?;
    }
    for &attribute in attributes {
        let Encoding::NetCdf(names) = attribute.encoding else { continue };
        let mut variable = file.add_variable::<f32>(names.variable, &["time", "y", "x"])?;
        variable.set_chunking(&[1, grid.y.len, grid.x.len])?;
        variable.set_compression(1, false)?;
        variable.set_fill_value(-9e33f32)?;
        variable.put_attribute("coordinates", "RLAT RLON")?;
        for (step, &hour) in hours.iter().enumerate() {
            variable.put_values(&weather.field(attribute.name, hour), (step, .., ..))?;
        }
    }
    Ok(file.close()?)
}
