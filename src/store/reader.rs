//! Reads the values of a finished file, inflating on the calling threads.

use std::{ops::Range, sync::OnceLock};

use anyhow::{Context, Result, bail};
use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis, Slice};
use rayon::prelude::*;

use super::{
    Chunk, ChunkOrigin, Contents, Layout, Totals, cf::Packing, codec::Filters, hdf5, layout::split,
};
use crate::{
    catalog::Variable,
    grid::Window,
    timings::{Runs, timed},
};

/// One variable of a file.
pub(crate) struct Reader<'a> {
    contents: &'a Contents,
    variable: &'a Variable,
    packing: &'a Packing,
    /// `None` in a classic NetCDF file.
    dataset: Option<hdf5::Dataset>,
    /// `Some` if the chunks are in a form that rea6 decodes itself. netCDF reads any other.
    filters: Option<Filters>,
    library: OnceLock<netcdf::File>,
    pub(crate) layout: Layout,
}

impl<'a> Reader<'a> {
    pub(crate) fn open(contents: &'a Contents, variable: &'a Variable) -> Result<Self> {
        let open = || {
            let index = contents.variables.iter().position(|&held| held == variable);
            let packing = &contents.packings[index.context("it has no such variable")?];
            let dataset = match hdf5::File::open(&contents.path) {
                Ok(file) => Some(file.dataset(variable.name)?),
                Err(error) if hdf5::is_disk_error(&error) => return Err(error),
                Err(_) => None,
            };
            let storage = dataset.as_ref().map(hdf5::Dataset::storage).transpose()?;
            let mut chain = storage.iter().flat_map(|storage| &storage.filters);
            if let Some(filter) = chain.find(|&&filter| !hdf5::has_filter(filter)) {
                bail!(
                    "it needs HDF5's filter {filter}, which is not installed; set HDF5_PLUGIN_PATH, or have the tool that wrote it use zlib"
                );
            }
            let grid = &contents.grid;
            let direct = storage.filter(|_| packing.is_plain()).and_then(|storage| {
                let layout = storage.layout.filter(|layout| layout.suits(grid));
                layout.zip(Filters::identify(&storage.filters))
            });
            let (layout, filters) = direct.unzip();
            let maps = Layout { rows: grid.y.len, columns: grid.x.len, ..Layout::of(grid) };
            let layout = layout.unwrap_or(maps);
            Ok(Self {
                contents,
                variable,
                packing,
                dataset,
                filters,
                library: OnceLock::new(),
                layout,
            })
        };
        open().with_context(|| format!("cannot read {variable} in {}", contents.path.display()))
    }

    /// The totals that the conversion recorded, unless another tool has dropped them.
    pub(crate) fn totals(&self) -> Option<Vec<Totals>> {
        super::stash::read(self.contents, self.variable, self.dataset.as_ref()?)
    }

    /// The recorded totals, or else those of the values as they are now.
    pub(crate) fn totals_or_recount(&self) -> Result<Vec<Totals>> {
        if let Some(totals) = self.totals() {
            return Ok(totals);
        }
        let mut totals = Vec::new();
        for steps in split(&(0..self.contents.hours.len()), self.layout.hours) {
            let slab = self.slab(&steps, &self.contents.grid.whole())?;
            totals.extend(
                slab.outer_iter().map(|map| Totals::of(map.to_slice().unwrap_or_default())),
            );
        }
        Ok(totals)
    }

    /// Whether its chunks mean the same in a new file with the same settings.
    pub(crate) fn is_as_written(&self) -> bool {
        self.layout == Layout::of(&self.contents.grid)
            && self.filters == Some(Filters::at_level(self.contents.record.settings.complevel))
    }

    fn explain(&self, error: anyhow::Error, [step, y, x]: ChunkOrigin) -> anyhow::Error {
        let path = self.contents.path.display();
        let place = format!("{} at {}, y {y}, x {x}", self.variable, self.contents.hours[step]);
        let context = if hdf5::is_disk_error(&error) {
            format!("cannot read {place} from {path}; {}", hdf5::DISK_ADVICE)
        } else {
            format!("{path} is damaged, and its month must be made again: the chunk of {place}")
        };
        error.context(context)
    }

    /// A chunk as it lies on disk, if it passed through all of [`Self::filters`].
    fn filtered_chunk(&self, origin: ChunkOrigin) -> Result<Option<(Vec<u8>, Filters)>> {
        let Some((dataset, filters)) = self.dataset.as_ref().zip(self.filters) else {
            return Ok(None);
        };
        let read = || dataset.read_chunk(origin, 8 * self.layout.values() + 1024);
        match timed("read HDF5", Runs::Alone, read) {
            // Other tools leave out chunks that hold only the fill value. netCDF can tell.
            Err(error) if !hdf5::is_disk_error(&error) && self.totals().is_none() => Ok(None),
            stored => Ok(stored?.map(|stored| (stored, filters))),
        }
    }

    /// A chunk of a variable that [is as written](Self::is_as_written), for a copy.
    pub(crate) fn stored_chunk(&self, origin: ChunkOrigin) -> Result<Vec<u8>> {
        let read = || match self.filtered_chunk(origin)? {
            Some((stored, _)) => Ok(stored),
            None => super::encode(
                &self.read_by_library(origin)?,
                self.contents.record.settings.complevel,
            ),
        };
        read().map_err(|error| self.explain(error, origin))
    }

    pub(crate) fn chunk(&self, origin: ChunkOrigin) -> Result<Chunk> {
        let read = || match self.filtered_chunk(origin)? {
            Some((stored, filters)) => timed("inflate", Runs::OnPool, || {
                Chunk::decode(stored, self.layout.values(), filters)
            }),
            None => self.read_by_library(origin).map(Chunk::Plain),
        };
        read().map_err(|error| self.explain(error, origin))
    }

    /// The values of a chunk, with NaN beyond the ends of the axes.
    fn read_by_library(&self, origin: ChunkOrigin) -> Result<Vec<f32>> {
        let Contents { path, hours, grid, .. } = self.contents;
        let file = if let Some(file) = self.library.get() {
            file
        } else {
            let opened = hdf5::open_netcdf(path)?;
            self.library.get_or_init(|| opened)
        };
        let shape = self.layout.shape();
        let ends = [hours.len(), grid.y.len, grid.x.len];
        let lens: [usize; 3] =
            std::array::from_fn(|axis| shape[axis].min(ends[axis] - origin[axis]));
        let stored: Vec<f64> = hdf5::with_cause(|| {
            let variable = file.variable(self.variable.name).context("it is missing")?;
            Ok(variable.get_values((origin, lens))?)
        })?;
        let mut chunk = Array3::from_elem(shape, f32::NAN);
        chunk.slice_each_axis_mut(|axis| Slice::from(..lens[axis.axis.index()])).zip_mut_with(
            &ArrayView3::from_shape(lens, &stored)?,
            |value, &stored| {
                *value = self.packing.unpack(stored) as f32;
            },
        );
        Ok(chunk.into_raw_vec_and_offset().0)
    }

    /// Some time steps of a window. Each chunk is inflated once, in parallel.
    pub(crate) fn slab(&self, steps: &Range<usize>, window: &Window) -> Result<Array3<f32>> {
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
            let chunk = self.chunk(origin)?;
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
