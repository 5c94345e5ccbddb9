//! One self-contained page about a file, made in the same pass as its verification.

use std::fmt::Write;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use html_escape::encode_safe as escape;
use indicatif::{DecimalBytes, HumanCount};
use itertools::Itertools;
use rayon::prelude::*;

use super::{Map, Scale, canvas::Canvas, chart::Hourly, heading, period};
use crate::{
    calendar::{Hour, describe_months},
    catalog::{Kind, Timing, Variable},
    disk,
    progress::Reporter,
    store::{Contents, Totals},
    using::{
        mean::Mean,
        verify::{Outcome, Verdict, verify},
    },
};

const SUSPECTS_SHOWN: usize = 20;

/// One variable's mean by cell and by hour.
#[derive(Clone)]
struct Means {
    by_cell: Vec<Mean>,
    by_hour: Vec<f32>,
}

fn domain_mean(variable: &Variable, map: &[f32]) -> f32 {
    if variable.kind == Kind::Bearing {
        return Mean::of(variable, map);
    }
    let totals = Totals::of(map);
    (totals.sum / totals.count as f64) as f32
}

fn image(canvas: &Canvas, description: &str) -> Result<String> {
    Ok(format!(
        r#"<img alt="{}" src="data:image/png;base64,{}">"#,
        escape(description),
        BASE64_STANDARD.encode(canvas.png()?)
    ))
}

fn span_of(file: &Contents) -> (Hour, Hour) {
    file.hours.iter().copied().minmax().into_option().unwrap_or((Hour(0), Hour(0)))
}

/// The hours by which a mean becomes a sum, and what that is then called.
fn energy_basis(file: &Contents) -> (f32, &'static str) {
    let by_year = file.record.months.iter().counts_by(|entry| entry.month.year());
    if file.hours == file.record.hours() && by_year.values().all(|&months| months == 12) {
        (file.hours.len() as f32 / by_year.len() as f32, "Annual sum")
    } else {
        (file.hours.len() as f32, "Sum")
    }
}

fn section(
    file: &Contents,
    map: &Map,
    verdict: &Verdict,
    variable: &Variable,
    means: &Means,
) -> Result<String> {
    let units = variable.shown_units;
    // A sum over a gap would be a guess.
    let is_whole = means.by_hour.iter().all(|mean| !mean.is_nan());
    let (hours, sum_name) = energy_basis(file);
    let (factor, name, map_units) = match variable.timing {
        Timing::Sum if is_whole => (hours, sum_name, units),
        _ if is_whole && variable.is_radiation() => (hours / 1000.0, sum_name, "kWh/m²"),
        _ => (1.0, "Mean", units),
    };
    let values = means.by_cell.iter().map(|mean| mean.value(variable) * factor).collect_vec();
    let suspects =
        verdict.suspects.iter().filter(|suspect| suspect.variable == variable).collect_vec();
    let marks = suspects.iter().map(|suspect| (suspect.y, suspect.x)).unique().collect_vec();
    let subtitle = format!(
        "{name}, {}{}",
        period(span_of(file)),
        if marks.is_empty() { "" } else { "; rings mark suspects" }
    );
    let subtitle = if variable.is_constant() { "Constant".into() } else { subtitle };
    let picture = map.draw(
        &values,
        &Scale::of(variable, &values, map_units),
        &heading(variable),
        &subtitle,
        &marks,
    )?;
    let hourly = Hourly::new(variable, &file.hours, &means.by_hour);

    let mut html = format!("<h2>{}</h2>\n<div class=\"figures\">", escape(&heading(variable)));
    html += &image(&picture, &format!("Map of {variable}. {subtitle}, in {map_units}."))?;
    if variable.is_constant() {
        return Ok(html + "</div>\n");
    }
    let line = image(&hourly.line(units)?, &format!("The domain mean of {variable} over time"))?;
    let heat_map =
        image(&hourly.heat_map(units)?, &format!("The domain mean of {variable} by day and hour"))?;
    writeln!(html, "<div>{line}{heat_map}</div></div>")?;
    if !suspects.is_empty() {
        let items = suspects
            .iter()
            .take(SUSPECTS_SHOWN)
            .map(|suspect| format!("<li>{}</li>", escape(&suspect.to_string())))
            .join("\n");
        writeln!(html, "<p>The largest suspects:</p>\n<ul>{items}</ul>")?;
    }
    Ok(html)
}

