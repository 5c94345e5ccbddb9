//! Series for sites and regions.
//!
//! Files are stored by time and wanted by site, so the values pass through a temporary table.

mod csv;
mod epw;
mod parquet;
mod regions;
mod sef;
mod sites;
mod table;
mod zone;

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
pub(crate) use epw::widen_to_years;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub(crate) use regions::{Regions, read_regions};
pub(crate) use sites::{Site, read_sites};
use table::{Labels, Table};

use crate::{
    calendar::Zone,
    catalog::{self, Variable},
    disk::{self, Draft, Kind, Output},
    grid::{Area, Grid, Point},
    progress::Reporter,
    using::{
        reduce::{Reduction, Rule, Weights},
        series::Series,
    },
};

/// Sites times hours. At about 50 bytes a row of CSV, this is 200 GB.
const MAX_ROWS: usize = 4_000_000_000;
/// With more sites than this, their cells go to a file and not to the screen.
const SITES_SHOWN: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Format {
    Csv,
    Parquet,
    Epw,
    Sef,
}

impl Format {
    fn kind(self) -> &'static Kind {
        match self {
            Self::Csv => &csv::KIND,
            Self::Parquet => &parquet::KIND,
            Self::Epw => &epw::KIND,
            Self::Sef => &sef::KIND,
        }
    }
}

pub(crate) struct Request<'a> {
    pub(crate) format: Format,
    /// `None` is the stream that [`extract`] is given.
    pub(crate) output: Option<&'a Path>,
    /// Whether the output is a folder with a file for each site.
    pub(crate) is_folder: bool,
    /// The files that the output must not replace.
    pub(crate) inputs: &'a [PathBuf],
    pub(crate) skip_outside: bool,
    pub(crate) utc_offset: Option<i32>,
    /// The variables as they were named, if they were.
    pub(crate) variables: Option<&'a [&'static Variable]>,
    pub(crate) rule: Option<&'a Rule>,
    /// In which the stamps are shown, if not in that of the periods.
    pub(crate) zone: Option<Zone>,
}

/// A site and its nearest cell.
struct Placed {
    site: Site,
    y: usize,
    x: usize,
    centre: Point,
    /// The height of the model's ground there, if the files have it.
    cell_height: Option<f64>,
}

impl Placed {
    fn distance_km(&self) -> f64 {
        self.site.place.distance_km(self.centre)
    }

    /// The id as part of a file name. Different ids give different names.
    fn file_stem(&self) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let escaped = utf8_percent_encode(&self.site.id, ESCAPED).to_string();
        // A leading dot would hide the file, and a leading dash would read as a flag.
        let stem = match escaped.as_bytes() {
            [first @ (b'.' | b'-'), ..] => format!("%{first:02X}{}", &escaped[1..]),
            _ => escaped,
        };
        if stem.len() > 200 { format!("{}~{}", &stem[..180], disk::tag(&stem)) } else { stem }
    }

    /// The id for a header that has no quoting.
    fn header_label(&self) -> String {
        header_text(&as_text(&self.site.id))
    }
}

/// An id as a spreadsheet must see it: an apostrophe keeps it from being run as a formula.
fn as_text(id: &str) -> String {
    if id.trim_start_matches('\'').starts_with(['=', '+', '-', '@']) {
        format!("'{id}")
    } else {
        id.into()
    }
}

/// Text that cannot end a field or a line of an EPW or SEF header, or open a quote in it.
fn header_text(text: &str) -> String {
    text.replace(|c: char| c.is_control() || ",;'\"|#".contains(c), "_")
}

fn place(
    sites: Vec<Site>,
    grid: &Grid,
    skip_outside: bool,
    reporter: &Reporter,
) -> Result<Vec<Placed>> {
    let (placed, outside): (Vec<_>, Vec<_>) = sites
        .into_iter()
        .map(|site| match grid.nearest(site.place) {
            Some((y, x)) => Ok(Placed { site, y, x, centre: grid.centre(y, x), cell_height: None }),
            None => Err(site),
        })
        .partition_result();
    let name = |site: &Site| {
        let swapped = grid.nearest(Point { lat: site.place.lon, lon: site.place.lat }).is_some();
        let hint = if swapped { "; latitude and longitude look swapped" } else { "" };
        format!("{:?} ({}{hint})", site.id, site.place)
    };
    let outside = outside.iter().map(name).collect_vec();
    skip_or_refuse(&outside, !placed.is_empty(), skip_outside, grid, reporter)?;
    Ok(placed)
}

