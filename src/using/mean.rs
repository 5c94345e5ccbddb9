//! Means that pass over NaN, and that average bearings as unit vectors.

use crate::catalog::{Kind, Variable};

#[derive(Clone, Copy, Default)]
pub(crate) struct Mean {
    sum: f64,
    /// The sum of cosines, if the values are bearings.
    north: f64,
    count: u32,
}

impl Mean {
    pub(crate) fn add(&mut self, variable: &Variable, value: f32) {
        if value.is_nan() {
            return;
        }
        self.count += 1;
        if variable.kind == Kind::Bearing {
            let (east, north) = value.to_radians().sin_cos();
            self.sum += f64::from(east);
            self.north += f64::from(north);
        } else {
            self.sum += f64::from(value);
        }
    }

    pub(crate) fn of<'a>(variable: &Variable, values: impl IntoIterator<Item = &'a f32>) -> f32 {
        let mut mean = Self::default();
        values.into_iter().for_each(|&value| mean.add(variable, value));
        mean.value(variable)
    }

    /// NaN if there were no values.
    pub(crate) fn value(&self, variable: &Variable) -> f32 {
        if variable.kind == Kind::Bearing && self.count > 0 {
            self.sum.atan2(self.north).to_degrees().rem_euclid(360.0) as f32 % 360.0
        } else {
            (self.sum / f64::from(self.count)) as f32
        }
    }

    /// Adds some hours to each cell's mean.
    pub(crate) fn add_slab(means: &mut [Self], variable: &Variable, slab: &ndarray::Array3<f32>) {
        use rayon::prelude::*;
        means.par_chunks_mut(slab.dim().2).enumerate().for_each(|(y, means)| {
            for row in slab.index_axis(ndarray::Axis(1), y).outer_iter() {
                means.iter_mut().zip(row).for_each(|(mean, &value)| mean.add(variable, value));
            }
        });
    }
}
