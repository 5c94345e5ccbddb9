//! One month of an archive's files to one NetCDF file.
// Each input has a thread that hands its decoding to the pool and sends its fields in order. The
// calling thread gathers their hours into layers, hands tiles to the pool, and writes chunks.

mod fields;
mod grib1;
mod identity;
mod input;
mod spill;
#[cfg(test)]
mod tests;
mod tile;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, mpsc},
    thread,
};

use anyhow::{Context, Result, anyhow};
use fields::{Feed, Fields};
pub use input::Input;
pub(crate) use input::{BadInput, Defect};
use itertools::Itertools;
use tile::{EncodedTile, Encoder, Layer};

use crate::{
    calendar::{Hour, Month, describe_runs},
    catalog::Attribute,
    disk::{Draft, Output},
    grid::{Grid, Window},
    making::grib::Field,
    pool::{self, Ordered},
    progress::Reporter,
    store::{InputRecord, Layout, MonthRecord, NETCDF, Record, Settings, Totals, Writer},
};

/// How many hours an input may be ahead of the slowest.
const HOURS_AHEAD: usize = 2;

/// For each variable, the totals of each hour.
type HourlyTotals = Vec<Vec<Totals>>;

/// Converts one month. `inputs` has a file for each attribute that the variables need.
///
/// `target` appears only when it is whole, and replaces nothing but one of rea6's own files. With
/// `allow_gaps`, missing hours become NaN. Call it from a thread outside rayon's pool.
///
/// The [crate's front page](crate) has an example.
pub fn convert(
    settings: &Settings,
    month: Month,
    inputs: Vec<Input>,
    allow_gaps: bool,
    target: &Path,
    reporter: &Reporter,
) -> Result<()> {
    convert_to_draft(
        settings,
        month,
        inputs,
        allow_gaps,
        &Output::new(target, &NETCDF, &[])?,
        reporter,
    )?
    .commit()
}

/// Leaves it to the caller to give the file its final name.
pub(crate) fn convert_to_draft(
    settings: &Settings,
    month: Month,
    inputs: Vec<Input>,
    allow_gaps: bool,
    output: &Output,
    reporter: &Reporter,
) -> Result<Draft> {
    pool::check_outside()?;
    let recipes = settings.recipes()?;
    let needed = settings.attributes();
    let mut inputs: BTreeMap<_, _> =
        inputs.into_iter().map(|input| (input.attribute.name, input)).collect();
    let threads = rayon::current_num_threads();
    let share = (3 * threads / needed.len().max(1)).clamp(3, threads + 2);
    let open = |attribute: &Attribute| {
        let input =
            inputs.remove(attribute.name).with_context(|| format!("no input holds {attribute}"))?;
        fields::open(input, settings.dataset, month, share)
    };
    let streams: Vec<_> = needed.iter().map(open).try_collect()?;

    let (source_grid, window) = choose_grid(&streams, settings, reporter)?;
    let grid = source_grid.cut(&window);
    let formulas =
        recipes.iter().map(|recipe| (recipe.variable.name.into(), recipe.version)).collect();
    let encoder = Arc::new(Encoder {
        settings: settings.clone(),
        recipes,
        attributes: needed,
        grid,
        layout: Layout::of(&grid),
    });
    // Half of the usual size, so that a file that fits is not refused.
    let least_bytes = settings.variables.len() * grid.cells() * month.hour_count();
    let least_bytes = if settings.keep_bits.is_some() { least_bytes / 16 } else { least_bytes };

    let hours = month.hours().collect_vec();
    let (draft, record) =
        Writer::draft(output, settings, &grid, &hours, least_bytes as u64, |writer| {
            let feed = Feed { month, source_grid, window: &window, allow_gaps, output };
            let (inputs, totals) =
                run_pipeline(streams, &feed, &encoder, &hours, writer, reporter)?;
            let names = settings.variables.iter().map(|variable| variable.name.to_owned());
            let checksums =
                names.zip(totals.iter().map(|totals| Totals::checksum(totals).0)).collect();
            let months =
                vec![MonthRecord { month, made: chrono::Utc::now(), inputs, formulas, checksums }];
            Ok((
                Record { settings: settings.clone(), grid, window: window.clone(), months },
                totals,
            ))
        })?;
    record
        .months
        .iter()
        .flat_map(|entry| entry.inputs.values())
        .for_each(|input| note_irregularities(input, reporter));
    Ok(draft)
}