/// Deals with the places that are not on the grid.
fn skip_or_refuse(
    outside: &[String],
    are_any_inside: bool,
    skip: bool,
    grid: &Grid,
    reporter: &Reporter,
) -> Result<()> {
    let more =
        (outside.len() > SITES_SHOWN).then(|| format!(" and {} more", outside.len() - SITES_SHOWN));
    ensure!(
        outside.is_empty() || (skip && are_any_inside),
        "outside the grid of {grid}: {}{}; correct the coordinates{}",
        outside.iter().take(SITES_SHOWN).join(", "),
        more.unwrap_or_default(),
        if are_any_inside { ", or add --skip-outside" } else { "" }
    );
    for name in outside {
        reporter.note(format_args!("skipped {name}, which is outside the grid"));
    }
    Ok(())
}

/// The smallest window of a grid that holds these sites, if there are any.
pub(crate) fn area_around(
    sites: Vec<Site>,
    grid: &Grid,
    skip_outside: bool,
    reporter: &Reporter,
) -> Result<Option<Area>> {
    let placed = place(sites, grid, skip_outside, reporter)?;
    Ok(Area::around(grid, placed.iter().map(|site| (site.y, site.x))))
}

/// Lists the sites' cells in `list`, or else on the screen.
fn tell_cells(sites: &[Placed], list: Option<&Output>, reporter: &Reporter) -> Result<()> {
    if let Some(list) = list {
        list.write(csv::cells(sites)?)?;
        let farthest = sites.iter().map(Placed::distance_km).fold(0.0, f64::max);
        reporter.note(format_args!(
            "{} sites lie in {} cells, listed in {}; the farthest centre is {farthest:.1} km away",
            sites.len(),
            sites.iter().unique_by(|site| (site.y, site.x)).count(),
            list.path().display()
        ));
        return Ok(());
    }
    for placed in sites {
        let Placed { site, y, x, centre, .. } = placed;
        reporter.note(format_args!(
            "site {:?}: cell y {y}, x {x}, centred at {centre}, {:.2} km away",
            site.id,
            placed.distance_km()
        ));
    }
    Ok(())
}

impl Request<'_> {
    fn reduce<'s>(&self, series: &'s Series, weights: Weights) -> Result<Reduction<'s>> {
        ensure!(
            series.spacing.is_none() || matches!(self.format, Format::Csv | Format::Parquet),
            "EPW and SEF files need hours, and these files hold periods; give the hourly ones"
        );
        let reduction = Reduction::new(series, weights, self.variables, self.rule)?;
        let rows = reduction.weights.len() * reduction.timeline.len();
        ensure!(
            rows <= MAX_ROWS,
            "{rows} rows are over the limit of {MAX_ROWS}; take fewer places or years at a time"
        );
        Ok(reduction)
    }

    fn labels(&self, key: &'static str, ids: Vec<String>, series: &Series) -> Labels {
        Labels {
            key,
            ids,
            zone: self.zone.or(series.spacing.map(|spacing| spacing.zone)).unwrap_or_default(),
        }
    }

    /// The one file to write. `None` is standard output.
    fn file(&self) -> Result<Option<Output>> {
        ensure!(
            self.output.is_some() || self.format == Format::Csv,
            "only CSV goes to standard output; add --output"
        );
        self.output.map(|path| Output::new(path, self.format.kind(), self.inputs)).transpose()
    }

    /// Writes CSV or Parquet.
    fn write_table(
        &self,
        reduction: &Reduction<'_>,
        labels: Labels,
        file: Option<&Output>,
        stream: &mut impl Write,
    ) -> Result<()> {
        let table = Table::read(
            reduction,
            labels,
            &file.map_or_else(std::env::temp_dir, Output::scratch_folder),
        )?;
        match file {
            None => csv::write(&table, stream)
                .or_else(disk::unless_reader_left)
                .context("cannot write to standard output"),
            Some(file) if self.format == Format::Parquet => {
                file.write_with(|file| parquet::write(&table, file))
            }
            Some(file) => file.write_with(|mut file| csv::write(&table, &mut file)),
        }
    }
}

