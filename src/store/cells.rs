//! Reading some cells of a file: a window of them, or a few here and there.

use std::ops::Range;

use anyhow::Result;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::{Reader, split};
use crate::grid::Window;

#[derive(Clone)]
pub(crate) enum Cells {
    Window(Window),
    /// Rows and columns, in rising order.
    Picked(Vec<(usize, usize)>),
}

impl Cells {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Window(window) => window.cells(),
            Self::Picked(cells) => cells.len(),
        }
    }

    /// The place of one of the cells among them.
    pub(crate) fn index_of(&self, cell: (usize, usize)) -> usize {
        match self {
            Self::Window(Window { y, x }) => (cell.0 - y.start) * x.len() + cell.1 - x.start,
            Self::Picked(cells) => cells.partition_point(|&other| other < cell),
        }
    }
}

impl Reader<'_> {
    /// One step's cells after another's.
    pub(crate) fn cells(&self, steps: &Range<usize>, cells: &Cells) -> Result<Vec<f32>> {
        match cells {
            Cells::Window(window) => Ok(self.slab(steps, window)?.into_raw_vec_and_offset().0),
            Cells::Picked(cells) => self.pick(steps, cells),
        }
    }

    /// Each chunk that holds a cell is inflated once, and no other.
    fn pick(&self, steps: &Range<usize>, cells: &[(usize, usize)]) -> Result<Vec<f32>> {
        let layout = self.layout;
        let located = cells.iter().enumerate().map(|(place, &(y, x))| {
            let (tile, offset) = layout.locate([0, y, x]);
            (tile, (place, offset))
        });
        let by_tile = located.into_group_map();
        let jobs = iproduct!(split(steps, layout.hours), &by_tile).collect_vec();
        let picked = jobs.par_iter().map(|(layer, (tile, members))| {
            let chunk = self.chunk(layout.locate([layer.start, tile[1], tile[2]]).0)?;
            let maps = layer.clone().map(|step| layout.locate([step, 0, 0]).1);
            Ok(iproduct!(maps, *members)
                .map(|(map, (_, offset))| chunk.value(map + offset))
                .collect_vec())
        });
        let picked: Vec<Vec<f32>> = picked.collect::<Result<_>>()?;
        let mut maps = vec![0.0; steps.len() * cells.len()];
        for ((layer, (_, members)), picked) in jobs.iter().zip(picked) {
            for (step, values) in layer.clone().zip(picked.chunks(members.len())) {
                let map = &mut maps[(step - steps.start) * cells.len()..];
                for (&(place, _), &value) in members.iter().zip(values) {
                    map[place] = value;
                }
            }
        }
        Ok(maps)
    }
}
