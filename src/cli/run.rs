use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{ArgMatches, parser::ValueSource};

use super::{Global, PlanId, merge::merge_and_tell, plan::Flags};
use crate::run::{MergeOptions, Runner};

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

/// A flag of `plan` that was typed. Those in the environment do not count.
fn typed_plan_flag(matches: &ArgMatches) -> Option<String> {
    let flags = <Flags as clap::Args>::augment_args(clap::Command::new("plan"));
    let mut typed = flags.get_arguments().filter(|flag| {
        matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    });
    typed.find(|flag| flag.get_id() != "force").and_then(clap::Arg::get_long).map(String::from)
}

impl Args {
    pub(super) fn run(self, global: &Global, matches: &ArgMatches) -> Result<()> {
        let force = self.flags.force;
        let (dir, mut plan) = if !self.resume {
            self.flags.write(global).map(|(dir, plan, _)| (dir, plan))?
        } else if let Some(flag) = typed_plan_flag(matches) {
            bail!("--resume keeps the plan as it is; leave out either --{flag} or --resume");
        } else {
            global.load_plan(&PlanId::default())?
        };
        plan.options.force |= force;
        Runner::new(&dir, &plan).all_tasks()?;
        let force = force && self.output.is_some();
        merge_and_tell(
            &dir,
            &plan,
            &MergeOptions { output: self.output, force, ..MergeOptions::default() },
        )
    }
}
