use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{
    count_up_to, one_of,
    select::{AreaArgs, SeriesArgs},
};
use crate::{
    disk::Output,
    disk::extension,
    using::{
        export::{Format, export},
        transform::Artifact,
    },
};

/// Write tensors for machine learning, as Zarr or NPY
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rea6 export output/*.nc --transform transform.json --output train.zarr"
)]
pub(super) struct Args {
    #[command(flatten)]
    series: SeriesArgs,
    #[command(flatten)]
    area: AreaArgs,
    /// Apply this file from `rea6 fit`
    #[arg(long, value_name = "FILE")]
    transform: Option<PathBuf>,
    /// Take the mean of each block of N x N cells
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count_up_to(10_000))]
    coarsen: usize,
    /// The folder to write
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The format [default: zarr, if the output ends in .zarr]
    #[arg(long, ignore_case = true, value_parser = one_of::<Format>())]
    format: Option<Format>,
    /// Replace an earlier export in the same format
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let shown = self.output.display();
        let format = self.format.or((extension(&self.output) == "zarr").then_some(Format::Zarr));
        let format = format.with_context(|| {
            format!("{shown} does not end in .zarr; add --format zarr or --format npy")
        })?;
        let mut inputs = self.series.files.clone();
        inputs.extend(self.transform.iter().cloned().chain([".".into()]));
        let output = Output::new(&self.output, format.kind(), &inputs)?;
        ensure!(
            !output.is_taken() || self.force,
            "{shown} exists; choose another --output, or add --force to replace it"
        );
        let artifact = self.transform.as_ref().map(Artifact::read).transpose()?;
        let series = self.series.open(self.area.resolve()?)?;
        export(&series, format, self.coarsen, artifact.as_ref(), &output)
    }
}