/// Writes each region's mean.
pub(crate) fn extract_regions(
    series: &Series,
    regions: &Regions,
    request: &Request<'_>,
    stream: &mut impl Write,
) -> Result<()> {
    let file = request.file()?;
    let covers = regions.list.iter().zip(regions.covers(&series.grid)?);
    let (mut inside, outside): (Vec<_>, Vec<_>) = covers
        .map(|(region, cover)| {
            cover
                .map(|cover| (region.id.clone(), cover))
                .ok_or_else(|| format!("{:?} (wholly or in part)", region.id))
        })
        .partition_result();
    skip_or_refuse(
        &outside,
        !inside.is_empty(),
        request.skip_outside,
        &series.grid,
        &series.reporter,
    )?;
    if request.format == Format::Parquet {
        inside.sort_by(|a, b| a.0.cmp(&b.0));
    }
    let (ids, covers): (Vec<_>, Vec<_>) = inside.into_iter().unzip();
    let reduction = request.reduce(series, Weights::new(covers))?;
    request.write_table(&reduction, request.labels("region", ids, series), file.as_ref(), stream)
}

pub(crate) fn extract(
    series: &Series,
    sites: Vec<Site>,
    request: &Request<'_>,
    stream: &mut impl Write,
) -> Result<()> {
    let mut sites = place(sites, &series.grid, request.skip_outside, &series.reporter)?;
    if let Some(heights) = series.constant(&catalog::HSURF)? {
        for site in &mut sites {
            site.cell_height =
                Some(f64::from(heights[[site.y, site.x]])).filter(|metres| metres.is_finite());
        }
    }
    if request.format == Format::Parquet {
        // So that a row group's least and greatest id rule it out for other sites.
        sites.sort_by(|a, b| a.site.id.cmp(&b.site.id));
    }
    let reduction =
        request.reduce(series, Weights::new(sites.iter().map(|site| [(site.y, site.x, 1.0)])))?;
    let ids = sites.iter().map(|placed| placed.site.id.clone()).collect();
    let labels = request.labels("site", ids, series);
    let cell_list = |path: PathBuf| {
        let is_long = sites.len() > SITES_SHOWN;
        is_long.then(|| Output::new(&path, &csv::CELLS, request.inputs)).transpose()
    };
    let years = if request.format == Format::Epw { epw::whole_years(series)? } else { Vec::new() };
    let Some(output) = request.output.filter(|_| request.is_folder) else {
        let file = request.file()?;
        let beside = request.output.filter(|_| file.as_ref().is_some_and(|file| !file.is_stream()));
        let list =
            beside.map_or(Ok(None), |path| cell_list(path.with_added_extension("cells.txt")))?;
        if let Some(file) = file.as_ref().filter(|_| request.format == Format::Epw) {
            ensure!(
                (sites.len(), years.len()) == (1, 1),
                "an EPW file holds one site and one year, and there are {} and {}; narrow them with --from and --to, or name a folder, as in --format epw --output epw/",
                sites.len(),
                years.len()
            );
            let table = Table::read(&reduction, labels, &file.scratch_folder())?;
            epw::write(&table, &sites, &years, request.utc_offset, |_, text| file.write(text))?;
        } else {
            request.write_table(&reduction, labels, file.as_ref(), stream)?;
        }
        return tell_cells(&sites, list.as_ref(), &series.reporter);
    };

    let draft = Draft::inside(output)?;
    let list = cell_list(output.join("cells.txt"))?;
    let table = Table::read(&reduction, labels, draft.path())?;
    let save = |name: &str, text: &str| {
        // Two ids that a file system takes for one are an error.
        let file = File::create_new(draft.path().join(name));
        let written = file.and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| disk::cannot_write(&output.join(name)))
    };
    match request.format {
        Format::Epw => epw::write(&table, &sites, &years, request.utc_offset, save),
        _ => sef::write(&table, &sites, save),
    }?;
    draft.commit_files(request.format.kind(), request.inputs)?;
    tell_cells(&sites, list.as_ref(), &series.reporter)
}
