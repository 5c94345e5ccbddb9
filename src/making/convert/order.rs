//! Turns one input's messages, in any order, into exactly one field for each hour of the month.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Seek, Write},
    os::unix::fs::FileExt,
    path::Path,
    sync::mpsc::SyncSender,
};

use anyhow::{Context, Result};

use super::Stream;
use crate::{
    calendar::{Hour, hour_runs},
    disk,
    grid::{Grid, Window},
    making::grib::{Field, Message},
    store::InputRecord,
};

/// Messages that came before their turn. They wait on disk, so that memory stays bounded.
struct Spill<'a> {
    beside: &'a Path,
    file: Option<File>,
    places: BTreeMap<Hour, (u64, usize)>,
}

impl Spill<'_> {
    fn put(&mut self, hour: Hour, message: &Message) -> Result<()> {
        let mut write = || {
            // Beside the output, since a compute node's /tmp is often its memory.
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(disk::folder_of(self.beside))?),
            };
            self.places.insert(hour, (file.stream_position()?, message.bytes().len()));
            file.write_all(message.bytes())
        };
        write().with_context(|| disk::cannot_write(self.beside))
    }

    fn take(&mut self, hour: Hour) -> Result<Option<Message>> {
        let (Some((offset, len)), Some(file)) = (self.places.remove(&hour), &self.file) else {
            return Ok(None);
        };
        let mut bytes = vec![0; len];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(Some(Message::new(bytes)?))
    }
}

/// What the readers of all inputs have in common.
pub(super) struct Feed<'a> {
    pub(super) source_grid: Grid,
    pub(super) window: &'a Window,
    pub(super) allow_gaps: bool,
    pub(super) spill_beside: &'a Path,
}

impl Feed<'_> {
    /// Sends every hour in order. Stops early, without an error, if nobody listens.
    pub(super) fn run(
        &self,
        mut stream: Stream,
        fields: &SyncSender<Field>,
    ) -> Result<InputRecord> {
        let mut record = stream.new_record();
        let mut spill = Spill { beside: self.spill_beside, file: None, places: BTreeMap::new() };
        let (mut seen, mut repeated) = (BTreeSet::new(), BTreeSet::new());
        // Reads on until `wanted` turns up, or to the end of the file.
        let mut read_until = |wanted: Option<Hour>, stream: &mut Stream, spill: &mut Spill<'_>| {
            while let Some(checked) = stream.next()? {
                let shift = stream.shift_from(&checked.grid, &self.source_grid)?;
                if shift != [0.0; 2] {
                    record.header_shift_cells = shift;
                }
                if !seen.insert(checked.hour) {
                    repeated.insert(checked.hour);
                } else if Some(checked.hour) == wanted {
                    return Ok(Some(checked));
                } else {
                    spill.put(checked.hour, &checked.message)?;
                }
            }
            record.missing_hours =
                hour_runs(stream.month.hours().filter(|hour| !seen.contains(hour)));
            if record.missing_hours.is_empty() || self.allow_gaps {
                return Ok(None);
            }
            Err(stream.has_gaps(&record.missing_hours))
        };

        for hour in stream.month.hours() {
            let checked = match spill.take(hour)? {
                Some(message) => Some(stream.check(message)?),
                None => read_until(Some(hour), &mut stream, &mut spill)?,
            };
            let field = checked.map(|checked| stream.field(checked, self.window)).transpose()?;
            if fields.send(field.unwrap_or_else(Field::missing)).is_err() {
                return Ok(InputRecord::default());
            }
        }
        // The last checksum, and any repeats, come after the last hour.
        read_until(None, &mut stream, &mut spill)?;
        record.repeated_hours = repeated.len();
        if !repeated.is_empty() {
            compare_repeats(stream.rewound()?, &repeated)?;
        }
        Ok(record)
    }
}

/// Reads the file again, which spares every ordinary file the cost of remembering its values.
fn compare_repeats(mut stream: Stream, repeated: &BTreeSet<Hour>) -> Result<()> {
    let mut digests = BTreeMap::new();
    while let Some(checked) = stream.next()? {
        let (hour, whole) = (checked.hour, checked.grid.whole());
        if !repeated.contains(&hour) {
            continue;
        }
        let mut values = vec![0.0; whole.cells()];
        stream.field(checked, &whole)?.unpack(&whole, &mut values);
        let digest = disk::tag(bytemuck::cast_slice(&values));
        if *digests.entry(hour).or_insert(digest.clone()) != digest {
            let cause = format!("it holds {hour} twice, with different values");
            return Err(
                stream.unfit(cause, "remove the wrong message, for instance with grib_copy")
            );
        }
    }
    Ok(())
}
