//! The Station Exchange Format 1.0.0: one file for each site and variable.

use std::fmt::Write;

use anyhow::Result;
use itertools::Itertools;

use super::{Placed, Table, header_text, table::Group};
use crate::{
    catalog::Variable,
    dataset::Dataset,
    disk::{Kind, is_marked},
};

pub(super) const KIND: Kind =
    Kind::file("an SEF file", |path| is_marked(path, b"SEF\t", "with rea6."));

fn header(
    placed: &Placed,
    dataset: &Dataset,
    variable: &Variable,
    code: &str,
    source: &str,
) -> String {
    let Placed { site, y, x, centre } = placed;
    let meta = format!(
        "Data type=reanalysis|Observed=no|Variable={}|Cell=y {y} x {x}|Cell centre={:.4} {:.4}|Archive={source}|Attribution={}{}",
        header_text(variable.long_name),
        centre.lat,
        centre.lon,
        dataset.attribution(),
        variable.sef_meta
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
        ("Source", dataset.name.into()),
        ("Link", dataset.credit.link.into()),
        ("Vbl", code.into()),
        ("Stat", variable.timing.method().into()),
        ("Units", variable.sef_units.0.into()),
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
        .map(|hour| hour.time().format("%Y\t%-m\t%-d\t%-H\t0").to_string())
        .collect_vec();
    let dates =
        <[_; 2]>::from(series.span()).map(|hour| hour.time().format("%Y%m%d")).iter().join("-");
    let source = header_text(&series.sources().join(" and "));
    let write_group = |group: &Group<'_>| {
        for (site, columns) in group.by_site() {
            for (variable, values) in series.variables.iter().zip(columns) {
                let code =
                    variable.sef_code.map_or_else(|| variable.name.to_lowercase(), String::from);
                let mut text = header(site, series.dataset, variable, &code, &source);
                let (_, factor) = variable.sef_units;
                let period_hours = u8::from(variable.timing.covers_a_period());
                for (stamp, &value) in stamps.iter().zip(values) {
                    match (f64::from(value) * factor) as f32 {
                        value if value.is_nan() => writeln!(text, "{stamp}\t{period_hours}\tNA\t")?,
                        value => writeln!(text, "{stamp}\t{period_hours}\t{value}\t")?,
                    }
                }
                save(
                    &format!("{}_{}_{dates}_{code}.tsv", series.dataset, site.file_stem()),
                    &text,
                )?;
            }
        }
        Ok(())
    };
    table.for_each_group(write_group, Ok)
}
