use anyhow::Result;
use itertools::Itertools;

use super::{Global, PlanId, reporter};
use crate::making::run::Runner;

/// Fetch the plan's files, and convert nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 download")]
pub(super) struct Args {
    /// Only these tasks' files [default: all]
    #[arg(value_name = "N")]
    tasks: Vec<usize>,
    #[command(flatten)]
    plan_id: PlanId,
}

impl Args {
    pub(super) fn run(self, global: &Global) -> Result<()> {
        let (dir, plan) = global.load_plan(&self.plan_id)?;
        let chosen: Vec<_> = self.tasks.iter().map(|&task| plan.month_of(task)).try_collect()?;
        Runner::new(&dir, &plan, reporter()).download(&if chosen.is_empty() {
            plan.months()
        } else {
            chosen
        })
    }
}
