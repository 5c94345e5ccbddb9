//! Does a plan's work: downloads, tasks and the merge.

mod inputs;
mod merge;

use std::{thread, time::Instant};

use anyhow::{Result, bail, ensure};
use inputs::Inputs;
use itertools::Itertools;
pub(crate) use merge::{MERGE_SUBJECT, MergeOptions, merge};

use crate::{
    calendar::{Month, describe_months},
    convert::{BadInput, convert},
    plan::{Attempt, Inventory, MonthState, Plan, WorkDir},
    progress::note,
};

/// Whether a month is still to be made. A file in its way is an error unless the plan allows for it.
fn needs_work(inventory: &Inventory<'_>, plan: &Plan, month: Month) -> Result<bool> {
    match inventory.month(month) {
        MonthState::Done(found) => {
            note(format_args!(
                "{month} is already done, so it is skipped: {}",
                WorkDir::shown(&found.path)
            ));
            Ok(false)
        }
        MonthState::Blocked(reason) if !plan.options.force => {
            bail!("{reason}; add --force to replace it, or use another --work-dir")
        }
        _ => Ok(true),
    }
}

/// Makes one month unless it is done. `force` makes it whatever is there.
pub(crate) fn task(
    dir: &WorkDir,
    plan: &Plan,
    inventory: &Inventory<'_>,
    month: Month,
    force: bool,
) -> Result<()> {
    Attempt::record(dir, &plan.id(), &month.to_string(), || {
        let inputs = Inputs::new(dir, plan);
        let target = dir.month_file(month);
        crate::atomic::sweep(crate::atomic::folder_of(&target));
        if force || needs_work(inventory, plan, month)? {
            let start = Instant::now();
            note(format_args!("making {month} on {} threads", rayon::current_num_threads()));
            make_month(&inputs, plan, month, &target)?;
            note(format_args!(
                "{month} is done in {:.1?}: {}",
                start.elapsed(),
                WorkDir::shown(&target)
            ));
        }
        if plan.options.cleanup { inputs.clean_up(month) } else { Ok(()) }
    })
}

fn make_month(
    inputs: &Inputs<'_>,
    plan: &Plan,
    month: Month,
    target: &std::path::Path,
) -> Result<()> {
    let mut distrusted = Vec::new();
    let mut replace = None;
    loop {
        let mut opened = inputs.open(month, replace)?;
        let kept = inputs.start_keeping(month, &mut opened)?;
        let error = match convert(&plan.settings, month, opened, plan.options.allow_gaps, target) {
            Ok(()) => return inputs.finish_keeping(kept),
            Err(error) => error,
        };
        let damaged =
            error.downcast_ref::<BadInput>().filter(|bad| bad.damaged).map(|bad| bad.attribute);
        replace = damaged.filter(|attribute| {
            !distrusted.contains(attribute) && inputs.can_replace(*attribute, month)
        });
        let Some(attribute) = replace else { return Err(error) };
        note(format_args!("{error:#}; fetching it again"));
        distrusted.push(attribute);
    }
}

/// Goes on after a month that fails, so that one bad file costs one month.
fn for_each_month(
    months: &[Month],
    verb: &str,
    mut work: impl FnMut(usize, Month) -> Result<()>,
) -> Result<()> {
    if let [month] = months {
        return work(0, *month);
    }
    let fails = |&(index, &month): &(usize, &Month)| {
        work(index, month)
            .inspect_err(|error| note(format_args!("{month} failed: {error:#}")))
            .is_err()
    };
    let failed = months.iter().enumerate().filter(fails).map(|(_, &month)| month).collect_vec();
    ensure!(
        failed.is_empty(),
        "could not {verb} {}; mend the cause above and run the same command again",
        describe_months(failed)
    );
    Ok(())
}

/// Fetches the files of those months that are not done.
pub(crate) fn download(dir: &WorkDir, plan: &Plan, months: &[Month]) -> Result<()> {
    let (inventory, inputs) = (Inventory::scan(dir, &plan.settings), Inputs::new(dir, plan));
    for_each_month(months, "fetch", |_, month| {
        Attempt::record(dir, &plan.id(), &format!("{month}-download"), || {
            if !matches!(inventory.month(month), MonthState::Done(_)) {
                inputs.open(month, None)?;
                note(format_args!("the files of {month} are at hand"));
            }
            Ok(())
        })
    })
}

/// Does every task on this machine, fetching each next month meanwhile.
pub(crate) fn all_tasks(dir: &WorkDir, plan: &Plan) -> Result<()> {
    let (inventory, inputs, months) =
        (Inventory::scan(dir, &plan.settings), Inputs::new(dir, plan), plan.months());
    let is_open = |month| !matches!(inventory.month(month), MonthState::Done(_));
    for_each_month(&months, "make", |index, month| {
        if plan.servers().is_empty() || !is_open(month) {
            return task(dir, plan, &inventory, month, false);
        }
        // This month's own files come first, to keep the number of connections down.
        Attempt::record(dir, &plan.id(), &month.to_string(), || {
            needs_work(&inventory, plan, month).and_then(|_| inputs.open(month, None))
        })?;
        thread::scope(|scope| {
            if let Some(&next) = months[index + 1..].iter().find(|&&next| is_open(next)) {
                // The next month's own task meets any error again, and reports it.
                let inputs = &inputs;
                scope.spawn(move || drop(inputs.open(next, None)));
            }
            task(dir, plan, &inventory, month, false)
        })
    })
}
