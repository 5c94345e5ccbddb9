//! How the last try at a month or a merge went. It explains failures; it never decides what is done.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::WorkDir;
use crate::atomic;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// It is still running, or was killed.
    Started,
    Finished,
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    plan_id: String,
    owner: String,
    pub(crate) outcome: Outcome,
}

fn path(dir: &WorkDir, subject: &str) -> PathBuf {
    dir.records("attempts").join(format!("{subject}.json"))
}

impl Attempt {
    /// Does `work`, and records its start and its end.
    pub(crate) fn record<T>(
        dir: &WorkDir,
        plan_id: &str,
        subject: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let save = |outcome| {
            let attempt = Self { plan_id: plan_id.into(), owner: atomic::owner(), outcome };
            // On a full disk the work's own error says more.
            let _ = atomic::write_json(&path(dir, subject), &attempt);
        };
        save(Outcome::Started);
        let result = work();
        save(
            result
                .as_ref()
                .map_or_else(|error| Outcome::Failed(format!("{error:#}")), |_| Outcome::Finished),
        );
        result
    }

    pub(crate) fn last(dir: &WorkDir, plan_id: &str, subject: &str) -> Option<Self> {
        atomic::read_json::<Self>(&path(dir, subject)).filter(|attempt| attempt.plan_id == plan_id)
    }

    pub(crate) fn is_running_here(&self) -> bool {
        self.outcome == Outcome::Started && atomic::owner_is_alive(&self.owner) == Some(true)
    }
}
