//! How the guard knows one of rea6's NetCDF files.

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{
    Record,
    cf::text,
    hdf5,
    schema::{GLOBAL_ATTRIBUTES, GRID_MAPPING, variable_names},
};
use crate::disk::{self, Kind};

pub(crate) const NETCDF: Kind = Kind::file("a NetCDF file", recognise);

const HDF5_SIGNATURE: &[u8] = b"\x89HDF";
/// What CDO and NCO add of their own accord.
const TOOL_STAMPS: [&str; 5] =
    ["CDI", "CDO", "NCO", "nco_openmp_thread_number", "cdo_openmp_thread_number"];

fn recognise(path: &Path) -> Result<bool> {
    let file = match hdf5::open_netcdf(path) {
        Ok(file) => file,
        Err(error) if hdf5::is_disk_error(&error) => return Err(error),
        // A damaged file, which is only good for making again.
        Err(_) => return disk::is_marked(path, HDF5_SIGNATURE, GRID_MAPPING),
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
    let groups = file.groups().into_iter().flatten();
    let groups = groups.map(|group| format!("the group {}", group.name()));
    let added = variables.chain(attributes).chain(groups).join(", ");
    ensure!(added.is_empty(), "someone has added {added}, which would be lost");
    Ok(true)
}