fn verdict_table(file: &Contents, verdict: &Verdict) -> Result<String> {
    let (class, word) = if verdict.passed { ("pass", "passes") } else { ("fail", "FAILS") };
    let mut html = format!(
        "<p class=\"banner {class}\">This file {word} verification. {} of {} values are suspect.</p>\n\
         <h2>Verdicts</h2>\n<p>Each cell stands for the checks of structure, totals and physics.</p>\n\
         <div class=\"scroll\"><table>\n<tr><th>Month</th><th>{}</th></tr>\n",
        HumanCount(verdict.suspect_count as u64),
        HumanCount(verdict.value_count),
        file.variables.iter().join("</th><th>")
    );
    for (month, entries) in
        &verdict.verdicts.iter().sorted_by_key(|entry| entry.month).chunk_by(|entry| entry.month)
    {
        write!(html, "<tr><th>{month}</th>")?;
        let entries = entries.collect_vec();
        for variable in &file.variables {
            let Some(entry) = entries.iter().find(|entry| entry.variable == *variable) else {
                html += "<td></td>";
                continue;
            };
            let unusual = entry
                .checks()
                .into_iter()
                .filter(|(_, check)| check.outcome != Outcome::Pass)
                .collect_vec();
            let class = if unusual.iter().any(|(_, check)| check.outcome == Outcome::Fail) {
                "fail"
            } else {
                "pass"
            };
            let words = unusual
                .iter()
                .map(|(name, check)| format!("{name}: {}", check.outcome.word()))
                .join("<br>");
            let suspects = entry
                .suspects
                .filter(|&count| count > 0)
                .map(|count| format!(", {count} suspect"))
                .unwrap_or_default();
            write!(
                html,
                "<td class=\"{class}\">{}{suspects}</td>",
                if words.is_empty() { "pass" } else { &words }
            )?;
        }
        html += "</tr>\n";
    }
    let notes = verdict.notes().map(|(_, line)| format!("<li>{}</li>", escape(&line))).join("\n");
    Ok(format!("{html}</table></div>\n<ul>{notes}</ul>\n"))
}

fn provenance(file: &Contents) -> String {
    let record = &file.record;
    let inputs = record.months.iter().flat_map(|entry| entry.inputs.values()).collect_vec();
    let made = record
        .months
        .iter()
        .map(|entry| entry.made.format("%Y-%m-%d").to_string())
        .sorted()
        .dedup()
        .join(", ");
    let rows = [
        ("Settings", record.settings.to_string()),
        ("Months", describe_months(record.months.iter().map(|entry| entry.month))),
        ("Grid", file.grid.to_string()),
        (
            "Inputs",
            format!(
                "{} files, {}",
                inputs.len(),
                DecimalBytes(inputs.iter().map(|input| input.bytes).sum())
            ),
        ),
        (
            "Rounding",
            format!(
                "{} negative values set to 0",
                inputs.iter().map(|input| input.negative_values_set_to_zero).sum::<u64>()
            ),
        ),
        ("Converted", made),
        ("Report", format!("rea6 {}", env!("CARGO_PKG_VERSION"))),
    ];
    let rows = rows
        .iter()
        .map(|(name, value)| format!("<tr><th>{name}</th><td>{}</td></tr>", escape(value)))
        .join("\n");
    format!(
        "<h2>Provenance</h2>\n<table>{rows}</table>\n<h2>How to cite</h2>\n<blockquote><p>{}</p><p>{}</p></blockquote>\n",
        record.settings.dataset.attribution(),
        record.settings.dataset.credit.citation
    )
}

/// The page, and the verdict that it shows.
pub(crate) fn report(file: &Contents, reporter: &Reporter) -> Result<(String, Verdict)> {
    let blank = Means {
        by_cell: vec![Mean::default(); file.grid.cells()],
        by_hour: vec![f32::NAN; file.hours.len()],
    };
    let mut means = vec![blank; file.variables.len()];
    let verdict = verify(
        file,
        Some(&mut |index, first_step, slab| {
            let variable = file.variables[index];
            let Means { by_cell, by_hour } = &mut means[index];
            Mean::add_slab(by_cell, variable, slab);
            let maps = slab.as_slice().unwrap_or_default().par_chunks(file.grid.cells());
            by_hour[first_step..]
                .par_iter_mut()
                .zip(maps)
                .for_each(|(mean, map)| *mean = domain_mean(variable, map));
        }),
        reporter,
    )?;

    let dataset = file.record.settings.dataset;
    let map = Map::new(dataset, file.grid);
    let sections = file
        .variables
        .par_iter()
        .zip(&means)
        .map(|(variable, means)| section(file, &map, &verdict, variable, means));
    let sections = sections.collect::<Result<String>>()?;
    let name = disk::name_of(&file.path);
    let page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>{name}</title>\n<style>\n{style}</style>\n</head>\n<body>\n\
         <h1>{name}</h1>\n<p>{dataset}, {period}</p>\n{table}{sections}{provenance}</body>\n</html>\n",
        name = escape(&name),
        style = include_str!("report.css"),
        period = period(span_of(file)),
        table = verdict_table(file, &verdict)?,
        provenance = provenance(file),
    );
    Ok((page, verdict))
}