/// The grid that all inputs share, and the window of it to keep.
fn choose_grid(
    streams: &[Box<dyn Fields>],
    settings: &Settings,
    reporter: &Reporter,
) -> Result<(Grid, Window)> {
    let grids =
        streams.iter().map(|fields| (fields.input().attribute, fields.grid())).collect_vec();
    let (leader, grid) = identity::common_grid(&grids, &settings.dataset.grid)
        .context("no variables were chosen")?;
    for fields in streams {
        let attribute = fields.input().attribute;
        fields.input().shift_from(&fields.grid(), &grid).with_context(|| {
            format!("{attribute} and {leader} are on different grids, so they cannot be combined")
        })?;
    }
    let Some(area) = &settings.area else { return Ok((grid, grid.whole())) };
    let (window, clipped) = area.window(&grid)?;
    if let Some(clipped) = clipped {
        reporter.note(clipped);
    }
    Ok((grid, window))
}

fn run_pipeline(
    streams: Vec<Box<dyn Fields>>,
    feed: &Feed<'_>,
    encoder: &Arc<Encoder>,
    hours: &[Hour],
    writer: &Writer<'_>,
    reporter: &Reporter,
) -> Result<(BTreeMap<String, InputRecord>, HourlyTotals)> {
    thread::scope(|scope| {
        let start = |mut fields: Box<dyn Fields>| {
            let (sender, receiver) = mpsc::sync_channel(HOURS_AHEAD);
            (receiver, scope.spawn(move || feed.run(&mut *fields, &sender)))
        };
        let (receivers, readers): (Vec<_>, Vec<_>) = streams.into_iter().map(start).unzip();
        let written = write_layers(&receivers, encoder, hours, writer, reporter);
        drop(receivers);

        // An input's own error comes first: it is why its hours stopped.
        let finished = readers
            .into_iter()
            .map(|reader| reader.join().map_err(|_| anyhow!("a reader crashed"))?);
        let mut records: Vec<InputRecord> = finished.try_collect()?;
        let (totals, negatives) = written?;
        for (record, negatives) in records.iter_mut().zip(negatives) {
            record.negative_values_set_to_zero = negatives;
        }
        Ok((encoder.attributes.iter().map(ToString::to_string).zip(records).collect(), totals))
    })
}

/// Returns each variable's hourly totals, and each input's count of negative irradiance.
fn write_layers(
    inputs: &[mpsc::Receiver<Field>],
    encoder: &Arc<Encoder>,
    hours: &[Hour],
    writer: &Writer<'_>,
    reporter: &Reporter,
) -> Result<(HourlyTotals, Vec<u64>)> {
    let meter = reporter.meter(format_args!("converting {}", hours[0].month()), hours.len());
    let tiles = encoder.layout.tiles(&encoder.grid.whole());
    let mut totals = vec![vec![Totals::EMPTY; hours.len()]; encoder.settings.variables.len()];
    let mut negatives = vec![0; inputs.len()];
    let mut write = |tile: EncodedTile| -> Result<()> {
        negatives.iter_mut().zip(tile.negatives).for_each(|(sum, count)| *sum += count);
        for (variable, (stored, hourly)) in tile.chunks.into_iter().enumerate() {
            writer.write_chunk(variable, tile.origin, &stored)?;
            totals[variable][tile.origin[0]..]
                .iter_mut()
                .zip(hourly)
                .for_each(|(sum, part)| sum.add(part));
        }
        Ok(())
    };

    let mut jobs = Ordered::<Result<EncodedTile>>::new();
    for (index, hours) in hours.chunks(encoder.layout.hours).enumerate() {
        let receive_hour = |_| inputs.iter().map(mpsc::Receiver::recv).collect();
        let fields = hours.iter().map(receive_hour).collect::<Result<_, _>>()?;
        let layer = Arc::new(Layer::new(index * encoder.layout.hours, hours, fields));
        for tile in &tiles {
            let encoder = encoder.clone();
            let layer = layer.clone();
            let tile = tile.clone();
            jobs.push(move || encoder.encode(&layer, &tile));
        }
        // The layer before is written while the pool works on this one.
        while jobs.len() > tiles.len() {
            jobs.pop().map_or(Ok(()), |tile| write(tile??))?;
        }
        meter.advance(hours.len());
    }
    while let Some(tile) = jobs.pop() {
        write(tile??)?;
    }
    Ok((totals, negatives))
}

fn note_irregularities(input: &InputRecord, reporter: &Reporter) {
    let note = |text: String| reporter.note(format_args!("{}: {text}", input.file));
    if !input.missing_hours.is_empty() {
        note(format!("missing hours are NaN: {}", describe_runs(&input.missing_hours)));
    }
    if input.repeated_hours > 0 {
        note(format!(
            "{} hours came twice with equal values, and one of each was kept",
            input.repeated_hours
        ));
    }
    if input.negative_values_set_to_zero > 0 {
        note(format!("{} negative values were set to 0", input.negative_values_set_to_zero));
    }
    if input.header_shift_cells != [0.0; 2] {
        note("its header is half a cell off the grid; it was combined cell by cell".into());
    }
}
