//! The Station Exchange Format 1.0.0: one file for each site and variable.

use std::fmt::Write;

use anyhow::{Result, ensure};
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
    let Placed { site, y, x, centre, cell_height, .. } = placed;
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
        ("Alt", cell_height.map_or("NA".into(), |metres| format!("{:.0}", metres.round() + 0.0))),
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
    sites: &[Placed],
    save: impl Fn(&str, &str) -> Result<()> + Sync,
) -> Result<()> {
    let series = table.series;
    if let Some(placed) = sites.iter().find(|placed| placed.site.elevation.is_some()) {
        let alt = if placed.cell_height.is_some() {
            "Alt gives those"
        } else {
            "without HSURF, Alt is NA"
        };
        series
            .reporter
            .note(format_args!("the values are for the cells' heights, not the sites'; {alt}"));
    }
    let (constants, hourly): (Vec<&Variable>, Vec<_>) =
        series.variables.iter().partition(|variable| variable.is_constant());
    ensure!(!hourly.is_empty(), "SEF holds series, and {} never changes; write CSV", constants[0]);
    if !constants.is_empty() {
        series
            .reporter
            .note(format_args!("constants get no SEF file: {}", constants.iter().join(", ")));
    }
    let stamps = series
        .hours
        .iter()
        .map(|hour| hour.time().format("%Y\t%-m\t%-d\t%-H\t0").to_string())
        .collect_vec();
    let dates =
        <[_; 2]>::from(series.span()).map(|hour| hour.time().format("%Y%m%d")).iter().join("-");
    let source = header_text(&series.sources().join(" and "));
    let write_group = |group: &Group| {
        for (site, columns) in sites[group.places.clone()].iter().zip(group.series()) {
            for (variable, values) in
                series.variables.iter().zip(columns).filter(|(variable, _)| !variable.is_constant())
            {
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
