//! The flags that several commands share, so that they mean the same in each.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::reporter;
use crate::{
    calendar::{Hour, parse_period},
    catalog,
    grid::{Area, BoundingBox},
    using::series::{Selection, Series},
};

#[derive(clap::Args)]
pub(super) struct AreaArgs {
    /// Keep only the cells of this box, in degrees
    #[arg(long, value_name = "N,W,S,E", allow_hyphen_values = true)]
    bbox: Option<BoundingBox>,
    /// Keep only the cells around this country: an ISO code or an English name
    #[arg(long, value_name = "NAME", value_parser = Area::country, conflicts_with = "bbox")]
    country: Option<Area>,
}

impl AreaArgs {
    pub(super) fn resolve(&self) -> Option<Area> {
        self.bbox.map(Area::Bbox).or_else(|| self.country.clone())
    }
}

#[derive(clap::Args)]
pub(super) struct TimeArgs {
    /// The first hour, day, month or year, in UTC: 2018-06-21T12:00, 2018-06-21, 2018-06 or 2018
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    from: Option<RangeInclusive<Hour>>,
    /// The last one, which is included whole
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    to: Option<RangeInclusive<Hour>>,
}

impl TimeArgs {
    pub(super) fn resolve(&self) -> Selection {
        let (from, to) = (
            self.from.as_ref().map(|period| *period.start()),
            self.to.as_ref().map(|period| *period.end()),
        );
        Selection { from, to, ..Selection::default() }
    }
}

#[derive(clap::Args)]
pub(super) struct SeriesArgs {
    /// Finished NetCDF files: months or years, in any order
    #[arg(required = true, value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// The variables to take, as in T,GHI [default: all in the files]
    #[arg(long, value_name = "NAMES")]
    variables: Vec<String>,
    #[command(flatten)]
    time: TimeArgs,
}

impl SeriesArgs {
    pub(super) fn open(&self, area: Option<Area>) -> Result<Series> {
        Series::open(&self.files, &self.resolve(area)?, &reporter())
    }
    pub(super) fn resolve(&self, area: Option<Area>) -> Result<Selection> {
        let chosen = !self.variables.is_empty()
            && !self.variables.iter().any(|word| word.eq_ignore_ascii_case("all"));
        let variables = chosen.then(|| catalog::select(&self.variables)).transpose()?;
        Ok(Selection { variables, area, ..self.time.resolve() })
    }
}

/// A path's extension in lower case.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
