//! Joins months along time by copying their compressed chunks.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, iproduct};

use super::Inputs;
use crate::{
    calendar::{Month, describe_hours, describe_months},
    disk::{self, Output},
    plan::{Attempt, Finished, Inventory, MonthState, Plan, Work, WorkDir},
    progress::{Meter, note},
    store::{Contents, Layout, NETCDF, Reader, Record, Totals, Writer},
    verify,
};

#[derive(Default)]
pub(crate) struct MergeOptions {
    /// One file for all months, in place of one a year.
    pub(crate) output: Option<PathBuf>,
    pub(crate) force: bool,
    pub(crate) verify: bool,
    pub(crate) cleanup: bool,
}

/// One output, and for each of its months the file that holds it.
struct Join {
    target: PathBuf,
    record: Record,
    sources: Vec<PathBuf>,
    /// The size of those sources that are month files.
    least_bytes: u64,
}

/// Returns the merged files. Nothing is written unless every month of the plan is there.
pub(crate) fn merge(dir: &WorkDir, plan: &Plan, options: &MergeOptions) -> Result<Vec<PathBuf>> {
    let months = find_months(dir, plan)?;
    let joins: Vec<Join> = if let Some(output) = &options.output {
        vec![Join::new(dir, output.clone(), &months)?]
    } else {
        let years = months
            .chunk_by(|a, b| a.record.months[0].month.year() == b.record.months[0].month.year());
        let named = |found: &[Finished]| {
            let months = found.iter().map(|found| found.record.months[0].month).collect_vec();
            Join::new(dir, dir.output(&months), found)
        };
        years.map(named).try_collect()?
    };
    let outputs: Vec<_> = joins.iter().map(|join| join.output(dir, plan, options)).try_collect()?;

    disk::sweep(disk::folder_of(&dir.month_file(plan.months()[0])));
    let join_all = || {
        for (join, output) in joins.iter().zip(outputs) {
            disk::sweep(disk::folder_of(&join.target));
            if options.output.is_some() && !output.as_ref().is_some_and(Output::is_stream) {
                Inventory::remember_output(dir, &disk::resolve(&join.target)?)?;
            }
            match output {
                Some(output) => join.write(&output)?,
                None => note(format_args!("{} is up to date", WorkDir::shown(&join.target))),
            }
        }
        if options.verify || options.cleanup {
            joins.iter().try_for_each(|join| verify_output(&join.target))?;
        }
        if options.cleanup {
            clean_up(dir, plan, &joins)?;
        }
        Ok(joins.iter().map(|join| join.target.clone()).collect())
    };
    // Status reports on the plan's own outputs only.
    if options.output.is_some() {
        join_all()
    } else {
        Attempt::record(dir, &plan.id(), Work::Merge, join_all)
    }
}

fn find_months(dir: &WorkDir, plan: &Plan) -> Result<Vec<Finished>> {
    let inventory = Inventory::scan(dir, &plan.settings);
    let (mut found, mut missing, mut blocked) = (Vec::new(), Vec::new(), None);
    for (month, task) in plan.months().into_iter().zip(1..) {
        match inventory.month(month) {
            MonthState::Done(file) => found.push(*file),
            MonthState::Missing => missing.push((month, task)),
            MonthState::Blocked(reason) => {
                blocked.get_or_insert(reason);
                missing.push((month, task));
            }
        }
    }
    if missing.is_empty() {
        return Ok(found);
    }
    let force = if blocked.is_some() { " --force" } else { "" };
    let here = match missing[..] {
        [(_, task)] => format!("task {task}{force}"),
        _ => format!("run --resume{force}"),
    };
    bail!(
        "nothing was merged, because months are missing: {}{}\nMake them on Slurm with:   {}\nor on this machine with:   {}",
        describe_months(missing.iter().map(|(month, _)| *month)),
        blocked.map(|reason| format!("\n{reason}")).unwrap_or_default(),
        dir.command(&format!("submit{force}")),
        dir.command(&here),
    )
}

impl Join {
    fn new(dir: &WorkDir, target: PathBuf, months: &[Finished]) -> Result<Self> {
        let first = &months[0];
        if let Some(other) =
            months.iter().find(|other| !other.record.grid.matches(&first.record.grid))
        {
            bail!(
                "{} and {} are on different grids ({}, and {}); take all months from one archive, or plan them apart",
                first.path.display(),
                other.path.display(),
                first.record.grid,
                other.record.grid
            );
        }
        let entries = months.iter().flat_map(|found| found.record.months.clone()).collect();
        let sources = months.iter().map(|found| found.path.clone()).collect();
        let month_files = months
            .iter()
            .filter(|found| found.path == dir.month_file(found.record.months[0].month));
        let least_bytes =
            month_files.filter_map(|found| found.path.metadata().ok()).map(|file| file.len()).sum();
        Ok(Self {
            target,
            record: Record { months: entries, ..first.record.clone() },
            sources,
            least_bytes,
        })
    }

