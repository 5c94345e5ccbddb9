//! Tensors for machine learning: Zarr or NPY, coarsened and transformed on request.

mod npy;
mod zarr;

use std::{path::Path, sync::mpsc, thread};

use anyhow::{Context, Result, anyhow, ensure};
use ndarray::{Array1, Array2, Array3, Axis, s};
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use crate::{
    catalog::Variable,
    disk::{Draft, Kind, Output},
    progress::Meter,
    store::describe,
    using::{
        mean::Mean,
        series::Series,
        transform::{Artifact, Transform},
    },
};

/// About one shard of Zarr.
const SLABS_AHEAD: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Format {
    Zarr,
    Npy,
}

impl Format {
    pub(crate) fn kind(self) -> &'static Kind {
        match self {
            Self::Zarr => &zarr::KIND,
            Self::Npy => &npy::KIND,
        }
    }
}

/// Whether one of an earlier export's JSON files has rea6's attributes at `pointer`, and no others.
fn check_attributes(file: &Path, pointer: &str, more: &[&str]) -> Result<bool> {
    let json = crate::disk::read_json::<Value>(file).unwrap_or_default();
    let attributes = json.pointer(pointer).and_then(Value::as_object);
    let Some(attributes) = attributes.filter(|found| found.contains_key("rea6_version")) else {
        return Ok(false);
    };
    let known = [&["title", "attribution", "references"], more].concat();
    let is_ours = |name: &&String| name.starts_with("rea6_") || known.contains(&name.as_str());
    if let Some(name) = attributes.keys().find(|name| !is_ours(name)) {
        anyhow::bail!("someone has added the attribute {name}, which would be lost");
    }
    Ok(true)
}

/// Refuses a folder that holds any file but those that `is_ours` knows by their relative paths.
fn check_files(folder: &Path, is_ours: impl Fn(&[&str]) -> bool) -> Result<bool> {
    for entry in walkdir::WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(folder)?.to_string_lossy();
        ensure!(
            entry.file_type().is_dir() || is_ours(&relative.split('/').collect::<Vec<_>>()),
            "someone has added {relative}, which would be lost"
        );
    }
    Ok(true)
}

/// What is exported.
struct Tensor<'a> {
    series: &'a Series,
    /// The side of a block of cells that becomes one.
    factor: usize,
    artifact: Option<&'a Artifact>,
    meter: Meter,
}

struct Coordinates {
    y: Array1<f64>,
    x: Array1<f64>,
    latitude: Array2<f64>,
    longitude: Array2<f64>,
}

