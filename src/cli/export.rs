use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{
    count_up_to,
    select::{AreaArgs, SeriesArgs, extension, protect_inputs},
};
use crate::{
    disk,
    export::{Format, export},
    series::Series,
    transform::Artifact,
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
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Replace whatever has the output's name
    #[arg(long)]
    force: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let output =
            self.output.canonicalize().unwrap_or_else(|_| self.output.components().collect());
        let shown = self.output.display();
        let format = self.format.or((extension(&self.output) == "zarr").then_some(Format::Zarr));
        let format = format.with_context(|| {
            format!("{shown} does not end in .zarr; add --format zarr or --format npy")
        })?;
        let here = PathBuf::from(".");
        protect_inputs(&output, self.series.files.iter().chain(&self.transform).chain([&here]))?;
        let is_vacant =
            !output.exists() || (output.is_dir() && disk::entries(&output).next().is_none());
        ensure!(
            is_vacant || self.force,
            "{shown} exists; choose another --output, or add --force to replace it"
        );
        let artifact = self.transform.as_ref().map(Artifact::read).transpose()?;
        let series = Series::open(&self.series.files, &self.series.resolve(self.area.resolve())?)?;
        export(&series, format, self.coarsen, artifact.as_ref(), &output)
    }
}
