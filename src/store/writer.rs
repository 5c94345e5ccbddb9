//! Writes a file from chunks that are compressed already.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};

use super::{ChunkOrigin, Record, Settings, Totals, hdf5, schema, stash};
use crate::{
    calendar::Hour,
    catalog::Variable,
    disk::{Draft, Output, cannot_write, check_room},
    grid::Grid,
    timings::{Runs, timed},
};

const STAGE: &str = "write HDF5";

/// An open file. Several threads may write to it.
pub(crate) struct Writer<'a> {
    datasets: BTreeMap<&'static str, hdf5::Dataset>,
    totals: Mutex<BTreeMap<&'static str, Vec<Totals>>>,
    target: &'a Path,
}

impl Writer<'_> {
    /// Makes a file whose values `fill` writes. It returns the record.
    ///
    /// The file is not yet under its final name: the caller commits the draft.
    pub(crate) fn draft(
        output: &Output,
        settings: &Settings,
        grid: &Grid,
        hours: &[Hour],
        least_bytes: u64,
        fill: impl FnOnce(&Writer<'_>) -> Result<Record>,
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
            let mut datasets = BTreeMap::new();
            let mut totals = BTreeMap::new();
            for variable in &settings.variables {
                let dataset = file.dataset(variable.name)?;
                if !variable.is_constant() {
                    dataset.set_extent([hours.len(), grid.y.len, grid.x.len])?;
                }
                datasets.insert(variable.name, dataset);
                totals.insert(variable.name, vec![Totals::EMPTY; variable.steps(hours.len())]);
            }
            Ok((file, Writer { datasets, totals: Mutex::new(totals), target }))
        };
        let (file, writer) = timed(STAGE, Runs::Alone, open).with_context(failed)?;
        let record = draft.flushing(draft.path(), least_bytes, || fill(&writer))?;
        let close = || -> Result<()> {
            let places = stash::write(&file, &writer.totals())?;
            drop(writer);
            file.flush()?;
            drop(file);
            schema::write_record(draft.path(), &record, &places)
        };
        timed(STAGE, Runs::Alone, close).with_context(failed)?;
        Ok((draft, record))
    }

    fn totals(&self) -> MutexGuard<'_, BTreeMap<&'static str, Vec<Totals>>> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write_chunk(
        &self,
        variable: &Variable,
        origin: ChunkOrigin,
        stored: &[u8],
    ) -> Result<()> {
        let write = || self.datasets[variable.name].write_chunk(origin, stored);
        timed(STAGE, Runs::Alone, write).with_context(|| cannot_write(self.target))
    }

    /// Writes the one map of a constant.
    pub(crate) fn write_map(&self, variable: &Variable, values: &[f32]) -> Result<()> {
        let write = || self.datasets[variable.name].write_all(values);
        timed(STAGE, Runs::Alone, write).with_context(|| cannot_write(self.target))
    }

    /// Adds to the totals of the steps from `first_step` on.
    pub(crate) fn add_totals(&self, variable: &Variable, first_step: usize, more: &[Totals]) {
        let mut totals = self.totals();
        let steps =
            totals.get_mut(variable.name).into_iter().flat_map(|steps| &mut steps[first_step..]);
        steps.zip(more).for_each(|(sum, &part)| sum.add(part));
    }

    /// Of all that was written of a variable.
    pub(crate) fn checksum(&self, variable: &Variable) -> f64 {
        Totals::checksum(&self.totals()[variable.name]).0
    }
}
