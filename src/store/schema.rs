//! Dimensions, coordinates and CF attributes.

use std::path::Path;

use anyhow::{Context, Result};
use netcdf::{FileMut, VariableMut};

use super::{Layout, Record, Settings};
use crate::{
    calendar::{Hour, TIME_UNITS, describe_hours},
    catalog::Variable,
    dataset::Dataset,
    grid::{EARTH_RADIUS_METRES, Grid},
};

pub(crate) const GRID_MAPPING: &str = "rotated_pole";
/// The attributes of the grid mapping that hold the pole's latitude and longitude.
pub(super) const POLE: [&str; 2] = ["grid_north_pole_latitude", "grid_north_pole_longitude"];
const DIMENSIONS: [&str; 3] = ["time", "y", "x"];
pub(super) const TIME_LONG_NAME: &str = "time (UTC)";
const QUANTIZATION: &str = "quantization_info";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The global attributes that rea6 writes, beside those whose names start with `rea6_`.
pub(super) const GLOBAL_ATTRIBUTES: [&str; 10] = [
    "Conventions",
    "title",
    "institution",
    "source",
    "attribution",
    "license",
    "references",
    "history",
    "window",
    "missing_hours",
];

/// The variable that holds the start and end of each step, and its second dimension.
pub(crate) const TIME_BOUNDS: (&str, &str) = ("time_bnds", "bnds");

pub(crate) fn dimensions_of(variable: &Variable) -> &'static [&'static str] {
    &DIMENSIONS[usize::from(variable.is_constant())..]
}

/// The start and end of each hour, if any of the variables covers it.
pub(crate) fn time_bounds(variables: &[&Variable], hours: &[Hour]) -> Option<Vec<f64>> {
    let are_needed = variables.iter().any(|variable| variable.timing.covers_a_period());
    are_needed.then(|| hours.iter().flat_map(|hour| [hour.0 - 1, hour.0]).map(f64::from).collect())
}

/// Every variable that a file with these settings may have.
pub(super) fn variable_names(settings: &Settings) -> Vec<&'static str> {
    let data = settings.variables.iter().map(|variable| variable.name);
    data.chain(COORDINATES.map(|(name, ..)| name))
        .chain([GRID_MAPPING, QUANTIZATION, TIME_BOUNDS.0])
        .collect()
}

/// Text attributes, by name.
pub(crate) type Text<'a> = &'a [(&'a str, &'a str)];

/// The name, dimensions and attributes of each coordinate.
pub(crate) const COORDINATES: [(&str, &[&str], Text<'_>); 5] = [
    (
        "time",
        &["time"],
        &[
            ("standard_name", "time"),
            ("long_name", TIME_LONG_NAME),
            ("units", TIME_UNITS),
            ("calendar", "standard"),
            ("axis", "T"),
        ],
    ),
    (
        "y",
        &["y"],
        &[
            ("standard_name", "grid_latitude"),
            ("long_name", "rotated latitude"),
            ("units", "degrees"),
            ("axis", "Y"),
        ],
    ),
    (
        "x",
        &["x"],
        &[
            ("standard_name", "grid_longitude"),
            ("long_name", "rotated longitude"),
            ("units", "degrees"),
            ("axis", "X"),
        ],
    ),
    (
        "latitude",
        &["y", "x"],
        &[("standard_name", "latitude"), ("long_name", "latitude"), ("units", "degrees_north")],
    ),
    (
        "longitude",
        &["y", "x"],
        &[("standard_name", "longitude"), ("long_name", "longitude"), ("units", "degrees_east")],
    ),
];

/// The attributes of a data variable.
pub(crate) fn describe(dataset: &Dataset, variable: &Variable) -> Vec<(&'static str, String)> {
    let formula = dataset.recipe(variable).map(|recipe| recipe.formula.clone());
    let attributes = [
        ("standard_name", variable.standard_name.into()),
        ("long_name", variable.long_name.into()),
        ("units", variable.units.into()),
        ("cell_methods", variable.timing.cell_methods()),
        ("coordinates", "latitude longitude".into()),
        ("grid_mapping", GRID_MAPPING.into()),
        ("comment", formula.unwrap_or_default()),
    ];
    attributes.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

/// The grid mapping's name, and its numbers. GDAL finds no georeferencing without the radius.
pub(crate) fn describe_grid_mapping(grid: &Grid) -> (Text<'static>, [(&'static str, f64); 3]) {
    (
        &[("grid_mapping_name", "rotated_latitude_longitude")],
        [(POLE[0], grid.pole.lat), (POLE[1], grid.pole.lon), ("earth_radius", EARTH_RADIUS_METRES)],
    )
}

fn put_text(variable: &mut VariableMut<'_>, attributes: Text<'_>) -> Result<()> {
    for &(name, value) in attributes {
        variable.put_attribute(name, value)?;
    }
    Ok(())
}