    /// Where to write, or `None` if the target holds these very months already.
    fn output(&self, dir: &WorkDir, plan: &Plan, options: &MergeOptions) -> Result<Option<Output>> {
        let path = disk::resolve(&self.target).with_context(|| disk::cannot_write(&self.target))?;
        let found = path.is_file().then(|| Finished::read(&path, &plan.settings));
        let is_intact = || {
            let has_all = |file: &Contents| {
                plan.settings.variables.iter().all(|variable| file.variables.contains(variable))
            };
            Contents::read(&path).is_ok_and(|file| file.is_uncut() && has_all(&file))
        };
        let is_same = matches!(&found, Some(Ok(found)) if found.record == self.record);
        if is_same && !options.force && is_intact() {
            return Ok(None);
        }
        let month_files = plan.months().into_iter().map(|month| dir.month_file(month));
        let output = Output::new(&self.target, &NETCDF, &month_files.collect_vec())?;
        let shown = self.target.display();
        ensure!(
            !(output.is_stream() && (options.verify || options.cleanup)),
            "{shown} is a device or a pipe, which cannot be verified; name a file, or leave out --verify and --cleanup"
        );
        let is_wanted = |month: Month| self.record.months.iter().any(|entry| entry.month == month);
        let reason = match found.filter(|_| output.is_taken() && !options.force) {
            None => return Ok(Some(output)),
            Some(Ok(_)) if !is_intact() => format!("another tool has cut {shown}"),
            Some(Ok(found)) if found.record.months.iter().all(|entry| is_wanted(entry.month)) => {
                return Ok(Some(output));
            }
            Some(Ok(_)) => format!("{shown} holds months that this plan lacks"),
            Some(Err(_)) if plan.options.force && options.output.is_none() => {
                return Ok(Some(output));
            }
            Some(Err(reason)) => reason,
        };
        bail!("{reason}; add --force to replace it, or choose another --output")
    }

    fn write(&self, output: &Output) -> Result<()> {
        let (start, record) = (Instant::now(), &self.record);

        let hours = record.hours();
        let (draft, _) = Writer::draft(
            output,
            &record.settings,
            &record.grid,
            &hours,
            self.least_bytes,
            |writer| {
                let meter = Meter::new(
                    format_args!("merging {}", disk::name_of(&self.target)),
                    record.months.len(),
                );
                let mut totals =
                    vec![Vec::with_capacity(hours.len()); record.settings.variables.len()];
                let by_source = self.sources.iter().zip(&record.months).chunk_by(|(path, _)| *path);
                for (path, entries) in &by_source {
                    let months = entries.map(|(_, entry)| entry.month).collect_vec();
                    copy_months(path, &months, writer, &mut totals)?;
                    meter.advance(months.len());
                }
                Ok((record.clone(), totals))
            },
        )?;
        draft.commit()?;
        note(format_args!(
            "merged {} hours in {:.1?}: {}",
            hours.len(),
            start.elapsed(),
            WorkDir::shown(&self.target)
        ));
        let gaps = record.gaps();
        if !gaps.is_empty() {
            note(format_args!("it has gaps, which are NaN: {}", describe_hours(gaps)));
        }
        Ok(())
    }
}

/// Appends months of one file. `totals` grows with the output, and so tells where it ends.
fn copy_months(
    path: &Path,
    months: &[Month],
    writer: &Writer<'_>,
    totals: &mut [Vec<Totals>],
) -> Result<()> {
    let contents = Contents::read(path)?;
    let variables = &contents.record.settings.variables;
    let readers: Vec<_> =
        variables.iter().map(|variable| Reader::open(&contents, variable)).try_collect()?;
    let recorded: Option<Vec<_>> = readers.iter().map(Reader::totals).collect();
    let is_as_written = contents.is_uncut()
        && contents.other_units.is_empty()
        && readers.iter().all(Reader::is_as_written);
    let Some(recorded) = recorded.filter(|_| is_as_written) else {
        bail!(
            "another tool has changed the axes, chunks, filters, packing or units of {}; move it away, and make its months again",
            path.display()
        );
    };
    let layout = Layout::of(&contents.grid);
    let tiles = layout.tiles(&contents.grid.whole());
    for month in months {
        let (from, to) =
            (contents.hours.partition_point(|&hour| hour < month.first_hour()), totals[0].len());
        let layers = (0..month.hour_count()).step_by(layout.hours);
        for (step, tile, (index, reader)) in iproduct!(layers, &tiles, readers.iter().enumerate()) {
            let stored = reader.stored_chunk([from + step, tile.y.start, tile.x.start])?;
            writer.write_chunk(index, [to + step, tile.y.start, tile.x.start], &stored)?;
        }
        for (totals, recorded) in totals.iter_mut().zip(&recorded) {
            totals.extend(&recorded[from..][..month.hour_count()]);
        }
    }
    Ok(())
}

fn verify_output(path: &Path) -> Result<()> {
    let verdict = verify::verify(&Contents::read(path)?, None)?;
    let shown = WorkDir::shown(path);
    if let Some(failure) = verdict.first_failure() {
        bail!(
            "{shown} fails verification, and nothing was deleted: {failure}; see `rea6 verify {shown}`"
        );
    }
    note(format_args!(
        "{shown} passes verification, with {} suspect values",
        verdict.suspect_count
    ));
    Ok(())
}

fn clean_up(dir: &WorkDir, plan: &Plan, joins: &[Join]) -> Result<()> {
    let inputs = Inputs::new(dir, plan);
    let targets =
        joins.iter().map(|join| join.target.canonicalize()).collect::<Result<Vec<_>, _>>()?;
    for (source, entry) in
        joins.iter().flat_map(|join| join.sources.iter().zip(&join.record.months))
    {
        inputs.clean_up(entry.month)?;
        let is_target = source.canonicalize().is_ok_and(|source| targets.contains(&source));
        if *source == dir.month_file(entry.month) && !is_target && !inputs.is_protected(source) {
            // What the guard would not replace must not be removed either.
            match Output::new(source, &NETCDF, &[]) {
                Ok(_) => disk::remove_file(source)?,
                Err(error) => note(format_args!("kept a month file: {error:#}")),
            }
            let _ = std::fs::remove_dir(disk::folder_of(source));
        }
    }
    note("removed this work directory's month files and downloads");
    Ok(())
}
