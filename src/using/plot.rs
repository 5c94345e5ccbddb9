//! Pictures and the report. They need no system font and no outside program.

mod canvas;
mod chart;
mod gif;
mod map;
mod report;
mod scale;

use anyhow::{Result, ensure};
pub(crate) use gif::animation;
use map::Map;
pub(crate) use report::report;
use scale::Scale;

use crate::{
    calendar::Hour,
    catalog::Variable,
    disk::{Kind, is_marked},
    using::{mean::Mean, series::Series},
};

/// Is in every picture, so that the guard can tell it from a user's.
const MARK: &str = "Drawn by rea6";

pub(crate) const PNG: Kind = Kind::file("a picture", |path| is_marked(path, b"\x89PNG", MARK));
pub(crate) const GIF: Kind = Kind::file("an animation", |path| is_marked(path, b"GIF", MARK));
pub(crate) const REPORT: Kind =
    Kind::file("a report", |path| is_marked(path, b"<!DOCTYPE html>", "<th>Report</th><td>rea6 "));

fn heading(variable: &Variable) -> String {
    format!("{}: {}", variable.name, variable.long_name)
}

fn stamp(hour: Hour) -> String {
    hour.time().format("%Y-%m-%d %H:%M").to_string()
}

fn period((first, last): (Hour, Hour)) -> String {
    if first == last {
        format!("{} UTC", stamp(first))
    } else {
        format!("{} to {} UTC", stamp(first), stamp(last))
    }
}

/// A PNG of the series' first variable: its one hour, or its mean over all of them.
pub(crate) fn picture(series: &Series, title: Option<&str>) -> Result<Vec<u8>> {
    let variable = series.variables[0];
    let mut means = vec![Mean::default(); series.window.cells()];
    series.for_each_distinct_slab(variable, |_, slab| {
        Mean::add_slab(&mut means, variable, &slab);
        Ok(())
    })?;
    let values: Vec<f32> = means.iter().map(|mean| mean.value(variable)).collect();
    let when = period(series.span());
    ensure!(
        values.iter().any(|value| !value.is_nan()),
        "{variable} has no values at {when}; choose another time"
    );
    let subtitle = if variable.is_constant() {
        String::new()
    } else if series.hours.len() == 1 {
        when
    } else {
        format!("Mean, {when}")
    };
    let scale = Scale::of(variable, &values, variable.shown_units);
    let map = Map::new(series.dataset, series.grid.cut(&series.window));
    map.draw(&values, &scale, title.unwrap_or(&heading(variable)), &subtitle, &[])?.png()
}
