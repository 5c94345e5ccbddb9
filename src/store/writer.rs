//! Writes a file from chunks that are compressed already.

use std::path::Path;

use anyhow::{Context, Result};

use super::{ChunkOrigin, Record, Settings, Totals, hdf5, schema, stash};
use crate::{
    calendar::Hour,
    disk::{Draft, Output, cannot_write, check_room},
    grid::Grid,
    timings::{Runs, timed},
};

const STAGE: &str = "write HDF5";

/// An open file. Variables go by their place in the settings.
pub(crate) struct Writer<'a> {
    datasets: Vec<hdf5::Dataset>,
    target: &'a Path,
}

impl Writer<'_> {
    /// Makes a file whose chunks `fill` writes. It returns the record and each variable's totals.
    ///
    /// The file is not yet under its final name: the caller commits the draft.
    pub(crate) fn draft(
        output: &Output,
        settings: &Settings,
        grid: &Grid,
        hours: &[Hour],
        least_bytes: u64,
        fill: impl FnOnce(&Writer<'_>) -> Result<(Record, Vec<Vec<Totals>>)>,
    ) -> Result<(Draft, Record)> {
        let target = output.path();
        let failed = || cannot_write(target);
        let draft = Draft::new(output)?;
        check_room(draft.path(), least_bytes)?;
        // netCDF keeps the permissions of a file that is there.
        draft.create()?;
        let open = || -> Result<_> {
            schema::define(draft.path(), settings, grid, hours)?;
            let file = hdf5::File::append(draft.path())?;
            let mut datasets = Vec::new();
            for variable in &settings.variables {
                let dataset = file.dataset(variable.name)?;
                dataset.set_extent([hours.len(), grid.y.len, grid.x.len])?;
                datasets.push(dataset);
            }
            Ok((file, Writer { datasets, target }))
        };
        let (file, writer) = timed(STAGE, Runs::Alone, open).with_context(failed)?;
        let (record, totals) = draft.flushing(draft.path(), least_bytes, || fill(&writer))?;
        let close = || -> Result<()> {
            drop(writer);
            let places = stash::write(&file, &settings.variables, &totals)?;
            file.flush()?;
            drop(file);
            schema::write_record(draft.path(), &record, &places)
        };
        timed(STAGE, Runs::Alone, close).with_context(failed)?;
        Ok((draft, record))
    }

    pub(crate) fn write_chunk(
        &self,
        variable: usize,
        origin: ChunkOrigin,
        stored: &[u8],
    ) -> Result<()> {
        let write = || self.datasets[variable].write_chunk(origin, stored);
        timed(STAGE, Runs::Alone, write).with_context(|| cannot_write(self.target))
    }
}
