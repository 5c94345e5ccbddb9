use std::path::PathBuf;

use super::{
    one_of, reporter,
    select::{SeriesArgs, extension},
};
use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use itertools::Itertools;

use crate::{
    disk,
    using::{
        extract::{Format, Request, Site, extract, read_sites, widen_to_years},
        series::Series,
    },
};

/// Write hourly series for sites, as CSV, Parquet, EPW or SEF
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 extract output/*.nc --at 52.10,5.18 --output debilt.csv")]
pub(super) struct Args {
    #[command(flatten)]
    series: SeriesArgs,
    /// A site, in degrees (repeatable)
    #[arg(
        long,
        value_name = "LAT,LON",
        allow_hyphen_values = true,
        required_unless_present = "sites",
        conflicts_with = "sites"
    )]
    at: Vec<Site>,
    /// A CSV file with the columns id, lat and lon, and perhaps elevation
    #[arg(long, value_name = "FILE")]
    sites: Option<PathBuf>,
    /// The encoding of the sites file, as in windows-1250 [default: Unicode, or else Windows-1252]
    #[arg(long, value_name = "NAME", value_parser = encoding_named, requires = "sites")]
    encoding: Option<&'static Encoding>,
    /// Leave out sites that are outside the files' grid
    #[arg(long)]
    skip_outside: bool,
    /// A file for CSV, Parquet and one EPW; a folder for several EPW and for SEF [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The format [default: from the output's extension]
    #[arg(long, ignore_case = true, value_parser = one_of::<Format>())]
    format: Option<Format>,
    /// Hours from UTC to an EPW file's local standard time [default: the site's legal one]
    #[arg(long, value_name = "HOURS", allow_hyphen_values = true, value_parser = clap::value_parser!(i32).range(-12..=14))]
    utc_offset: Option<i32>,
}

fn encoding_named(name: &str) -> Result<&'static Encoding> {
    let spellings = [name.into(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    let known = |label: &String| Encoding::for_label_no_replacement(label.as_bytes());
    spellings.iter().find_map(known).context("write it as in utf-8, windows-1250 or iso-8859-2")
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let output = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        let format = match (self.format, output) {
            (Some(format), _) => format,
            (None, None) => Format::Csv,
            (None, Some(path)) => extension(path).parse()
                .ok()
                .filter(|format| matches!(format, Format::Csv | Format::Parquet | Format::Epw))
                .with_context(|| format!("{} does not end in .csv, .parquet or .epw; add --format csv, parquet, epw or sef", path.display()))?,
        };
        ensure!(
            self.utc_offset.is_none() || format == Format::Epw,
            "only EPW files are in local time; leave out --utc-offset"
        );
        let names_one_epw = output.is_some_and(|path| {
            (extension(path) == "epw" && !path.is_dir()) || disk::is_stream(path)
        });
        let is_folder = format == Format::Sef || (format == Format::Epw && !names_one_epw);
        let inputs = self.series.files.iter().chain(&self.sites).cloned().collect_vec();
        let sites = match &self.sites {
            Some(path) => read_sites(path, self.encoding, &reporter())?,
            None => self.at.into_iter().unique_by(|site| site.id.clone()).collect(),
        };
        let mut selection = self.series.resolve(None)?;
        if format == Format::Epw {
            widen_to_years(&mut selection, &reporter())?;
        }
        let request = Request {
            format,
            output,
            is_folder,
            inputs: &inputs,
            skip_outside: self.skip_outside,
            utc_offset: self.utc_offset,
        };
        extract(
            &Series::open(&self.series.files, &selection, &reporter())?,
            sites,
            &request,
            &mut std::io::stdout().lock(),
        )
    }
}
