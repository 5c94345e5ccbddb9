use anyhow::Result;

use super::{Global, PlanId, reporter};
use crate::making::run::Runner;

/// Make one month of the plan
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 task 3")]
pub(super) struct Args {
    /// The task's number, from 1
    #[arg(env = "SLURM_ARRAY_TASK_ID", value_name = "N")]
    task: usize,
    /// Make the month anew, even if it is done or was made with other settings
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    plan_id: PlanId,
}

impl Args {
    pub(super) fn run(self, global: &Global) -> Result<()> {
        let (dir, plan) = global.load_plan(&self.plan_id)?;
        Runner::new(&dir, &plan, reporter()).task(plan.month_of(self.task)?, self.force)
    }
}
