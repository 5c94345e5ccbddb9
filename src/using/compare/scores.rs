//! Bias, errors and correlation, from sums that can be added.

use std::{iter::Sum, ops::Add};

use serde::Serialize;

use super::pairs::difference;
use crate::catalog::{Kind, Variable};

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    hours: usize,
    /// Of the errors, their sizes and their squares.
    errors: [f64; 3],
    /// Of the observed and modelled values, their squares, and their product.
    moments: [f64; 5],
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            hours: self.hours + other.hours,
            errors: std::array::from_fn(|index| self.errors[index] + other.errors[index]),
            moments: std::array::from_fn(|index| self.moments[index] + other.moments[index]),
        }
    }
}

impl Sum for Sums {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// NaN, which JSON has as null, where there are too few hours.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Scores {
    pub(crate) hours: usize,
    /// The reanalysis minus the station.
    pub(crate) bias: f64,
    pub(crate) mae: f64,
    pub(crate) rmse: f64,
    pub(crate) correlation: f64,
}

impl Scores {
    /// The bias, the two errors and the correlation, with enough decimals for the variable.
    pub(crate) fn cells(&self, variable: &Variable) -> [String; 4] {
        let decimals = (4.0 - (variable.plausible.1 - variable.plausible.0).log10().floor())
            .clamp(0.0, 6.0) as usize;
        [(self.bias, decimals), (self.mae, decimals), (self.rmse, decimals), (self.correlation, 3)]
            .map(
                |(score, decimals)| {
                    if score.is_nan() { "-".into() } else { format!("{score:.decimals$}") }
                },
            )
    }
}

impl Sums {
    /// `pairs` are a slot, the observed value and the modelled one.
    pub(super) fn of(variable: &Variable, pairs: impl Iterator<Item = (usize, f32, f32)>) -> Self {
        pairs.fold(Self::default(), |sums, (_, observed, modelled)| {
            let error = f64::from(difference(variable, modelled, observed));
            let [a, b] = [observed, modelled].map(f64::from);
            sums + Self {
                hours: 1,
                errors: [error, error.abs(), error * error],
                moments: [a, b, a * a, b * b, a * b],
            }
        })
    }

    /// Of the observed values, and of the modelled ones.
    pub(super) fn means(&self) -> [f64; 2] {
        [self.moments[0], self.moments[1]].map(|sum| sum / self.hours as f64)
    }

    pub(super) fn scores(&self, variable: &Variable) -> Scores {
        let mean = |sum: f64| sum / self.hours as f64;
        let [bias, mae, square] = self.errors.map(mean);
        let [a, b, aa, bb, ab] = self.moments.map(mean);
        // What rounding leaves of a constant's variance is none.
        let spread = |square: f64, mean: f64| {
            let variance = square - mean * mean;
            if variance > 1e-12 * square { variance.sqrt() } else { f64::NAN }
        };
        let correlation = match variable.kind {
            Kind::Bearing => f64::NAN,
            _ => ((ab - a * b) / (spread(aa, a) * spread(bb, b))).clamp(-1.0, 1.0),
        };
        Scores { hours: self.hours, bias, mae, rmse: square.sqrt(), correlation }
    }
}
