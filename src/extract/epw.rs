//! EnergyPlus weather files: one for each site and whole year, in local standard time.

use std::{fmt::Write, ops::RangeInclusive, path::Path};

use anyhow::{Context, Result, ensure};
use chrono::{Datelike, Timelike};
use itertools::Itertools;

use super::{Placed, Table, header_text, table::Group, write_new};
use crate::{
    calendar::{Hour, describe_hours, parse_period},
    catalog,
    disk::{Kind, is_marked},
    grid::dot,
    mean::Mean,
    progress::note,
    series::{Selection, Series},
    store::ATTRIBUTION,
    sun::Sun,
};

pub(super) const KIND: Kind =
    Kind::file("an EPW file", |path| is_marked(path, b"LOCATION,", "with rea6."));

fn calendar_year(year: i32) -> Result<RangeInclusive<Hour>> {
    Ok(parse_period(&year.to_string())?)
}

/// An EPW needs its own variables, whole years, and a little of the years beside them.
pub(crate) fn widen_to_years(selection: &mut Selection) -> Result<()> {
    let needed = catalog::select(&["epw".into()])?;
    let agrees =
        selection.variables.as_ref().is_none_or(|chosen| catalog::in_order(chosen) == needed);
    ensure!(agrees, "an EPW file has a fixed set of variables; leave out --variables");
    selection.variables = Some(needed);
    if selection.from.or(selection.to).is_some() {
        note("an EPW file holds a whole year, so --from and --to only choose the years");
    }
    if let Some(from) = &mut selection.from {
        *from = Hour(calendar_year(from.time().year())?.start().0 - 24);
    }
    if let Some(to) = &mut selection.to {
        *to = Hour(calendar_year(to.month().year())?.end().0 + 24);
    }
    Ok(())
}

/// The years of which the series has all twelve months.
pub(super) fn whole_years(series: &Series) -> Result<Vec<i32>> {
    let mut whole = Vec::new();
    for (count, year) in series.hours.iter().map(|hour| hour.month().year()).dedup_with_count() {
        let (first, last) = calendar_year(year)?.into_inner();
        if count as i32 == last.0 - first.0 + 1 {
            whole.push(year);
        } else if count > 48 {
            note(format_args!(
                "{year} gets no EPW file, since only {count} of its hours are there"
            ));
        }
    }
    let held = describe_hours(series.hours.iter().copied());
    ensure!(
        !whole.is_empty(),
        "an EPW file needs a whole year, and the files hold {held}; give all twelve months"
    );
    Ok(whole)
}

/// One site's series, by variable name.
struct Weather<'a> {
    series: &'a Series,
    site: &'a Placed,
    columns: Vec<&'a [f32]>,
    utc_offset: i32,
}

/// A value with this many decimals, or the data dictionary's code for a missing one.
fn field(line: &mut String, value: f32, decimals: usize, missing: &str) -> std::fmt::Result {
    if value.is_nan() { write!(line, ",{missing}") } else { write!(line, ",{value:.decimals$}") }
}

