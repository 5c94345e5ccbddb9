//! A quantity's steps at the targets, read a block of whole chunks at a time.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::{Formula, Quantity, Weights};
use crate::{
    calendar::Hour,
    using::series::{Cursor, Series},
};

/// One layer of chunks on the full grid.
const BLOCK_VALUES: usize = 4 << 20;

pub(crate) struct Hourly<'a> {
    weights: &'a Weights,
    stamps: &'a [Hour],
    inputs: Vec<Cursor<'a>>,
    formula: Option<&'a Formula>,
    block_values: usize,
    /// The block that was read last, which the next period may start in.
    held: (Range<usize>, Vec<f32>),
}

impl<'a> Hourly<'a> {
    pub(super) fn new(series: &'a Series, weights: &'a Weights, quantity: &'a Quantity) -> Self {
        let inputs = quantity.inputs.iter().map(|input| Cursor::new(series, input)).collect();
        Self {
            weights,
            stamps: &series.hours,
            inputs,
            formula: quantity.formula.as_ref(),
            block_values: BLOCK_VALUES,
            held: Default::default(),
        }
    }

    /// For one of many readers that work at once, whose blocks should stay in the cache.
    pub(crate) fn a_layer_at_a_time(self) -> Self {
        Self { block_values: 0, ..self }
    }

    /// The steps from `first` on that are worth reading at once.
    pub(super) fn block_from(&mut self, first: usize, until: usize) -> Result<Range<usize>> {
        let most = self.block_values / self.weights.len().max(self.weights.cells.len());
        let end = self
            .inputs
            .first_mut()
            .map_or(Ok(first + most.max(1)), |input| input.end_of_layers(first, most))?;
        Ok(first..end.min(until))
    }

    pub(super) fn read(&mut self, steps: Range<usize>) -> Result<Vec<f32>> {
        let weights = self.weights;
        let reduced = |input: &mut Cursor<'_>| {
            anyhow::Ok(weights.apply(input.variable, input.read(steps.clone(), &weights.cells)?))
        };
        let mut inputs: Vec<_> = self.inputs.iter_mut().map(reduced).try_collect()?;
        let Some(formula) = self.formula else { return Ok(inputs.swap_remove(0)) };
        let mut values = vec![0.0; steps.len() * weights.len()];
        values.par_chunks_mut(weights.len()).zip(&self.stamps[steps]).enumerate().for_each(
            |(step, (map, &stamp))| {
                let maps =
                    inputs.iter().map(|maps| &maps[step * map.len()..][..map.len()]).collect_vec();
                formula(stamp, &maps, map);
            },
        );
        Ok(values)
    }

    /// Visits some steps, several at a time. It may read ahead as far as `until`.
    pub(crate) fn for_each_run(
        &mut self,
        mut steps: Range<usize>,
        until: usize,
        mut visit: impl FnMut(&[f32]),
    ) -> Result<()> {
        while !steps.is_empty() {
            if !self.held.0.contains(&steps.start) {
                // Freed first, or two blocks would be in memory.
                self.held = Default::default();
                let block = self.block_from(steps.start, until)?;
                self.held = (block.clone(), self.read(block)?);
            }
            let (block, values) = &self.held;
            let end = steps.end.min(block.end);
            let offset = |step: usize| (step - block.start) * self.weights.len();
            visit(&values[offset(steps.start)..offset(end)]);
            steps.start = end;
        }
        if steps.end == until {
            self.held = Default::default();
        }
        Ok(())
    }
}