/// Creates a file that lacks only its chunks and its record.
pub(super) fn define(path: &Path, settings: &Settings, grid: &Grid, hours: &[Hour]) -> Result<()> {
    super::hdf5::silence();
    let mut file = netcdf::create(path)?;
    file.add_unlimited_dimension("time")?;
    file.add_dimension("y", grid.y.len)?;
    file.add_dimension("x", grid.x.len)?;
    let variables: Vec<_> = settings.recipes()?.iter().map(|recipe| recipe.variable).collect();
    for variable in &variables {
        define_data(&mut file, variable, settings, grid)?;
    }
    let mut mapping = file.add_variable::<i32>(GRID_MAPPING, &[])?;
    let (text, numbers) = describe_grid_mapping(grid);
    put_text(&mut mapping, text)?;
    for (name, value) in numbers {
        mapping.put_attribute(name, value)?;
    }
    mapping.put_value(0, ())?;
    if settings.keep_bits.is_some() {
        let mut container = file.add_variable::<i32>(QUANTIZATION, &[])?;
        let implementation = format!("rea6 version {VERSION}");
        put_text(
            &mut container,
            &[
                ("long_name", "quantization"),
                ("algorithm", "bitround"),
                ("implementation", &implementation),
            ],
        )?;
        container.put_value(0, ())?;
    }
    write_coordinates(&mut file, grid, hours)?;
    if let Some(bounds) = time_bounds(&variables, hours) {
        let (name, ends) = TIME_BOUNDS;
        file.add_dimension(ends, 2)?;
        file.variable_mut("time").context("there is no time")?.put_attribute("bounds", name)?;
        let mut variable = file.add_variable::<f64>(name, &["time", ends])?;
        // The default would be a chunk for each hour.
        variable.set_chunking(&[hours.len().min(8784), 2])?;
        variable.put_values(&bounds, (0..hours.len(), ..))?;
    }
    Ok(file.close()?)
}

fn define_data(
    file: &mut FileMut,
    variable: &Variable,
    settings: &Settings,
    grid: &Grid,
) -> Result<()> {
    let mut data = file.add_variable::<f32>(variable.name, dimensions_of(variable))?;
    data.set_chunking(&Layout::of(grid).shape()[usize::from(variable.is_constant())..])?;
    if settings.complevel > 0 {
        data.set_compression(settings.complevel.into(), true)?;
    }
    data.set_fill_value(f32::NAN)?;
    for (name, text) in describe(settings.dataset, variable) {
        data.put_attribute(name, text)?;
    }
    if let Some(bits) = settings.keep_bits {
        data.put_attribute("quantization", QUANTIZATION)?;
        data.put_attribute("quantization_nsb", i32::from(bits))?;
    }
    Ok(())
}

fn write_coordinates(file: &mut FileMut, grid: &Grid, hours: &[Hour]) -> Result<()> {
    let (latitude, longitude) =
        grid.centres().into_iter().map(|place| (place.lat, place.lon)).unzip();
    let time = hours.iter().map(|hour| f64::from(hour.0)).collect();
    let values: [Vec<f64>; 5] = [time, grid.y.values(), grid.x.values(), latitude, longitude];
    for ((name, dimensions, attributes), values) in COORDINATES.into_iter().zip(values) {
        let mut coordinate = file.add_variable::<f64>(name, dimensions)?;
        put_text(&mut coordinate, attributes)?;
        if dimensions.len() == 1 {
            coordinate.put_values(&values, 0..values.len())?;
        } else {
            coordinate.put_values(&values, ..)?;
        }
    }
    Ok(())
}

/// Adds the global attributes. They come last, since they tell what the conversion met.
pub(super) fn write_record(path: &Path, record: &Record, totals: &str) -> Result<()> {
    let dataset = record.settings.dataset;
    let mut file = netcdf::append(path)?;
    let history =
        format!("{} written by rea6 {VERSION}", chrono::Utc::now().format("%Y-%m-%dT%H:%M:%SZ"));
    for (name, value) in [
        ("Conventions", "CF-1.8"),
        ("title", dataset.credit.title),
        ("institution", dataset.credit.institution),
        ("source", dataset.name),
        ("attribution", &dataset.attribution()),
        ("license", dataset.credit.license),
        ("references", dataset.credit.citation),
        ("history", &history),
        ("rea6_version", VERSION),
        (super::stash::PLACES, totals),
    ] {
        file.add_attribute(name, value)?;
    }
    if record.settings.area.is_some() {
        file.add_attribute(
            "window",
            format!("{} of the source's grid, inclusive, from 0", record.window),
        )?;
    }
    let gaps = record.gaps();
    if !gaps.is_empty() {
        file.add_attribute("missing_hours", describe_hours(gaps))?;
    }
    for (name, value) in record.attributes()? {
        file.add_attribute(name, value)?;
    }
    Ok(file.close()?)
}
