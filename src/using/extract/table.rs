//! The sites' values, read by time into a temporary file and handed out by site.

use std::{fs::File, io::Write, ops::Range, os::unix::fs::FileExt, path::Path};

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::Placed;
use crate::{
    pool::for_each_ordered,
    store::{Reader, split},
    using::series::{Part, Series},
};

/// The size of a block: one variable, all sites, and as many hours as then fit.
const BLOCK_VALUES: usize = 8 << 20;
/// A group is the unit of output, and a row group of Parquet. It has one site if that is a year or more.
const LEAST_GROUP_ROWS: usize = 8192;
const MOST_GROUP_ROWS: usize = 1 << 18;
/// More would swell a Parquet file's footer past what a query on one site reads.
const WANTED_GROUPS: usize = 5000;

struct Block {
    variable: usize,
    /// Places in the series.
    hours: Range<usize>,
    offset: u64,
}

pub(super) struct Table<'a> {
    pub(super) series: &'a Series,
    pub(super) sites: &'a [Placed],
    file: File,
    blocks: Vec<Block>,
}

/// Some sites, with all their hours.
pub(super) struct Group<'a> {
    pub(super) sites: &'a [Placed],
    /// For each variable, one site's hours after another's.
    pub(super) columns: Vec<Vec<f32>>,
}

impl Group<'_> {
    /// Each site with its series of each variable.
    pub(super) fn by_site(&self) -> impl Iterator<Item = (&Placed, Vec<&[f32]>)> {
        let hours = self.columns[0].len() / self.sites.len();
        self.sites.iter().enumerate().map(move |(index, site)| {
            (site, self.columns.iter().map(|column| &column[index * hours..][..hours]).collect())
        })
    }
}

/// One site's steps after another's. Each chunk that holds a site is inflated once.
fn read_block(reader: &Reader<'_>, steps: &Range<usize>, sites: &[Placed]) -> Result<Vec<f32>> {
    let layout = reader.layout;
    let by_tile = (0..sites.len())
        .into_group_map_by(|&site| layout.locate([0, sites[site].y, sites[site].x]).0);
    let jobs = iproduct!(split(steps, layout.hours), &by_tile).collect_vec();
    let pick = |(layer, (tile, members)): &(Range<usize>, (&[usize; 3], &Vec<usize>))| {
        let chunk = reader.chunk(layout.locate([layer.start, tile[1], tile[2]]).0)?;
        let mut picked = Vec::with_capacity(members.len() * layer.len());
        for site in members.iter().map(|&site| &sites[site]) {
            let first = layout.locate([layer.start, site.y, site.x]).1;
            picked.extend(
                (0..layer.len())
                    .map(|hour| chunk.value(first + hour * layout.rows * layout.columns)),
            );
        }
        Ok(picked)
    };
    let picked: Vec<Vec<f32>> = jobs.par_iter().map(pick).collect::<Result<_>>()?;
    let mut block = vec![0.0; sites.len() * steps.len()];
    for ((layer, (_, members)), picked) in jobs.iter().zip(picked) {
        for (site, values) in members.iter().zip(picked.chunks(layer.len())) {
            block[site * steps.len() + layer.start - steps.start..][..layer.len()]
                .copy_from_slice(values);
        }
    }
    Ok(block)
}

impl<'a> Table<'a> {
    pub(super) fn read(series: &'a Series, sites: &'a [Placed], scratch: &Path) -> Result<Self> {
        let failed = || {
            format!("cannot write a temporary file in {}; check its free space", scratch.display())
        };
        let created =
            std::fs::create_dir_all(scratch).and_then(|()| tempfile::tempfile_in(scratch));
        let mut file = created.with_context(failed)?;
        let mut blocks = Vec::new();
        let mut offset = 0;
        let meter =
            series.reporter.meter("reading sites", series.hours.len() * series.variables.len());
        let parts =
            series.variables.iter().enumerate().flat_map(|(index, variable)| {
                series.parts(variable).map(move |part| (index, part))
            });
        for (variable, part) in parts {
            let Part { reader, steps, index } = part?;
            let block_hours =
                (BLOCK_VALUES / sites.len()).max(1).next_multiple_of(reader.layout.hours);
            for slab in split(&steps, block_hours) {
                let values = read_block(&reader, &slab, sites)?;
                file.write_all(bytemuck::cast_slice(&values)).with_context(failed)?;
                let first = index + slab.start - steps.start;
                blocks.push(Block { variable, hours: first..first + slab.len(), offset });
                offset += size_of_val(&values[..]) as u64;
                meter.advance(slab.len());
            }
        }
        Ok(Self { series, sites, file, blocks })
    }

    fn group(&self, members: Range<usize>) -> Result<Group<'a>> {
        let hours = self.series.hours.len();
        let mut columns = vec![vec![0.0; members.len() * hours]; self.series.variables.len()];
        for block in &self.blocks {
            let mut values = vec![0f32; members.len() * block.hours.len()];
            let offset = block.offset + (4 * members.start * block.hours.len()) as u64;
            self.file.read_exact_at(bytemuck::cast_slice_mut(&mut values), offset)?;
            for (series, values) in
                columns[block.variable].chunks_mut(hours).zip(values.chunks(block.hours.len()))
            {
                series[block.hours.clone()].copy_from_slice(values);
            }
        }
        Ok(Group { sites: &self.sites[members], columns })
    }

    /// Encodes groups in parallel, and hands the results to `sink` in the order of the sites.
    pub(super) fn for_each_group<T: Send>(
        &self,
        encode: impl Fn(&Group<'_>) -> Result<T> + Sync,
        mut sink: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let hours = self.series.hours.len();
        let wanted = (LEAST_GROUP_ROWS / hours).max(self.sites.len().div_ceil(WANTED_GROUPS));
        let size = wanted.min(MOST_GROUP_ROWS / hours).max(1);
        let groups = split(&(0..self.sites.len()), size);
        let meter = self.series.reporter.meter("writing sites", groups.len());
        let job_bytes = size * hours * (64 + 24 * self.series.variables.len());
        for_each_ordered(
            groups,
            job_bytes,
            |members| encode(&self.group(members)?),
            |encoded| {
                meter.advance(1);
                sink(encoded?)
            },
        )
    }
}
