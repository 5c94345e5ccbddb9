//! Finished files as one series in time, narrowed to what the user selected.

use std::{ops::Range, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use ndarray::Array3;

use crate::{
    calendar::{Hour, describe_hours, describe_runs, runs},
    catalog::{self, Variable},
    disk,
    grid::{Area, Grid, Window},
    progress::note,
    store::{ATTRIBUTION, CITATION, Contents, Reader, TITLE, split},
};

/// What to take from the files. `None` takes all there is.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    pub(crate) variables: Option<Vec<&'static Variable>>,
    pub(crate) from: Option<Hour>,
    pub(crate) to: Option<Hour>,
    pub(crate) area: Option<Area>,
}

/// Time steps that follow each other both in a file and in the series.
pub(crate) struct Part<'a> {
    pub(crate) reader: Reader<'a>,
    pub(crate) steps: Range<usize>,
    /// The place of the first step in the series.
    pub(crate) index: usize,
}

pub(crate) struct Series {
    files: Vec<Contents>,
    /// The grid of the files, and the selected part of it.
    pub(crate) grid: Grid,
    pub(crate) window: Window,
    pub(crate) variables: Vec<&'static Variable>,
    /// Rising, without repeats.
    pub(crate) hours: Vec<Hour>,
    parts: Vec<(usize, Range<usize>)>,
}

impl Series {
    pub(crate) fn open(paths: &[PathBuf], selection: &Selection) -> Result<Self> {
        let mut files: Vec<Contents> =
            paths.iter().map(|path| Contents::read(path)).try_collect()?;
        // Of files that overlap, the longer is read, whatever order they were given in.
        files.sort_by_key(|file| (std::cmp::Reverse(file.hours.len()), file.path.clone()));
        let first = files.first().context("no files were given")?;
        if let Some(other) = files.iter().find(|file| !file.grid.matches(&first.grid)) {
            bail!(
                "{} and {} are on different grids; give files of one region",
                first.path.display(),
                other.path.display()
            );
        }
        let (grid, steps) = (first.grid, select_steps(&files, selection)?);
        let parts =
            runs(steps.iter().map(|step| (step.file, step.index)), |a, b| b == (a.0, a.1 + 1));
        let parts =
            parts.into_iter().map(|(first, last)| (first.0, first.1..last.1 + 1)).collect_vec();
        let used = parts.iter().map(|(file, _)| &files[*file]).collect_vec();
        let variables = select_variables(&used, selection)?;
        let (window, clipped) =
            selection.area.as_ref().map_or(Ok((grid.whole(), None)), |area| area.window(&grid))?;
        clipped.into_iter().for_each(note);

        let hours = steps.iter().map(|step| step.hour).collect_vec();
        let holes = hours
            .iter()
            .tuple_windows()
            .filter(|(a, b)| b.0 > a.0 + 1)
            .map(|(a, b)| (Hour(a.0 + 1), Hour(b.0 - 1)))
            .collect_vec();
        if !holes.is_empty() {
            note(format_args!("the files leave a hole: {}", describe_runs(&holes)));
        }
        let gaps = steps.iter().filter(|step| step.is_gap).map(|step| step.hour).collect_vec();
        if !gaps.is_empty() {
            note(format_args!(
                "the files record gaps, which have no values: {}",
                describe_hours(gaps)
            ));
        }
        let series = Self { files, grid, window, variables, hours, parts };
        if series.sources().len() > 1 {
            note(format_args!(
                "the files come from different sources: {}",
                series.sources().join(", ")
            ));
        }
        Ok(series)
    }

    /// What is true of each file that some hour is taken from, without repeats.
    fn of_used_files(&self, describe: impl Fn(&Contents) -> String) -> Vec<String> {
        self.parts.iter().map(|(file, _)| describe(&self.files[*file])).sorted().dedup().collect()
    }

    pub(crate) fn file_names(&self) -> Vec<String> {
        self.of_used_files(|file| disk::name_of(&file.path))
    }

    pub(crate) fn sources(&self) -> Vec<String> {
        self.of_used_files(|file| file.record.settings.source.clone())
    }

