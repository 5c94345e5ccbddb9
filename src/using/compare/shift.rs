//! The shift in time at which a record's weather fits the reanalysis best.

use std::fmt;

use itertools::{Itertools, izip};
use multiversion::multiversion;

use super::pairs::{Axis, Pairs, stride};
use crate::{catalog::Kind, using::reduce::quantile};

pub(super) const MAX_SHIFT: i32 = 14;
const SHIFTS: usize = 2 * MAX_SHIFT as usize + 1;
const LEAST_DAYS: usize = 10;
/// Below this correlation, no shift is worth naming.
const LEAST_FIT: f64 = 0.5;
/// A clock is clearly better if it takes this share off the squared differences, and its gain a day
/// is so many standard errors above none.
const CLEAR_GAIN: f64 = 0.02;
const CLEAR_ERRORS: f64 = 4.5;

/// How many hours a record's stamps are ahead of the reanalysis, in winter and in summer time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Clock {
    pub(super) winter: i32,
    pub(super) summer: i32,
}

impl Clock {
    pub(super) fn ahead(self, is_summer: bool) -> i32 {
        if is_summer { self.summer } else { self.winter }
    }

    pub(super) fn plus(self, hours: i32) -> Self {
        Self { winter: self.winter + hours, summer: self.summer + hours }
    }
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { winter, summer } = *self;
        let [count, side] =
            [winter.abs().to_string(), if winter < 0 { "behind" } else { "ahead" }.into()];
        if winter == summer {
            let hours = if winter.abs() == 1 { "hour" } else { "hours" };
            write!(
                f,
                "its time has a shift of {winter:+} h: the stamps are {count} {hours} {side}; correct them, or give a table --timezone {winter:+03}:00"
            )
        } else {
            let zone = match winter {
                0 => "Europe/London",
                2 => "Europe/Helsinki",
                _ => "Europe/Amsterdam",
            };
            write!(
                f,
                "its clock keeps summer time: the shift is {winter:+} h in winter and {summer:+} h in summer; correct the stamps, or give a table its zone, as in --timezone {zone}"
            )
        }
    }
}

/// The weather without its daily and seasonal cycle: each value less that of 24 hours before.
///
/// They are scaled to 1, so that units do not matter, and the largest are cut down, so that spikes
/// do not. `None` if nothing changes.
pub(super) fn departures(values: &[f32]) -> Option<Vec<f32>> {
    let mut changes = vec![f32::NAN; values.len().min(24)];
    changes.extend(values.iter().skip(24).zip(values).map(|(now, before)| now - before));
    let sizes = || changes.iter().filter(|change| !change.is_nan()).map(|change| change.abs());
    let mut sample = sizes().step_by(stride(sizes().count(), 2000)).collect_vec();
    let bound = (2.5 * quantile(&mut sample, 0.9)).max(quantile(&mut sample, 0.97)) as f32;
    let squares: f32 = sample.iter().map(|size| size.min(bound).powi(2)).sum();
    let scale = (sample.len() as f32 / squares).sqrt();
    (bound > 0.0)
        .then(|| changes.iter().map(|change| change.clamp(-bound, bound) * scale).collect())
}

/// A day's squared differences at each shift, from the most behind. `around` has the model's hours
/// from [`MAX_SHIFT`] before the day to as many after it, the last first.
#[multiversion(targets("x86_64+avx2"))]
fn squares_by_shift(day: &[f32], around: &[f32]) -> [f32; SHIFTS] {
    let mut squares = [0.0; SHIFTS];
    for (&observed, shifted) in
        day.iter().rev().zip(around.windows(SHIFTS)).filter(|(value, _)| !value.is_nan())
    {
        for (square, modelled) in izip!(&mut squares, shifted) {
            *square += (observed - modelled).powi(2);
        }
    }
    squares
}

struct Day {
    squares: [f32; SHIFTS],
    is_summer: bool,
}

impl Day {
    fn at(&self, clock: Clock) -> f64 {
        self.squares[(clock.ahead(self.is_summer) + MAX_SHIFT) as usize].into()
    }
}

fn is_clearly_better(days: &[Day], clock: Clock, than: Clock) -> bool {
    let differing =
        days.iter().filter(|day| clock.ahead(day.is_summer) != than.ahead(day.is_summer));
    let gains = differing.clone().map(|day| day.at(than) - day.at(clock)).collect_vec();
    let count = gains.len() as f64;
    let gain: f64 = gains.iter().sum();
    let variance =
        gains.iter().map(|day| (day - gain / count).powi(2)).sum::<f64>() / (count - 1.0);
    gains.len() >= LEAST_DAYS
        && gain > CLEAR_GAIN * differing.map(|day| day.at(than)).sum::<f64>()
        && gain > CLEAR_ERRORS * (variance * count).sqrt()
}

#[derive(Clone, Copy)]
pub(super) struct Match {
    /// The stated time, unless another fits clearly better.
    pub(super) clock: Clock,
    /// Of the departures, at the best shift.
    pub(super) correlation: f64,
}

impl Match {
    pub(super) fn is_weak(self) -> bool {
        self.correlation < LEAST_FIT
    }
}

/// `None` for a record that is too short or too still, and for a direction.
pub(super) fn find(axis: &Axis, pairs: &Pairs) -> Option<Match> {
    if pairs.variable.kind == Kind::Bearing {
        return None;
    }
    let observed = departures(&pairs.observed)?;
    let mut backwards = departures(&pairs.modelled)?;
    backwards.reverse();
    let mut energy = 0.0;
    let day = |(slots, is_summer): &(std::ops::Range<usize>, bool)| {
        let reach = MAX_SHIFT as usize;
        let around = backwards
            .get((axis.len - slots.end).checked_sub(reach)?..axis.len - slots.start + reach)?;
        let day = &observed[slots.clone()];
        let squares = squares_by_shift(day, around);
        // A gap in the model at any shift leaves the day out of them all.
        let is_whole = squares.iter().sum::<f32>() > 0.0;
        let own =
            day.iter().rev().zip(&around[reach..]).filter(|(value, _)| is_whole && !value.is_nan());
        energy += f64::from(own.map(|(a, b)| a * a + b * b).sum::<f32>());
        is_whole.then_some(Day { squares, is_summer: *is_summer })
    };
    let days = axis.days.iter().filter_map(day).collect_vec();
    let total = |clock: &Clock| days.iter().map(|day| day.at(*clock)).sum::<f64>();
    let best = |extra: i32| {
        let clocks =
            (-MAX_SHIFT..=MAX_SHIFT - extra).map(|winter| Clock { winter, summer: winter + extra });
        clocks.map(|clock| (total(&clock), clock)).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let ((least, steady), (_, changing)) =
        best(0).zip(best(1)).filter(|_| days.len() >= LEAST_DAYS)?;
    let stated = Clock::default();
    let found = Match { clock: stated, correlation: 1.0 - least / energy };
    let beats = |clock, than| !found.is_weak() && is_clearly_better(&days, clock, than);
    let clock = if beats(changing, steady) && beats(changing, stated) { changing } else { steady };
    Some(if beats(clock, stated) { Match { clock, ..found } } else { found })
}
