//! Reads the values of a finished file, inflating on the calling threads.

use std::ops::Range;

use anyhow::{Context, Result};
use ndarray::{Array3, ArrayViewMut3, Axis};
use rayon::prelude::*;

use super::{Chunk, ChunkOrigin, Contents, Layout, Totals, contents::number, hdf5, layout::split};
use crate::{
    catalog::Variable,
    grid::Window,
    timings::{Runs, timed},
};

/// A group would make CDO warn, a variable would show in xarray, and text would flood `ncdump -h`.
pub(super) const TOTALS: &str = "rea6_hourly_totals";

enum Backend {
    /// The file as rea6 wrote it: one dataset for each of the contents' variables.
    Direct(Vec<hdf5::Dataset>),
    /// A file that another tool has written anew, in chunks and filters of its own.
    Library(netcdf::File),
}

pub(crate) struct Reader<'a> {
    contents: &'a Contents,
    backend: Backend,
    pub(crate) layout: Layout,
}

impl<'a> Reader<'a> {
    pub(crate) fn open(contents: &'a Contents) -> Result<Self> {
        let grid = &contents.grid;
        let layout = Layout::of(grid);
        if let Some(datasets) = direct_datasets(contents, &layout) {
            return Ok(Self { contents, backend: Backend::Direct(datasets), layout });
        }
        let file = netcdf::open(contents.path.canonicalize()?)
            .with_context(|| contents.path.display().to_string())?;
        let layout = Layout { rows: grid.y.len, columns: grid.x.len, ..layout };
        Ok(Self { contents, backend: Backend::Library(file), layout })
    }

    fn dataset(&self, variable: &Variable) -> Option<&hdf5::Dataset> {
        let Backend::Direct(datasets) = &self.backend else { return None };
        datasets.get(self.contents.variables.iter().position(|&held| held == variable)?)
    }

    /// The totals that the conversion recorded, unless another tool has dropped them.
    pub(crate) fn totals(&self, variable: &Variable) -> Option<Vec<Totals>> {
        let words = self.dataset(variable)?.read_hidden(TOTALS).ok()?;
        let totals: Vec<_> = words.as_chunks().0.iter().copied().map(Totals::from_words).collect();
        (totals.len() == self.contents.hours.len()).then_some(totals)
    }

    fn damaged(&self, variable: &Variable, [step, y, x]: ChunkOrigin) -> String {
        let (path, hour) = (self.contents.path.display(), self.contents.hours[step]);
        format!(
            "{path} is damaged, and its month must be made again: the chunk of {variable} at {hour}, y {y}, x {x}"
        )
    }

    /// A chunk as it lies on disk.
    pub(crate) fn stored_chunk(&self, variable: &Variable, origin: ChunkOrigin) -> Result<Vec<u8>> {
        let read = || {
            let dataset = self.dataset(variable).context("another tool has rewritten it")?;
            dataset.read_chunk(origin, 8 * self.layout.values() + 1024)
        };
        timed("read HDF5", Runs::Alone, read).with_context(|| self.damaged(variable, origin))
    }

    pub(crate) fn chunk(&self, variable: &Variable, origin: ChunkOrigin) -> Result<Chunk> {
        let chunk = if let Backend::Library(file) = &self.backend {
            let end = self.contents.hours.len().min(origin[0] + self.layout.hours);
            read_maps(file, variable, origin[0]..end).map(Chunk::Plain)
        } else {
            let (stored, level) =
                (self.stored_chunk(variable, origin)?, self.contents.record.settings.complevel);
            timed("inflate", Runs::OnPool, || Chunk::decode(&stored, self.layout.values(), level))
        };
        chunk.with_context(|| self.damaged(variable, origin))
    }

    /// Some time steps of a window. Each chunk is inflated once, in parallel.
    pub(crate) fn slab(
        &self,
        variable: &Variable,
        steps: &Range<usize>,
        window: &Window,
    ) -> Result<Array3<f32>> {
        let mut slab = Array3::zeros((steps.len(), window.y.len(), window.x.len()));
        let mut parts = vec![([0; 3], slab.view_mut())];
        for (axis, (range, step)) in
            [steps, &window.y, &window.x].into_iter().zip(self.layout.shape()).enumerate()
        {
            let pieces = split(range, step);
            parts = parts
                .into_iter()
                .flat_map(|(first, view)| cut_view(first, view, axis, &pieces))
                .collect();
        }
        parts.into_par_iter().try_for_each(|(first, mut view)| -> Result<()> {
            let (origin, start) = self.layout.locate(first);
            let chunk = self.chunk(variable, origin)?;
            for (hour, mut map) in view.outer_iter_mut().enumerate() {
                for (y, mut row) in map.outer_iter_mut().enumerate() {
                    let start = start + (hour * self.layout.rows + y) * self.layout.columns;
                    chunk.copy(start, row.as_slice_mut().context("a row is not contiguous")?);
                }
            }
            Ok(())
        })?;
        Ok(slab)
    }
}

/// Cuts a view along an axis, and tells where in the file each part starts.
fn cut_view<'v>(
    mut first: [usize; 3],
    mut rest: ArrayViewMut3<'v, f32>,
    axis: usize,
    pieces: &[Range<usize>],
) -> Vec<([usize; 3], ArrayViewMut3<'v, f32>)> {
    let mut parts = Vec::new();
    for piece in pieces {
        let part;
        (part, rest) = rest.split_at(Axis(axis), piece.len());
        first[axis] = piece.start;
        parts.push((first, part));
    }
    parts
}

/// Only a file that still has its totals is known to have rea6's own filters.
fn direct_datasets(contents: &Contents, layout: &Layout) -> Option<Vec<hdf5::Dataset>> {
    let file = hdf5::File::open(&contents.path).ok()?;
    let filters = if contents.record.settings.complevel == 0 { 0 } else { 2 };
    let open = |variable: &&Variable| {
        let dataset = file.dataset(variable.name).ok()?;
        (dataset.has_layout(layout, filters).ok()? && dataset.read_hidden(TOTALS).is_ok())
            .then_some(dataset)
    };
    contents.variables.iter().map(open).collect()
}

fn read_maps(file: &netcdf::File, variable: &Variable, steps: Range<usize>) -> Result<Vec<f32>> {
    hdf5::silence();
    let stored = file.variable(variable.name).context("it is missing")?;
    let missing =
        ["_FillValue", "missing_value"].map(|name| number(&stored, name).map(|value| value as f32));
    let (scale, offset) = (number(&stored, "scale_factor"), number(&stored, "add_offset"));
    let mut values: Vec<f32> = stored.get_values((steps, .., ..))?;
    for value in &mut values {
        if missing.contains(&Some(*value)) {
            *value = f32::NAN;
        } else if scale.is_some() || offset.is_some() {
            *value = (f64::from(*value) * scale.unwrap_or(1.0) + offset.unwrap_or(0.0)) as f32;
        }
    }
    Ok(values)
}
