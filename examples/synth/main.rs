//! Writes a synthetic archive, for the demo, the tests and the benchmarks.

mod encode;
mod weather;

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use anyhow::{Context, Result};
use bzip2::{Compression, write::BzEncoder};
use clap::Parser;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use rea6::{calendar::Month, catalog::Attribute, dataset::REA6, grid::Window};
use weather::Weather;

/// Writes a synthetic archive in DWD's layout.
#[derive(Parser)]
struct Args {
    /// The folder to write to
    folder: PathBuf,
    #[arg(long, default_value = "2018")]
    year: Vec<String>,
    #[arg(long)]
    months: Vec<String>,
    /// Write the attributes that these variables need
    #[arg(long)]
    variables: Vec<String>,
    /// The part of the REA6 grid: first row, first column, rows, columns
    #[arg(long, value_delimiter = ',', default_value = "0,0,824,848")]
    window: Vec<usize>,
    /// Write .grb, not .grb.bz2
    #[arg(long)]
    plain: bool,
}

fn write_file(
    args: &Args,
    weather: &Weather,
    window: &Window,
    attribute: Attribute,
    month: Month,
) -> Result<()> {
    let folder = args.folder.join(attribute.own_folder());
    fs::create_dir_all(&folder)?;
    let path = folder.join(attribute.file_name(month) + if args.plain { "" } else { ".bz2" });
    let grid = REA6.grid.cut(window);
    let write = |out: &mut dyn Write| {
        let message =
            |hour| encode::message(attribute, hour, &grid, &weather.field(attribute, hour));
        month.hours().try_for_each(|hour| out.write_all(&message(hour)))
    };
    let mut file = File::create(path)?;
    if args.plain {
        return Ok(write(&mut file)?);
    }
    let mut packer = BzEncoder::new(file, Compression::best());
    write(&mut packer)?;
    Ok(packer.try_finish()?)
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (y, x, rows, columns) =
        args.window.iter().copied().collect_tuple().context("--window takes four numbers")?;
    let window = Window { y: y..y + rows, x: x..x + columns };
    let weather = Weather::new(REA6.grid.cut(&window));
    let attributes = REA6.attributes(&REA6.select(&args.variables)?);
    iproduct!(REA6.select_months(&args.year, &args.months)?, attributes)
        .par_bridge()
        .try_for_each(|(month, attribute)| write_file(&args, &weather, &window, attribute, month))
}
