use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::reporter;
use crate::{
    disk::Output,
    disk::extension,
    store::Contents,
    using::plot::{REPORT, report},
};

/// Write one self-contained HTML page about a file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rea6 report output/COSMO_REA6_2018.nc --output report.html")]
pub(super) struct Args {
    /// A finished NetCDF file
    file: PathBuf,
    /// The page to write
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let is_page = ["html", "htm"].contains(&extension(&self.output).as_str());
        let output = Output::new(&self.output, &REPORT, std::slice::from_ref(&self.file))?;
        ensure!(
            is_page || output.is_stream(),
            "a report is a web page; give --output a name that ends in .html"
        );
        let (page, verdict) = report(&Contents::read(&self.file)?, &reporter())?;
        output.write(page)?;
        if output.is_stream() {
            return Ok(());
        }
        let word = if verdict.passed { "passes" } else { "FAILS" };
        say!("Wrote {}. The file {word} verification.", self.output.display())
    }
}