    /// What a derived file says of its origin.
    pub(crate) fn provenance(&self) -> [(&'static str, String); 5] {
        [
            ("title", TITLE.into()),
            ("attribution", ATTRIBUTION.into()),
            ("references", CITATION.into()),
            ("rea6_version", env!("CARGO_PKG_VERSION").into()),
            ("rea6_source", self.sources().join(" and ")),
        ]
    }

    /// The first and last hour, for a title or a record.
    pub(crate) fn span(&self) -> (Hour, Hour) {
        (self.hours[0], self.hours[self.hours.len() - 1])
    }

    /// The parts in order. Each file is open only while its part is.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Result<Part<'_>>> {
        let mut end = 0;
        self.parts.iter().map(move |(file, steps)| {
            end += steps.len();
            Ok(Part {
                reader: Reader::open(&self.files[*file])?,
                steps: steps.clone(),
                index: end - steps.len(),
            })
        })
    }

    /// Visits the window a layer of chunks at a time, with the place of its first hour.
    pub(crate) fn for_each_slab(
        &self,
        variable: &Variable,
        mut visit: impl FnMut(usize, Array3<f32>) -> Result<()>,
    ) -> Result<()> {
        for part in self.parts() {
            let Part { reader, steps, index } = part?;
            for layer in split(&steps, reader.layout.hours) {
                visit(
                    index + layer.start - steps.start,
                    reader.slab(variable, &layer, &self.window)?,
                )?;
            }
        }
        Ok(())
    }
}

/// A time step of a file. Of two at one hour, the lesser is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    hour: Hour,
    is_gap: bool,
    file: usize,
    index: usize,
}

fn select_steps(files: &[Contents], selection: &Selection) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (file, contents) in files.iter().enumerate() {
        let gaps = contents.record.gaps();
        let step =
            |(index, &hour)| Step { hour, is_gap: gaps.binary_search(&hour).is_ok(), file, index };
        steps.extend(contents.hours.iter().enumerate().map(step));
    }
    steps.sort_unstable();
    let held = describe_hours(steps.iter().map(|step| step.hour).dedup());
    steps.retain(|step| {
        selection.from.is_none_or(|from| from <= step.hour)
            && selection.to.is_none_or(|to| step.hour <= to)
    });
    ensure!(!steps.is_empty(), "no hour lies in the time asked for; the files hold {held}");

    let (first, last) = (steps[0].hour, steps[steps.len() - 1].hour);
    if selection.from.is_some_and(|from| from < first) || selection.to.is_some_and(|to| last < to) {
        note(format_args!("of the time asked for, the files hold only {first} to {last}"));
    }

    let mut repeated = Vec::new();
    for (a, b) in steps.iter().tuple_windows().filter(|(a, b)| a.hour == b.hour) {
        let (one, other) = (&files[a.file], &files[b.file]);
        let origin = |file: &'_ Contents| {
            (file.record.settings.source.clone(), file.record.settings.keep_bits)
        };
        ensure!(
            a.file != b.file,
            "{} holds {} twice; check it with `rea6 verify`",
            one.path.display(),
            a.hour
        );
        ensure!(
            origin(one) == origin(other),
            "{} and {} both hold {}, from different sources or with different --keep-bits; leave one out",
            one.path.display(),
            other.path.display(),
            a.hour
        );
        repeated.push(a.hour);
    }
    if !repeated.is_empty() {
        note(format_args!(
            "the files overlap, and each hour is taken once: {}",
            describe_hours(repeated.into_iter().dedup())
        ));
    }
    steps.dedup_by_key(|step| step.hour);
    Ok(steps)
}

fn select_variables(files: &[&Contents], selection: &Selection) -> Result<Vec<&'static Variable>> {
    let in_any = files.iter().flat_map(|file| file.variables.clone()).collect_vec();
    let variables = selection.variables.clone().unwrap_or_else(|| catalog::in_order(&in_any));
    for file in files {
        let lacking =
            variables.iter().filter(|variable| !file.variables.contains(variable)).join(", ");
        ensure!(
            lacking.is_empty(),
            "{} lacks {lacking} (it has {}); ask for less, or make the months with `rea6 plan --variables {}`",
            file.path.display(),
            file.variables.iter().join(", "),
            catalog::spell(&variables)
        );
        if let Some((variable, units)) =
            file.other_units.iter().find(|(variable, _)| variables.contains(variable))
        {
            bail!(
                "{} has {variable} in '{units}', not '{}'; give the file as rea6 made it",
                file.path.display(),
                variable.units
            );
        }
    }
    Ok(variables)
}
