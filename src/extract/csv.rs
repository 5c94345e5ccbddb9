//! CSV: `site,time,<variables>`.

use std::{fmt::Write as _, io::Write};

use anyhow::Result;
use itertools::Itertools;

use super::{Placed, Table, table::Group};

pub(super) fn write(table: &Table<'_>, out: &mut impl Write) -> Result<()> {
    let series = table.series;
    writeln!(out, "site,time,{}", series.variables.iter().join(","))?;
    let stamps = series
        .hours
        .iter()
        .map(|hour| hour.time().format("%Y-%m-%dT%H:%M:%SZ").to_string())
        .collect_vec();
    let encode = |group: &Group<'_>| {
        let (mut rows, mut digits) = (csv::Writer::from_writer(Vec::new()), String::new());
        for (site, columns) in group.by_site() {
            let label = site.label();
            for (hour, stamp) in stamps.iter().enumerate() {
                rows.write_field(&label)?;
                rows.write_field(stamp)?;
                for value in columns.iter().map(|column| column[hour]) {
                    digits.clear();
                    if !value.is_nan() {
                        // The shortest digits that give back the same float32.
                        write!(digits, "{value}")?;
                    }
                    rows.write_field(&digits)?;
                }
                rows.write_record(None::<&str>)?;
            }
        }
        Ok(rows.into_inner()?)
    };
    table.for_each_group(encode, |bytes| Ok(out.write_all(&bytes)?))?;
    Ok(out.flush()?)
}

/// Each site's cell, its centre and the distance.
pub(super) fn cells(sites: &[Placed]) -> Result<Vec<u8>> {
    let mut rows = csv::Writer::from_writer(Vec::new());
    rows.write_record(["site", "lat", "lon", "y", "x", "cell_lat", "cell_lon", "distance_km"])?;
    for placed in sites {
        let Placed { site, y, x, centre } = placed;
        let rounded = [
            format!("{:.5}", centre.lat),
            format!("{:.5}", centre.lon),
            format!("{:.3}", placed.distance_km()),
        ];
        rows.serialize((placed.label(), site.place.lat, site.place.lon, y, x, rounded))?;
    }
    Ok(rows.into_inner()?)
}
