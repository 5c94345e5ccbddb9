//! Zarr version 3. Small chunks suit training samples, and shards keep the files few.

use std::{path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::{Map, Value, json};
use zarrs::{
    array::{
        Array, ArrayBuilder, ArraySubset,
        codec::{BloscCodec, BloscCompressor, BloscShuffleMode},
        data_type,
    },
    filesystem::FilesystemStore,
};

use super::{Tensor, check_attributes, check_files};
use crate::{
    catalog::Variable,
    disk::{self, Draft, Kind},
    store::{
        COORDINATES, GRID_MAPPING, TIME_BOUNDS, Text, describe_grid_mapping, dimensions_of,
        time_bounds,
    },
};

const MOST_CHUNK_SIDE: usize = 256;
/// A chunk is one hour, unless the grid is so small that it would hold fewer values than this.
const LEAST_CHUNK_VALUES: usize = 1 << 14;
const SHARD_VALUES: usize = 17 << 20;

pub(super) const KIND: Kind = Kind::folder("a Zarr export", recognise);

fn recognise(folder: &Path) -> Result<bool> {
    if !check_attributes(&folder.join("zarr.json"), "/attributes", &[])? {
        return Ok(false);
    }
    let is_own_array = |name: &str| {
        let is_described = || {
            let metadata = disk::read_json::<Value>(&folder.join(name).join("zarr.json"));
            metadata.is_some_and(|array| array["attributes"]["grid_mapping"] == GRID_MAPPING)
        };
        [GRID_MAPPING, TIME_BOUNDS.0].contains(&name)
            || COORDINATES.iter().any(|(coordinate, ..)| *coordinate == name)
            || (Variable::find(name).is_some() && is_described())
    };
    let arrays = disk::entries(folder).map(|path| disk::name_of(&path));
    let arrays = arrays.filter(|name| is_own_array(name)).collect_vec();
    check_files(folder, |path| match path {
        ["zarr.json"] => true,
        [array, "zarr.json"] => arrays.iter().any(|own| own == array),
        [array, "c", indices @ ..] => {
            arrays.iter().any(|own| own == array)
                && indices.iter().all(|index| index.parse::<u64>().is_ok())
        }
        _ => false,
    })
}

/// The shape of a chunk, and of a shard.
fn chunking([hours, rows, columns]: [usize; 3]) -> ([usize; 3], [usize; 3]) {
    let side = |len: usize| len.div_ceil(len.div_ceil(MOST_CHUNK_SIDE));
    let chunk = [(LEAST_CHUNK_VALUES / (rows * columns)).clamp(1, 24), side(rows), side(columns)];
    let shard_hours = (SHARD_VALUES / (rows * columns)).clamp(1, hours).next_multiple_of(chunk[0]);
    (chunk, [shard_hours, rows.next_multiple_of(chunk[1]), columns.next_multiple_of(chunk[2])])
}

fn extents(shape: &[usize]) -> Vec<u64> {
    shape.iter().map(|&len| len as u64).collect()
}

fn text_attributes(text: Text<'_>) -> Map<String, Value> {
    text.iter().map(|&(name, value)| (name.into(), json!(value))).collect()
}

struct Group {
    store: Arc<FilesystemStore>,
    /// A copy of each array's metadata, which lets xarray open the group in one read.
    members: Map<String, Value>,
}

impl Group {
    fn add(
        &mut self,
        name: &str,
        dimensions: &[&str],
        attributes: Map<String, Value>,
        builder: &mut ArrayBuilder,
    ) -> Result<Array<FilesystemStore>> {
        let builder = builder.dimension_names(Some(dimensions.to_vec())).attributes(attributes);
        let array = builder.build(self.store.clone(), &format!("/{name}"))?;
        array.store_metadata_opt(
            &zarrs::array::ArrayMetadataOptions::default().with_include_zarrs_metadata(false),
        )?;
        self.members.insert(name.into(), serde_json::to_value(array.metadata())?);
        Ok(array)
    }

    fn add_coordinates(&mut self, tensor: &Tensor<'_>) -> Result<()> {
        let coordinates = tensor.coordinates()?;
        let [hours, rows, columns] = tensor.shape();
        let values = [
            (vec![hours], tensor.series.hours.iter().map(|hour| f64::from(hour.0)).collect_vec()),
            (vec![rows], coordinates.y.to_vec()),
            (vec![columns], coordinates.x.to_vec()),
            (vec![rows, columns], coordinates.latitude.into_iter().collect()),
            (vec![rows, columns], coordinates.longitude.into_iter().collect()),
        ];
        let mut coordinates = COORDINATES
            .map(|(name, dimensions, text)| (name, dimensions, text_attributes(text)))
            .into_iter()
            .zip(values)
            .collect_vec();
        let (bounds_name, ends) = TIME_BOUNDS;
        let bounds_dimensions = ["time", ends];
        if let Some(bounds) = time_bounds(&tensor.series.variables, &tensor.series.hours) {
            let ((_, _, of_time), _) = &mut coordinates[0];
            of_time.insert("bounds".into(), json!(bounds_name));
            coordinates
                .push(((bounds_name, &bounds_dimensions, Map::new()), (vec![hours, 2], bounds)));
        }
        for ((name, dimensions, attributes), (shape, values)) in coordinates {
            let mut builder =
                ArrayBuilder::new(extents(&shape), extents(&shape), data_type::float64(), f64::NAN);
            let array = self.add(name, dimensions, attributes, &mut builder)?;
            array.store_array_subset(&array.subset_all(), values)?;
        }
        let (text, numbers) = describe_grid_mapping(&tensor.series.grid);
        let mut attributes = text_attributes(text);
        attributes.extend(numbers.map(|(name, value)| (name.into(), json!(value))));
        let mut scalar = ArrayBuilder::new(extents(&[]), extents(&[]), data_type::int32(), 0i32);
        self.add(GRID_MAPPING, &[], attributes, &mut scalar).map(drop)
    }
}

pub(super) fn write(tensor: &Tensor<'_>, draft: &Draft) -> Result<()> {
    let folder = draft.path();
    let mut group = Group {
        store: Arc::new(FilesystemStore::new(std::path::absolute(folder)?)?),
        members: Map::new(),
    };
    group.add_coordinates(tensor)?;
    let shape @ [hours, rows, columns] = tensor.shape();
    let (chunk, shard) = chunking(shape);
    let level = 1u8.try_into().map_err(|_| anyhow!("no such compression level"))?;
    let blosc = Arc::new(BloscCodec::new(
        BloscCompressor::Zstd,
        level,
        None,
        BloscShuffleMode::Shuffle,
        Some(4),
    )?);

    for variable in &tensor.series.variables {
        let own_axes = |lens: &[usize]| extents(&lens[usize::from(variable.is_constant())..]);
        let hours = variable.steps(hours);
        let mut builder =
            ArrayBuilder::new(own_axes(&shape), own_axes(&shard), data_type::float32(), f32::NAN);
        builder.subchunk_shape(own_axes(&chunk)).bytes_to_bytes_codecs(vec![blosc.clone()]);
        let array = group.add(
            variable.name,
            dimensions_of(variable),
            tensor.variable_attributes(variable),
            &mut builder,
        )?;
        let mut pending = Vec::new();
        let mut written = 0;
        tensor.for_each_slab(variable, false, |_, values| {
            for map in values.chunks(rows * columns) {
                pending.extend_from_slice(map);
                let end = written + pending.len() / map.len();
                if end == hours || end - written == shard[0] {
                    let subset = ArraySubset::new_with_start_end_exc(
                        own_axes(&[written, 0, 0]),
                        own_axes(&[end, rows, columns]),
                    )?;
                    array.store_array_subset(&subset, pending.as_slice())?;
                    draft.keep_alive()?;
                    pending.clear();
                    written = end;
                }
            }
            Ok(())
        })?;
    }
    let root = json!({
        "zarr_format": 3,
        "node_type": "group",
        "attributes": tensor.attributes(),
        "consolidated_metadata": { "kind": "inline", "must_understand": false, "metadata": group.members },
    });
    Ok(std::fs::write(folder.join("zarr.json"), serde_json::to_vec_pretty(&root)?)?)
}
