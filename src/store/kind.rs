//! How the guard knows one of rea6's NetCDF files.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{
    AUXILIARIES, Axes, Record,
    cf::text,
    hdf5,
    schema::{GLOBAL_ATTRIBUTES, QUANTIZATION},
    shape::TIME_LONG_NAME,
};
use crate::disk::{self, Kind};

pub(crate) const NETCDF: Kind = Kind::file("a NetCDF file", |path| recognise(path, false));
/// A kind of its own, so that an export never replaces what took hours to convert.
pub(crate) const NETCDF_EXPORT: Kind = Kind::file("a NetCDF export", |path| recognise(path, true));

const HDF5_SIGNATURE: &[u8] = b"\x89HDF";
/// What CDO and NCO add of their own accord.
const TOOL_STAMPS: [&str; 5] =
    ["CDI", "CDO", "NCO", "nco_openmp_thread_number", "cdo_openmp_thread_number"];

/// Attributes that say how values are stored, and so mean nothing once those are replaced.
const ENCODING: [&str; 7] = [
    "_FillValue",
    "_Unsigned",
    "missing_value",
    "scale_factor",
    "add_offset",
    "quantization",
    "quantization_nsb",
];

/// What a cutout has for atlite, globally and on each variable.
const FOR_ATLITE: [&str; 3] = ["module", "feature", "prepared_features"];

fn recognise(path: &Path, is_export: bool) -> Result<bool> {
    let file = match hdf5::open_netcdf(path) {
        Ok(file) => file,
        Err(error) if hdf5::is_disk_error(&error) => return Err(error),
        // A damaged file, which is only good for making again.
        Err(_) => return Ok(!is_export && disk::is_marked(path, HDF5_SIGNATURE, TIME_LONG_NAME)?),
    };
    let attribute = |name: &str| text(file.attribute(name));
    if !Record::is_present(attribute) {
        return Ok(false);
    }
    let record = Record::parse(attribute)?;
    if record.export.is_some() != is_export {
        return Ok(false);
    }
    let for_atlite = if record.axes() == Axes::Cutout { &FOR_ATLITE[..] } else { &[] };
    let exported =
        record.export.iter().flat_map(|export| export.checksums.keys().map(String::as_str));
    let data = record.settings.variables.iter().map(|variable| variable.name);
    let own_variables = exported.chain(data).chain(AUXILIARIES).chain([QUANTIZATION]).collect_vec();
    let variables = file
        .variables()
        .map(|variable| variable.name())
        .filter(|name| !own_variables.contains(&name.as_str()))
        .map(|name| format!("the variable {name}"));
    let attributes = file
        .attributes()
        .map(|attribute| attribute.name().to_owned())
        .filter(|name| !name.starts_with("rea6_"))
        .filter(|name| {
            ![&GLOBAL_ATTRIBUTES[..], &TOOL_STAMPS, for_atlite].concat().contains(&name.as_str())
        })
        .map(|name| format!("the attribute {name}"));
    let notes = record.settings.variables.iter().flat_map(|variable| {
        let own = Axes::Rotated
            .describe(record.settings.dataset, variable)
            .into_iter()
            .map(|(name, _)| name)
            .chain(is_export.then_some("cell_methods"))
            .collect_vec();
        let stored = file.variable(variable.name);
        let names =
            stored.iter().flat_map(|stored| stored.attributes().map(|it| it.name().to_owned()));
        names
            .filter(|name| !own.contains(&name.as_str()) && !ENCODING.contains(&name.as_str()))
            .map(|name| format!("the attribute {name} of {variable}"))
            .collect_vec()
    });
    let groups = file.groups().into_iter().flatten();
    let groups = groups.map(|group| format!("the group {}", group.name()));
    let added = variables.chain(attributes).chain(notes).chain(groups).join(", ");
    ensure!(added.is_empty(), "someone has added {added}, which would be lost");
    Ok(true)
}
