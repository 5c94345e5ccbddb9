//! One `(time, variable, y, x)` array, with its axes beside it.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::FileExt,
};

use anyhow::Result;
use itertools::Itertools;
use ndarray::Array1;
use ndarray_npy::{WritableElement, WriteDataError, write_npy, write_zeroed_npy};
use serde_json::{Map, json};

use super::{Tensor, check_attributes, check_files};
use crate::disk::{self, Draft, Kind};

const FILES: [&str; 7] =
    ["data.npy", "time.npy", "y.npy", "x.npy", "latitude.npy", "longitude.npy", "metadata.json"];

pub(super) const KIND: Kind = Kind::folder("an NPY export", |folder| {
    Ok(check_attributes(
        &folder.join("metadata.json"),
        "",
        &["dimensions", "channels", "variables"],
    )? && check_files(folder, |path| matches!(path, [name] if FILES.contains(name)))?)
});

/// Seconds since 1970, which NumPy loads as `datetime64`.
struct Time(i64);

impl WritableElement for Time {
    fn type_descriptor() -> py_literal::Value {
        py_literal::Value::String("<M8[s]".into())
    }

    fn write<W: Write>(&self, mut writer: W) -> Result<(), WriteDataError> {
        Ok(writer.write_all(&self.0.to_le_bytes())?)
    }

    fn write_slice<W: Write>(slice: &[Self], mut writer: W) -> Result<(), WriteDataError> {
        slice.iter().try_for_each(|time| time.write(&mut writer))
    }
}

pub(super) fn write(tensor: &Tensor<'_>, draft: &Draft) -> Result<()> {
    let folder = draft.path();
    let variables = &tensor.series.variables;
    let [hours, rows, columns] = tensor.shape();
    let coordinates = tensor.coordinates()?;
    let times: Array1<_> =
        tensor.series.hours.iter().map(|hour| Time(hour.unix_seconds())).collect();
    write_npy(folder.join("time.npy"), &times)?;
    write_npy(folder.join("y.npy"), &coordinates.y)?;
    write_npy(folder.join("x.npy"), &coordinates.x)?;
    write_npy(folder.join("latitude.npy"), &coordinates.latitude)?;
    write_npy(folder.join("longitude.npy"), &coordinates.longitude)?;

    let mut metadata = tensor.attributes();
    let described: Map<_, _> = variables
        .iter()
        .map(|variable| (variable.name.into(), tensor.variable_attributes(variable).into()))
        .collect();
    metadata.extend([
        ("dimensions".into(), json!(["time", "variable", "y", "x"])),
        ("channels".into(), json!(variables.iter().map(|variable| variable.name).collect_vec())),
        ("variables".into(), described.into()),
    ]);
    fs::write(folder.join("metadata.json"), serde_json::to_string_pretty(&metadata)? + "\n")?;

    let path = folder.join("data.npy");
    let map_bytes = 4 * rows * columns;
    let data_bytes = (hours * variables.len() * map_bytes) as u64;
    disk::check_room(&path, data_bytes)?;
    let file = File::create_new(&path)?;
    write_zeroed_npy::<f32, _>(&file, [hours, variables.len(), rows, columns])?;
    let start = file.metadata()?.len() - data_bytes;
    draft.flushing(&path, start + data_bytes, || {
        variables.iter().enumerate().try_for_each(|(channel, variable)| {
            tensor.for_each_slab(variable, true, |first, values| {
                draft.keep_alive()?;
                let mut maps = bytemuck::cast_slice(values).chunks(map_bytes).enumerate();
                let offset = |hour: usize| {
                    start + (((first + hour) * variables.len() + channel) * map_bytes) as u64
                };
                Ok(maps.try_for_each(|(hour, map)| file.write_all_at(map, offset(hour)))?)
            })
        })
    })
}
