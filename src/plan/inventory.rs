//! What is done, going by the files on disk.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::WorkDir;
use crate::{
    calendar::Month,
    disk,
    store::{MonthRecord, Record, Settings},
};

/// A month file or a merged file.
#[derive(Clone)]
pub(crate) struct Finished {
    pub(crate) path: PathBuf,
    pub(crate) record: Record,
}

impl Finished {
    /// The file at `path` if it was made with these settings, or else why it is of no use.
    pub(crate) fn read(path: &Path, settings: &Settings) -> Result<Self, String> {
        let record = Record::read(path)
            .map_err(|error| format!("{} is in the way: {error:#}", path.display()))?;
        if record.settings != *settings {
            return Err(format!(
                "{} was made with other settings ({})",
                path.display(),
                record.settings.difference(settings)
            ));
        }
        Ok(Self { path: path.into(), record })
    }

    pub(crate) fn entry(&self, month: Month) -> Option<&MonthRecord> {
        self.record.months.iter().find(|entry| entry.month == month)
    }
}

pub(crate) enum MonthState {
    Done(Box<Finished>),
    /// A file of no use has the month's name, for this reason.
    Blocked(String),
    Missing,
}

pub(crate) struct Inventory<'a> {
    dir: &'a WorkDir,
    settings: &'a Settings,
    merged: Vec<Finished>,
}

impl<'a> Inventory<'a> {
    pub(crate) fn scan(dir: &'a WorkDir, settings: &'a Settings) -> Self {
        let elsewhere =
            disk::entries(&dir.records("outputs")).filter_map(|path| disk::read_json(&path));
        // The name rules out drafts, and a file's record would not tell if another tool had cut it.
        let conventional = disk::entries(&dir.outputs()).filter_map(|path| {
            let found = Finished::read(&path, settings).ok()?;
            (path == dir.output(&found.record.months.iter().map(|entry| entry.month).collect_vec()))
                .then_some(found)
        });
        let elsewhere = elsewhere.filter_map(|path: PathBuf| Finished::read(&path, settings).ok());
        Self {
            dir,
            settings,
            merged: conventional
                .chain(elsewhere)
                .sorted_by_key(|found| found.path.clone())
                .collect(),
        }
    }

    /// Notes a merge to a name of the user's, since it may become the only copy of its months.
    pub(crate) fn remember_output(dir: &WorkDir, path: &Path) -> Result<()> {
        let name = format!("{}.json", disk::tag(path.as_os_str().as_encoded_bytes()));
        disk::write_json(&dir.records("outputs").join(name), &path)
    }

    /// The month's own file comes first. After a clean-up, the newest merged copy stands in.
    pub(crate) fn month(&self, month: Month) -> MonthState {
        let path = self.dir.month_file(month);
        let own = path.exists().then(|| {
            let found = Finished::read(&path, self.settings)?;
            let is_this_month = found.record.months.iter().map(|entry| entry.month).eq([month]);
            is_this_month
                .then_some(found)
                .ok_or_else(|| format!("{} holds another month", path.display()))
        });
        let copies = self.merged.iter().filter_map(|found| Some((found.entry(month)?.made, found)));
        match (own, copies.max_by_key(|(made, _)| *made)) {
            (Some(Ok(found)), _) => MonthState::Done(Box::new(found)),
            (_, Some((_, found))) => {
                // Only this month's entry, since a copy of all of them for each month would be quadratic.
                let Record { settings, grid, window, .. } = &found.record;
                let months = found.entry(month).cloned().into_iter().collect();
                let record = Record {
                    settings: settings.clone(),
                    grid: *grid,
                    window: window.clone(),
                    months,
                };
                MonthState::Done(Box::new(Finished { path: found.path.clone(), record }))
            }
            (Some(Err(reason)), None) => MonthState::Blocked(reason),
            (None, None) => MonthState::Missing,
        }
    }

    /// A merged file that holds exactly these conversions, and perhaps more.
    pub(crate) fn merged_copy(&self, wanted: &[&MonthRecord]) -> Option<&Path> {
        let holds_all =
            |found: &&Finished| wanted.iter().all(|&entry| found.entry(entry.month) == Some(entry));
        self.merged
            .iter()
            .filter(holds_all)
            .min_by_key(|found| found.record.months.len())
            .map(|found| found.path.as_path())
    }
}