impl Tensor<'_> {
    /// Hours, rows and columns. Cells that do not fill a block are dropped, at the north and east.
    fn shape(&self) -> [usize; 3] {
        let window = &self.series.window;
        [self.series.hours.len(), window.y.len() / self.factor, window.x.len() / self.factor]
    }

    fn transform(&self, variable: &Variable) -> Result<Option<&Transform>> {
        self.artifact.map(|artifact| artifact.get(variable.name, variable.units)).transpose()
    }

    fn coordinates(&self) -> Result<Coordinates> {
        let grid = self.series.grid.cut(&self.series.window);
        let factor = self.factor;
        let [_, rows, columns] = self.shape();
        let coarse = |values: Vec<f64>| {
            values
                .chunks_exact(factor)
                .map(|block| block.iter().sum::<f64>() / factor as f64)
                .collect()
        };
        let centres = Array2::from_shape_vec((grid.y.len, grid.x.len), grid.centres())?;
        let mean_of = |part: fn(&crate::grid::Point) -> f64| {
            let blocks = centres.exact_chunks((factor, factor)).into_iter();
            let means =
                blocks.map(|block| block.iter().map(part).sum::<f64>() / block.len() as f64);
            Array2::from_shape_vec((rows, columns), means.collect())
        };
        let (latitude, longitude) = (mean_of(|place| place.lat)?, mean_of(|place| place.lon)?);
        Ok(Coordinates {
            y: coarse(grid.y.values()),
            x: coarse(grid.x.values()),
            latitude,
            longitude,
        })
    }

    fn attributes(&self) -> Map<String, Value> {
        let mut attributes: Map<_, _> = self
            .series
            .provenance()
            .into_iter()
            .map(|(name, text)| (name.into(), json!(text)))
            .collect();
        attributes.insert("rea6_files".into(), json!(self.series.file_names()));
        attributes.insert("rea6_coarsen".into(), json!(self.factor));
        attributes.extend(
            self.artifact.map(|artifact| ("rea6_transform_sha256".into(), json!(artifact.sha256))),
        );
        attributes
    }

    fn variable_attributes(&self, variable: &Variable) -> Map<String, Value> {
        let mut attributes: Map<_, _> = describe(self.series.dataset, variable)
            .into_iter()
            .map(|(name, text)| (name.into(), json!(text)))
            .collect();
        if self.factor > 1 {
            attributes.insert(
                "cell_methods".into(),
                json!(format!("{} area: mean", variable.timing.cell_methods()).trim()),
            );
        }
        if self.artifact.is_some() {
            // Transformed values are not the physical quantity.
            attributes.remove("standard_name");
            attributes.extend([
                ("units".into(), json!("1")),
                ("units_before_transform".into(), json!(variable.units)),
            ]);
        }
        attributes
    }

    /// Visits a variable's finished values in order, with the place of each slab's first hour.
    /// The next slabs are made meanwhile, since a visit mostly waits for the disk.
    fn for_each_slab(
        &self,
        variable: &Variable,
        repeat_constant: bool,
        mut visit: impl FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let transform = self.transform(variable)?;
        thread::scope(|scope| {
            let (sender, slabs) = mpsc::sync_channel(SLABS_AHEAD);
            let maker = scope.spawn(move || {
                let send =
                    |index, slab| Ok(sender.send((index, self.finish(variable, transform, slab)))?);
                if repeat_constant {
                    self.series.for_each_slab(variable, send)
                } else {
                    self.series.for_each_distinct_slab(variable, send)
                }
            });
            slabs.into_iter().try_for_each(|(index, values)| visit(index, &values))?;
            maker.join().map_err(|_| anyhow!("a reader crashed"))?
        })
    }

    fn finish(
        &self,
        variable: &Variable,
        transform: Option<&Transform>,
        slab: Array3<f32>,
    ) -> Vec<f32> {
        self.meter.advance(slab.len_of(Axis(0)));
        let mut values = if self.factor == 1 {
            slab.into_raw_vec_and_offset().0
        } else {
            self.coarsen(variable, &slab)
        };
        if let Some(transform) = transform {
            values.par_chunks_mut(1 << 14).for_each(|values| {
                for value in values {
                    *value = transform.apply((*value).into()) as f32;
                }
            });
        }
        values
    }

    fn coarsen(&self, variable: &Variable, slab: &Array3<f32>) -> Vec<f32> {
        let factor = self.factor;
        let [_, rows, columns] = self.shape();
        let coarse_row = |index: usize| {
            let mut means = vec![Mean::default(); columns];
            for row in slab
                .slice(s![index / rows, index % rows * factor..(index % rows + 1) * factor, ..])
                .outer_iter()
            {
                for (mean, block) in
                    means.iter_mut().zip(row.to_slice().unwrap_or_default().chunks(factor))
                {
                    for &value in block {
                        mean.add(variable, value);
                    }
                }
            }
            means.into_iter().map(|mean| mean.value(variable))
        };
        (0..slab.len_of(Axis(0)) * rows).into_par_iter().flat_map_iter(coarse_row).collect()
    }
}

/// Writes a folder, in place of any earlier export.
pub(crate) fn export(
    series: &Series,
    format: Format,
    factor: usize,
    artifact: Option<&Artifact>,
    output: &Output,
) -> Result<()> {
    let meter = series.reporter.meter("exporting", series.hours.len() * series.variables.len());
    let tensor = Tensor { series, factor, artifact, meter };
    let (rows, columns) = (series.window.y.len(), series.window.x.len());
    ensure!(
        factor <= rows.min(columns),
        "--coarsen {factor} is more than the {columns} x {rows} cells allow; choose less"
    );
    if rows % factor + columns % factor > 0 {
        series.reporter.note(format_args!(
            "{} rows at the north and {} columns at the east fill no block, and are left out",
            rows % factor,
            columns % factor
        ));
    }
    for variable in &series.variables {
        tensor.transform(variable).context("the transform does not fit these files")?;
    }
    let draft = Draft::new(output)?;
    draft.create_folder()?;
    match format {
        Format::Zarr => zarr::write(&tensor, &draft),
        Format::Npy => npy::write(&tensor, &draft),
    }
    .with_context(|| format!("{} was not written", output.path().display()))?;
    draft.commit()
}
