//! How the guard knows one of rea6's NetCDF files.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{
    Record,
    cf::text,
    hdf5,
    schema::{GLOBAL_ATTRIBUTES, TIME_LONG_NAME, describe, variable_names},
};
use crate::disk::{self, Kind};

pub(crate) const NETCDF: Kind = Kind::file("a NetCDF file", recognise);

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

fn recognise(path: &Path) -> Result<bool> {
    let file = match hdf5::open_netcdf(path) {
        Ok(file) => file,
        Err(error) if hdf5::is_disk_error(&error) => return Err(error),
        // A damaged file, which is only good for making again.
        Err(_) => return disk::is_marked(path, HDF5_SIGNATURE, TIME_LONG_NAME),
    };
    let attribute = |name: &str| text(file.attribute(name));
    if !Record::is_present(attribute) {
        return Ok(false);
    }
    let record = Record::parse(attribute)?;
    let own_variables = variable_names(&record.settings);
    let variables = file
        .variables()
        .map(|variable| variable.name())
        .filter(|name| !own_variables.contains(&name.as_str()))
        .map(|name| format!("the variable {name}"));
    let attributes = file
        .attributes()
        .map(|attribute| attribute.name().to_owned())
        .filter(|name| !name.starts_with("rea6_"))
        .filter(|name| ![&GLOBAL_ATTRIBUTES[..], &TOOL_STAMPS].concat().contains(&name.as_str()))
        .map(|name| format!("the attribute {name}"));
    let notes = record.settings.variables.iter().flat_map(|variable| {
        let own = describe(record.settings.dataset, variable)
            .into_iter()
            .map(|(name, _)| name)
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
