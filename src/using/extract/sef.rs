//! The Station Exchange Format 1.0.0: one file for each site and variable.

use std::fmt::Write;

use anyhow::Result;
use itertools::Itertools;

use super::{Placed, Table, header_text, table::Group};
use crate::{
    catalog::Variable,
    disk::{Kind, is_marked},
    store::ATTRIBUTION,
};

pub(super) const KIND: Kind =
    Kind::file("an SEF file", |path| is_marked(path, b"SEF\t", "with rea6."));

/// The units that the format's checkers expect, and the factor to them.
fn units_of(variable: &Variable) -> (&'static str, f64) {
    match variable.units {
        "degC" => ("C", 1.0),
        "Pa" => ("hPa", 0.01),
        "m s-1" => ("m/s", 1.0),
        "W m-2" => ("W/m2", 1.0),
        "kg kg-1" => ("kg/kg", 1.0),
        "m" => ("cm", 100.0),
        same => (same, 1.0),
    }
}

fn header(placed: &Placed, variable: &Variable, code: &str, source: &str) -> String {
    let Placed { site, y, x, centre } = placed;
    // A model's pressure needs no barometer corrections, but checkers want to be told.
    let corrections = if variable.units == "Pa" { "|PTC=Y|PGC=Y" } else { "" };
    let meta = format!(
        "Data type=reanalysis|Observed=no|Variable={}|Cell=y {y} x {x}|Cell centre={:.4} {:.4}|Archive={source}|Attribution={ATTRIBUTION}{corrections}",
        header_text(variable.long_name),
        centre.lat,
        centre.lon
    );
    // An ID may hold only Latin letters, digits, and . _ -
    let id = placed.file_stem().replace(['%', '~'], "_");
    let fields = [
        ("SEF", "1.0.0".into()),
        ("ID", if id == "NA" { "NA_".into() } else { id }),
        ("Name", placed.header_label()),
        ("Lat", site.place.lat.to_string()),
        ("Lon", site.place.lon.to_string()),
        ("Alt", "NA".into()),
        ("Source", "COSMO-REA6".into()),
        ("Link", "https://doi.org/10.1002/qj.2486".into()),
        ("Vbl", code.into()),
        ("Stat", "point".into()),
        ("Units", units_of(variable).0.into()),
        ("Meta", meta),
    ];
    let lines = fields.iter().map(|(name, value)| format!("{name}\t{value}")).join("\n");
    lines + "\nYear\tMonth\tDay\tHour\tMinute\tPeriod\tValue\tMeta\n"
}

pub(super) fn write(
    table: &Table<'_>,
    save: impl Fn(&str, &str) -> Result<()> + Sync,
) -> Result<()> {
    if table.sites.iter().any(|placed| placed.site.elevation.is_some()) {
        table
            .series
            .reporter
            .note("the values are for the cells' heights, which are not known, so Alt is NA");
    }
    let series = table.series;
    let stamps = series
        .hours
        .iter()
        .map(|hour| hour.time().format("%Y\t%-m\t%-d\t%-H\t0\t0").to_string())
        .collect_vec();
    let dates =
        <[_; 2]>::from(series.span()).map(|hour| hour.time().format("%Y%m%d")).iter().join("-");
    let source = header_text(&series.sources().join(" and "));
    let write_group = |group: &Group<'_>| {
        for (site, columns) in group.by_site() {
            for (variable, values) in series.variables.iter().zip(columns) {
                let code =
                    variable.sef_code.map_or_else(|| variable.name.to_lowercase(), String::from);
                let (mut text, factor) =
                    (header(site, variable, &code, &source), units_of(variable).1);
                for (stamp, &value) in stamps.iter().zip(values) {
                    match (f64::from(value) * factor) as f32 {
                        value if value.is_nan() => writeln!(text, "{stamp}\tNA\t")?,
                        value => writeln!(text, "{stamp}\t{value}\t")?,
                    }
                }
                save(&format!("COSMO-REA6_{}_{dates}_{code}.tsv", site.file_stem()), &text)?;
            }
        }
        Ok(())
    };
    table.for_each_group(write_group, Ok)
}
