//! The `rea6 plan` command that makes a plan, for advice that can be pasted.

use std::path::Path;

use itertools::Itertools;

use super::{Plan, WorkDir, shell_word};
use crate::{
    calendar::{Month, runs, span},
    catalog::{self, Variable},
    dataset::{DATASETS, Dataset},
    grid::Area,
    store::{Record, Settings},
};

fn number_list(numbers: impl Iterator<Item = u32>) -> String {
    runs(numbers.sorted().dedup(), |a, b| b == a + 1).iter().map(|run| span(run, "-")).join(",")
}

fn month_flags(dataset: &Dataset, months: &[Month]) -> String {
    let years = number_list(months.iter().map(|month| month.year() as u32));
    if dataset.select_months(std::slice::from_ref(&years), &[]).is_ok_and(|all| all == months) {
        format!("--year {years}")
    } else {
        format!(
            "--year {years} --months {}",
            number_list(months.iter().map(|month| month.number()))
        )
    }
}

/// The flags for `record`'s settings with these variables too.
fn settings_flags(record: &Record, more: &[&'static Variable]) -> Vec<String> {
    let Settings { dataset, source, variables, area, complevel, keep_bits } = &record.settings;
    let variables = catalog::in_order(&[variables, more].concat());
    let flags = [
        (*dataset != DATASETS[0]).then(|| format!("--dataset {}", dataset.id)),
        area.as_ref().map(Area::flags),
        (!catalog::are_same(&variables, &catalog::DEFAULT))
            .then(|| format!("--variables {}", catalog::spell(&variables))),
        (*complevel != 1).then(|| format!("--complevel {complevel}")),
        keep_bits.map(|bits| format!("--keep-bits {bits}")),
        (source != dataset.source).then(|| format!("--source {}", shell_word(source))),
    ];
    flags.into_iter().flatten().collect()
}

impl Plan {
    fn option_flags(&self, record: &Record) -> Vec<String> {
        let options = &self.options;
        let switches = [
            (options.allow_gaps || !record.gaps().is_empty(), "--allow-gaps"),
            (options.keep_grib, "--keep-grib"),
            (options.cleanup, "--cleanup"),
        ];
        let switches =
            switches.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.into());
        let downloads =
            options.download_dir.iter().map(|dir| format!("--download-dir {}", shell_word(dir)));
        switches.chain(downloads).chain(options.job_flags.iter().cloned()).collect()
    }

    fn command(&self, dir: &WorkDir, record: &Record, more: &[&'static Variable]) -> String {
        let flags = [settings_flags(record, more), self.option_flags(record)].concat();
        dir.command(
            format!(
                "plan {} {}",
                month_flags(self.settings.dataset, &self.months()),
                flags.join(" ")
            )
            .trim_end(),
        )
    }

    /// This plan with the settings of an existing file, and any variables that it asked for by name.
    pub(crate) fn command_keeping(&self, dir: &WorkDir, record: &Record) -> String {
        let asked = &self.settings.variables;
        self.command(
            dir,
            record,
            if catalog::are_same(asked, &catalog::DEFAULT) { &[] } else { asked },
        )
    }
}

/// What makes a file again with more variables: in its work directory, if it still lies in one.
pub(crate) fn command_adding(path: &Path, record: &Record, more: &[&'static Variable]) -> String {
    let dir =
        path.canonicalize().ok().and_then(|path| WorkDir::open(path.parent()?.parent()?).ok());
    let planned = dir.and_then(|dir| Some((Plan::load(&dir).ok()?, dir)));
    let months = record.month_list();
    if let Some((plan, dir)) = &planned
        && record.settings.is_part_of(&plan.settings)
        && months.iter().all(|month| plan.months().contains(month))
    {
        return plan.command(dir, record, &[&plan.settings.variables, more].concat());
    }
    let gaps = (!record.gaps().is_empty()).then_some("--allow-gaps".into());
    let flags = settings_flags(record, more).into_iter().chain(gaps).join(" ");
    let words = format!("plan {} {flags}", month_flags(record.settings.dataset, &months));
    planned.map_or_else(|| format!("rea6 {words}"), |(_, dir)| dir.command(&words))
}
