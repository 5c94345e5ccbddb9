//! Writes a synthetic archive, for the demo, the tests and the benchmarks.

mod encode;
mod rasters;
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
use rea6::{
    calendar::Month,
    catalog::{Attribute, Encoding},
    dataset::REA6,
    grid::Window,
};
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
    /// Write DWD's whole tree of folders, not one folder for each attribute
    #[arg(long)]
    tree: bool,
}

fn write_file(
    args: &Args,
    weather: &Weather,
    window: &Window,
    attributes: &[Attribute],
    month: Month,
) -> Result<()> {
    let attribute = attributes[0];
    let folder =
        args.folder.join(if args.tree { attribute.folder() } else { attribute.own_folder() });
    fs::create_dir_all(&folder)?;
    let is_plain = args.plain || !attribute.is_packed;
    let path = folder.join(if is_plain {
        attribute.file_name(month)
    } else {
        attribute.served_name(month)
    });
    let grid = REA6.grid.cut(window);
    let write = |out: &mut dyn Write| -> Result<()> {
        if let Encoding::NetCdf(_) = attribute.encoding {
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            rasters::write(draft.path(), attributes, month, &grid, weather)?;
            return Ok(std::io::copy(&mut draft, out).map(drop)?);
        }
        let message =
            |hour| encode::message(attribute, hour, &grid, &weather.field(attribute, hour));
        Ok(month.hours().try_for_each(|hour| out.write_all(&message(hour)))?)
    };
    let mut file = File::create(path)?;
    if is_plain {
        return write(&mut file);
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
    let months = REA6.select_months(&args.year, &args.months)?;
    let monthly = attributes.iter().filter(|attribute| !attribute.is_shared());
    let files = iproduct!(&months, monthly).map(|(&month, &attribute)| (vec![attribute], month));
    // The constants share one file, which has them all.
    let constants = vec![Attribute::HSURF, Attribute::FR_LAND, Attribute::Z0];
    let shared = attributes.iter().any(Attribute::is_shared).then_some((constants, months[0]));
    files.chain(shared).par_bridge().try_for_each(|(attributes, month)| {
        write_file(&args, &weather, &window, &attributes, month)
    })
}
