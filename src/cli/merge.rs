use std::path::PathBuf;

use anyhow::Result;

use super::{Global, PlanId};
use crate::{
    plan::{Plan, WorkDir},
    run::{MergeOptions, merge},
};

/// Join the months along time
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 merge --cleanup")]
pub(super) struct Args {
    /// One file for all months [default: one file a year in output/]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Verify the result, and fail if it does
    #[arg(long)]
    verify: bool,
    /// Verify, and then remove the month files and this work directory's downloads
    #[arg(long)]
    cleanup: bool,
    /// Write the output anew, whatever file is there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    plan_id: PlanId,
}

/// Merges, and prints the path of each result.
pub(super) fn merge_and_tell(dir: &WorkDir, plan: &Plan, options: &MergeOptions) -> Result<()> {
    merge(dir, plan, options)?.iter().try_for_each(|path| say!("{}", WorkDir::shown(path)))
}

impl Args {
    pub(super) fn run(self, global: &Global) -> Result<()> {
        let Self { output, verify, cleanup, force, plan_id } = self;
        let (dir, plan) = global.load_plan(&plan_id)?;
        merge_and_tell(&dir, &plan, &MergeOptions { output, force, verify, cleanup })
    }
}
