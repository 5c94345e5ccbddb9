//! The months of a typical year, by ISO 15927-4.

use std::{ops::Range, path::Path};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Chosen, map_places};
use crate::{
    calendar::{Every, Hour},
    catalog::{self, Variable},
    using::{
        extract::chosen::typical_hours,
        reduce::{Reduction, Rule, Stat, Weights},
        series::Series,
    },
};

/// The three that rank the years, and the one that decides among the best.
pub(super) static VARIABLES: [&Variable; 4] =
    [&catalog::T, &catalog::GHI, &catalog::RH, &catalog::WS_10M];
const FINALISTS: usize = 3;
const LEAST_YEARS: usize = 5;
const STANDARD_YEARS: usize = 10;

/// A year, and where its days of one calendar month lie among all days.
type Candidate = (i32, Range<usize>);

/// For each candidate, the Finkelstein-Schafer statistic: how far the distribution of its days is
/// from that of all. It is times both denominators, so that equal statistics are exactly equal.
fn statistics(candidates: &[&Candidate], daily: &[f32]) -> Vec<usize> {
    let sorted =
        |values: Vec<f32>| values.into_iter().sorted_unstable_by(f32::total_cmp).collect_vec();
    let months =
        candidates.iter().map(|(_, days)| sorted(daily[days.clone()].to_vec())).collect_vec();
    let all = sorted(months.concat());
    let rank = |among: &[f32], value: f32| among.partition_point(|&other| other <= value);
    let of_month = |own: &Vec<f32>| {
        own.iter()
            .map(|&day| {
                (rank(own, day) * (all.len() + 1)).abs_diff(rank(&all, day) * (own.len() + 1))
            })
            .sum()
    };
    months.iter().map(of_month).collect()
}

/// `columns` are the daily means of [`VARIABLES`]. Every tie goes to the earlier year.
fn best_year(candidates: &[&Candidate], columns: &[&[f32]]) -> i32 {
    let order = |scores: Vec<usize>| (0..candidates.len()).sorted_by_key(|&index| scores[index]);
    let mut ranks = vec![0; candidates.len()];
    for daily in &columns[..3] {
        for (rank, index) in order(statistics(candidates, daily)).enumerate() {
            ranks[index] += rank;
        }
    }
    let mean_wind = |(_, days): &&Candidate| {
        columns[3][days.clone()].iter().copied().map(f64::from).sum::<f64>() / days.len() as f64
    };
    let winds = candidates.iter().map(mean_wind).collect_vec();
    let usual = winds.iter().sum::<f64>() / winds.len() as f64;
    let by_wind = |&a: &usize, &b: &usize| {
        (winds[a] - usual).abs().total_cmp(&(winds[b] - usual).abs()).then(a.cmp(&b))
    };
    candidates[order(ranks).take(FINALISTS).min_by(by_wind).unwrap_or(0)].0
}

/// For each calendar month, the years in which the series has all of it, without a recorded gap.
fn whole_months(series: &Series, days: &[Hour]) -> [Vec<Candidate>; 12] {
    let mut candidates: [Vec<_>; 12] = Default::default();
    let present = series.hours.iter().filter(|hour| !series.gaps.contains(hour));
    for (count, month) in present.map(|hour| hour.month()).dedup_with_count() {
        let first = days.partition_point(|start| start.0 + 1 < month.first_hour().0);
        let whole = (count == month.hour_count())
            .then(|| (month.year(), first..first + typical_hours(month) / 24));
        candidates[month.number() as usize - 1].extend(whole);
    }
    candidates
}

fn check_count(years: usize) -> Result<()> {
    ensure!(
        years >= LEAST_YEARS,
        "a typical year needs each calendar month whole in {LEAST_YEARS} years, and one is so in only {years}; give more years, since ISO 15927-4 asks for {STANDARD_YEARS}"
    );
    Ok(())
}

pub(super) fn choose(series: &Series, weights: Weights, scratch: &Path) -> Result<Vec<Chosen>> {
    let daily = Reduction::new(
        series,
        weights,
        Some(&VARIABLES),
        Some(&Rule::every(Every::Day, Some(Stat::Mean))),
    )?;
    let months = whole_months(series, &daily.timeline.stamps);
    let fewest = months.iter().map(Vec::len).min().unwrap_or(0);
    check_count(fewest)?;
    if fewest < STANDARD_YEARS {
        series.reporter.note(format_args!(
            "the typical year rests on {fewest} years, and ISO 15927-4 asks for {STANDARD_YEARS}"
        ));
    }
    map_places(&daily, scratch, |columns| {
        let hours = columns[VARIABLES.len()];
        let mut years = [0; 12];
        for (year, candidates) in years.iter_mut().zip(&months) {
            let is_whole =
                |(_, days): &&Candidate| hours[days.clone()].iter().all(|&count| count == 24.0);
            let candidates = candidates.iter().filter(is_whole).collect_vec();
            check_count(candidates.len())?;
            *year = best_year(&candidates, columns);
        }
        Ok(Chosen::Typical(years))
    })
}
