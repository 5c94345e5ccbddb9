use std::{io::BufWriter, ops::RangeInclusive, path::PathBuf};

use anyhow::{Result, bail};

use super::{
    reporter,
    select::{AreaArgs, TimeArgs},
};
use crate::{
    calendar::{Hour, parse_period},
    catalog::Variable,
    disk::Output,
    disk::extension,
    using::{
        plot::{GIF, PNG, animation, picture},
        series::{Selection, Series},
    },
};

/// Draw a map of one hour or of the mean, or an animation
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rea6 plot output/COSMO_REA6_2018.nc --variable GHI --time 2018-06-21T12:00 --output noon.png"
)]
pub(super) struct Args {
    /// Finished NetCDF files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The variable to draw
    #[arg(long, value_name = "NAME", value_parser = Variable::named)]
    variable: &'static Variable,
    /// One hour, or the mean of a day or month [default: the mean of all hours]
    #[arg(long, value_parser = parse_period, conflicts_with_all = ["from", "to"])]
    time: Option<RangeInclusive<Hour>>,
    #[command(flatten)]
    span: TimeArgs,
    #[command(flatten)]
    area: AreaArgs,
    /// The heading [default: the variable's name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// A .png, or a .gif for one frame an hour
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let mut selection = Selection {
            variables: Some(vec![self.variable]),
            area: self.area.resolve()?,
            ..self.span.resolve()
        };
        if let Some(time) = self.time {
            (selection.from, selection.to) = (Some(*time.start()), Some(*time.end()));
        }
        let series = Series::open(&self.files, &selection, &reporter())?;
        let title = self.title.as_deref();
        match extension(&self.output).as_str() {
            "png" => Output::new(&self.output, &PNG, &self.files)?.write(picture(&series, title)?),
            "gif" => Output::new(&self.output, &GIF, &self.files)?
                .write_with(|file| animation(&series, title, BufWriter::new(file))),
            _ => {
                bail!("{} ends in neither .png nor .gif; choose one of them", self.output.display())
            }
        }
    }
}
