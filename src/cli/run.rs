use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ArgMatches;

use super::{
    Global, PlanId,
    merge::merge_and_tell,
    plan::{Flags, typed_flags},
    reporter,
};
use crate::making::run::{MergeOptions, Runner};

/// Plan, make every month and merge, all on this machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 run --year 2018 --months Jan-Mar --country NL")]
pub(super) struct Args {
    /// Finish the plan that is there, and make no new one
    #[arg(long)]
    resume: bool,
    /// One file for all months [default: one file a year in output/]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub(super) fn run(self, global: &Global, matches: &ArgMatches) -> Result<()> {
        let force = self.flags.force;
        let (dir, mut plan) = if !self.resume {
            self.flags.write(global, matches).map(|written| (written.dir, written.plan))?
        } else if let Some((flag, _)) =
            typed_flags::<Flags>(matches).iter().find(|(flag, _)| flag != "force")
        {
            bail!("--resume keeps the plan as it is; leave out either --{flag} or --resume");
        } else {
            global.load_plan(&PlanId::default())?
        };
        plan.options.force |= force;
        let made = Runner::new(&dir, &plan, reporter()).all_tasks();
        let force = force && self.output.is_some();
        let options = MergeOptions { output: self.output, force, ..MergeOptions::default() };
        merge_and_tell(&dir, &plan, &options, made)
    }
}
