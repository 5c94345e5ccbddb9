//! Writes a synthetic archive, for the demo, the tests and the benchmarks.

mod encode;
mod encode2;
mod mesh;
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
use mesh::Mesh;
use rayon::prelude::*;
use rea6::{
    calendar::Month,
    catalog::{Attribute, Encoding},
    dataset::Dataset,
    grid::{Grid, Window},
};
use weather::Weather;

/// Writes a synthetic archive in DWD's layout.
#[derive(Parser)]
struct Args {
    /// The folder to write to
    folder: PathBuf,
    #[arg(long, default_value = "rea6", value_parser = Dataset::named)]
    dataset: &'static Dataset,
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

/// The weather on a grid, and on a mesh over it.
struct World {
    grid: Grid,
    weather: Weather,
    mesh: Mesh,
}

/// `hours` are how many of the month's to write.
fn write_file(
    args: &Args,
    World { grid, weather, mesh }: &World,
    attributes: &[Attribute],
    month: Month,
    hours: usize,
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
    let write = |out: &mut dyn Write| -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        match attribute.encoding {
            Encoding::NetCdf(_) => rasters::write(draft.path(), attributes, month, grid, weather)?,
            Encoding::Mesh(names) => mesh.write_grid_file(draft.path(), names)?,
            Encoding::Grib2(_) if attribute.is_shared() => mesh.write_constants(out, attributes)?,
            Encoding::Grib2(_) => mesh.write_month(out, attribute, month, hours)?,
            Encoding::Grib1(_) => {
                let message = |hour| {
                    encode::message(attribute, hour, grid, &weather.field(attribute.name, hour))
                };
                month.hours().try_for_each(|hour| out.write_all(&message(hour)))?;
            }
        }
        Ok(std::io::copy(&mut draft, out).map(drop)?)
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
    let dataset = args.dataset;
    let grid = dataset.grid.cut(&window);
    let world = World { grid, weather: Weather::new(grid), mesh: Mesh::over(&grid) };
    let attributes = dataset.attributes(&dataset.select(&args.variables)?);
    let months = dataset.select_months(&args.year, &args.months)?;
    let mut files = Vec::new();
    for (&month, &attribute) in iproduct!(&months, &attributes).filter(|(_, it)| !it.is_shared()) {
        files.push((vec![attribute], month, month.hour_count()));
        if attribute.ends_in_next_file && !months.contains(&month.following()) {
            files.push((vec![attribute], month.following(), 1));
        }
    }
    // A shared file has all of its attributes, whichever of them were asked for.
    let every = dataset.attributes(&dataset.select(&["all".into()])?);
    for sharing in every.into_iter().into_group_map_by(|it| it.file_name(months[0])).into_values() {
        if sharing.iter().any(|it| it.is_shared() && attributes.contains(it)) {
            files.push((sharing, months[0], 1));
        }
    }
    files.into_par_iter().with_max_len(1).try_for_each(|(attributes, month, hours)| {
        write_file(&args, &world, &attributes, month, hours)
    })
}