impl Weather<'_> {
    fn column(&self, name: &str) -> Result<&[f32]> {
        let index = self.series.variables.iter().position(|variable| variable.name == name);
        Ok(self.columns[index.with_context(|| format!("{name} is missing"))?])
    }

    /// The place of an hour in the series, or else that of the same hour on the nearest day.
    fn step(&self, hour: Hour) -> Result<usize> {
        let find = |shift: i32| self.series.hours.binary_search(&Hour(hour.0 + shift)).ok();
        [0, 24, -24].into_iter().find_map(find).with_context(|| format!("{hour} is missing"))
    }

    /// The site's own elevation, or else the one that the mean pressure implies.
    fn elevation(&self) -> Result<(f64, &'static str)> {
        if let Some(metres) = self.site.site.elevation {
            return Ok((metres, "as given"));
        }
        let pressure = f64::from(Mean::of(catalog::Variable::named("PS")?, self.column("PS")?));
        let metres = 44_330.8 * (1.0 - (pressure / 101_325.0).powf(0.190_263));
        Ok((if metres.is_nan() { 0.0 } else { metres.round() }, "from the mean pressure"))
    }

    fn header(&self, year: i32, stamps: &RangeInclusive<Hour>) -> Result<String> {
        let Placed { site, y, x, centre } = self.site;
        let (label, offset, (elevation, origin)) =
            (self.site.header_label(), self.utc_offset, self.elevation()?);
        let new_year = calendar_year(year)?.start().time().date();
        let needed = (stamps.start().0 - 1..=stamps.end().0).map(Hour);
        let filled =
            needed.filter(|hour| self.series.hours.binary_search(hour).is_err()).collect_vec();
        let filled = if filled.is_empty() {
            "No hours were filled.".into()
        } else {
            format!(
                "Filled from the same hour of the nearest day: {}.",
                describe_hours(filled).replace(',', " and")
            )
        };
        Ok([
            format!("LOCATION,{label},-,-,COSMO-REA6,999999,{},{},{offset:.1},{elevation:.1}", site.place.lat, site.place.lon, offset = f64::from(offset)),
            "DESIGN CONDITIONS,0".into(),
            "TYPICAL/EXTREME PERIODS,0".into(),
            "GROUND TEMPERATURES,0".into(),
            format!("HOLIDAYS/DAYLIGHT SAVINGS,{},0,0,0", if new_year.leap_year() { "Yes" } else { "No" }),
            format!("COMMENTS 1,Reanalysis of {year} at cell y {y} x {x} ({:.4} {:.4}) from {}. {}", centre.lat, centre.lon, header_text(&self.series.sources().join(" and ")), ATTRIBUTION.replace(',', "")),
            format!(
                "COMMENTS 2,Local standard time is UTC{offset:+}. Radiation is the mean of the instants at both ends of the hour. \
                 Opaque sky cover is set to total sky cover. Elevation is {origin}. {filled}"
            ),
            format!("DATA PERIODS,1,1,Data,{}, 1/ 1,12/31\n", new_year.format("%A")),
        ]
        .join("\n"))
    }

    fn year(&self, year: i32) -> Result<String> {
        // A row is stamped with the end of its hour.
        let (first, last) = calendar_year(year)?.into_inner();
        let stamps = Hour(first.0 + 1 - self.utc_offset)..=Hour(last.0 + 1 - self.utc_offset);
        let mut text = self.header(year, &stamps)?;
        let names = ["T", "T_DEW", "RH", "PS", "GHI", "DNI", "DHI", "WD_10M", "WS_10M", "CLCT"];
        let columns: Vec<_> = names.into_iter().map(|name| self.column(name)).try_collect()?;
        let cell = self.site.centre.direction();
        let above_atmosphere = |hour| {
            let sun = Sun::at(hour);
            let height = dot(sun.direction, cell).max(0.0);
            [sun.extraterrestrial * height, if height > 0.0 { sun.extraterrestrial } else { 0.0 }]
        };
        let instants = (stamps.start().0 - 1..=stamps.end().0)
            .map(Hour)
            .map(|hour| (hour, above_atmosphere(hour)));
        for ((start, top_before), (end, top)) in instants.tuple_windows() {
            let (before, step) = (self.step(start)?, self.step(end)?);
            let [t, dew, rh, ps, ghi, dni, dhi, direction, speed, cloud] =
                std::array::from_fn(|index| match names[index] {
                    "GHI" | "DNI" | "DHI" => {
                        f32::midpoint(columns[index][before], columns[index][step])
                    }
                    _ => columns[index][step],
                });
            let local = Hour(start.0 + self.utc_offset).time();
            write!(text, "{year},{},{},{},60,?", local.month(), local.day(), local.hour() + 1)?;
            let tenths = (cloud / 10.0).clamp(0.0, 10.0);
            for (value, decimals, missing) in [
                (t, 1, "99.9"),
                (dew.clamp(-70.0, 70.0), 1, "99.9"),
                (rh.clamp(0.0, 110.0), 0, "999"),
                (ps, 0, "999999"),
                (f64::midpoint(top_before[0], top[0]) as f32, 0, "9999"),
                (f64::midpoint(top_before[1], top[1]) as f32, 0, "9999"),
                (f32::NAN, 0, "9999"),
                (ghi, 0, "9999"),
                (dni, 0, "9999"),
                (dhi, 0, "9999"),
                (f32::NAN, 0, "999999,999999,999999,9999"),
                (direction, 0, "999"),
                (speed, 1, "999"),
                (tenths, 0, "99"),
                (tenths, 0, "99"),
            ] {
                field(&mut text, value, decimals, missing)?;
            }
            // Visibility to precipitation, none of which rea6 has.
            text.push_str(",9999,99999,9,999999999,999,0.999,999,99,999,999,99\n");
        }
        Ok(text)
    }
}

pub(super) fn write(
    table: &Table<'_>,
    years: &[i32],
    utc_offset: Option<i32>,
    folder: &Path,
) -> Result<()> {
    let write_group = |group: &Group<'_>| {
        let mut offsets = Vec::new();
        for (site, columns) in group.by_site() {
            let utc_offset = utc_offset.unwrap_or((site.site.place.lon / 15.0).round() as i32);
            let weather = Weather { series: table.series, site, columns, utc_offset };
            for &year in years {
                write_new(
                    &folder.join(format!("{}_{year}.epw", site.file_stem())),
                    &weather.year(year)?,
                )?;
            }
            offsets.push(utc_offset);
        }
        Ok(offsets)
    };
    let mut offsets = std::collections::BTreeSet::new();
    table.for_each_group(write_group, |used| {
        offsets.extend(used);
        Ok(())
    })?;
    if utc_offset.is_none() {
        let offsets = offsets.iter().map(|offset| format!("UTC{offset:+}")).join(" or ");
        note(format_args!(
            "local time is {offsets}, going by the longitude; for the legal time zone, set --utc-offset"
        ));
    }
    Ok(())
}
