//! Fields from a stream of GRIB 1 messages, which may come in any order.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::BufRead,
};

use anyhow::Result;

use super::{
    Input,
    field::Field,
    fields::{Feed, Fields},
    identity::{self, Expected, identify},
    spill::Spill,
};
use crate::{
    calendar::Hour,
    disk,
    grid::{Grid, Window},
    making::grib::{self, Header, HeaderReader, Message},
    store::InputRecord,
    timings::{Runs, timed},
};

/// Every hour may come this often, on average, before the file counts as endless.
const MAX_COPIES: usize = 4;

/// A message that is known to be the right attribute, level and month.
struct Checked {
    message: Message,
    hour: Hour,
    grid: Grid,
    header: Header,
}

/// A file's messages, from its start.
struct Stream {
    input: Input,
    expected: Expected,
    share: usize,
    bytes: Box<dyn BufRead + Send>,
    headers: HeaderReader,
    messages_read: usize,
}

impl Stream {
    fn rewind(&mut self) -> Result<()> {
        self.bytes = self.input.unpacked(self.share)?;
        self.messages_read = 0;
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Checked>> {
        let read = timed("frame GRIB", Runs::PerInput, || grib::read_message(&mut self.bytes));
        let Some(message) = read.map_err(|error| self.input.unreadable(error))? else {
            return Ok(None);
        };
        self.messages_read += 1;
        let most = MAX_COPIES * self.expected.month.hour_count();
        if self.messages_read > most {
            return Err(self
                .input
                .damaged(format_args!("it holds over {most} messages, too many for a month")));
        }
        self.check(message).map(Some)
    }

    fn check(&mut self, message: Message) -> Result<Checked> {
        let header = self.headers.read(&message).map_err(|error| self.input.unreadable(error))?;
        let (hour, grid) = identify(&message, &header, &self.expected)
            .map_err(|faults| self.input.unfit(faults, "replace it with the archive's own file"))?;
        Ok(Checked { message, hour, grid, header })
    }

    /// Whether a message for a period states none and has nothing in it. Some months have one such
    /// beside each real message.
    fn is_empty(&self, checked: &Checked) -> bool {
        self.expected.attribute.timing.covers_a_period()
            && checked.message.time_range().p2 == 0
            && checked.message.is_blank()
    }

    fn field(&self, checked: Checked, window: &Window) -> Result<Field> {
        let Checked { message, grid, header, .. } = checked;
        let field = timed("frame GRIB", Runs::PerInput, || {
            grib::Field::new(message, &grid, header.scan, window)
        });
        field.map(Field::Packed).map_err(|error| self.input.unreadable(error))
    }
}

pub(super) struct Grib1Fields {
    stream: Stream,
    first_grid: Grid,
    /// The first message, until it is asked for.
    peeked: Option<Checked>,
    early: Spill,
    /// Empty messages. They stand for dry hours only in a file that never states a period.
    empty: Spill,
    states_periods: bool,
    seen: BTreeSet<Hour>,
    repeated: BTreeSet<Hour>,
    header_shift_cells: [f64; 2],
}

impl Grib1Fields {
    pub(super) fn open(mut input: Input, expected: Expected, share: usize) -> Result<Self> {
        let bytes = input.unpacked(share)?;
        let headers = HeaderReader::default();
        let mut stream = Stream { input, expected, share, bytes, headers, messages_read: 0 };
        let first =
            stream.next()?.ok_or_else(|| stream.input.damaged("it holds no GRIB message"))?;
        Ok(Self {
            stream,
            first_grid: first.grid,
            peeked: Some(first),
            early: Spill::default(),
            empty: Spill::default(),
            states_periods: false,
            seen: BTreeSet::new(),
            repeated: BTreeSet::new(),
            header_shift_cells: [0.0; 2],
        })
    }

    /// The first message's header, for a report.
    pub(super) fn header(&self) -> String {
        self.peeked
            .as_ref()
            .map(|first| identity::describe(&first.message, &first.header))
            .unwrap_or_default()
    }

    /// Reads on until `wanted` turns up, or to the end of the file.
    fn read_until(&mut self, wanted: Option<Hour>, feed: &Feed<'_>) -> Result<Option<Checked>> {
        while let Some(checked) =
            self.peeked.take().map_or_else(|| self.stream.next(), |first| Ok(Some(first)))?
        {
            let shift = self.stream.input.shift_from(&checked.grid, &feed.source_grid)?;
            if shift != [0.0; 2] {
                self.header_shift_cells = shift;
            }
            self.states_periods |= checked.message.time_range().p2 > 0;
            if self.stream.is_empty(&checked) {
                self.empty.put(checked.hour, checked.message.bytes(), feed.output)?;
            } else if !self.seen.insert(checked.hour) {
                self.repeated.insert(checked.hour);
            } else if Some(checked.hour) == wanted {
                return Ok(Some(checked));
            } else {
                self.early.put(checked.hour, checked.message.bytes(), feed.output)?;
            }
        }
        Ok(None)
    }

    /// Reads the file again, which spares every ordinary file the cost of remembering its values.
    fn compare_repeats(&mut self) -> Result<()> {
        self.stream.rewind()?;
        let mut digests = BTreeMap::new();
        while let Some(checked) = self.stream.next()? {
            let hour = checked.hour;
            if !self.repeated.contains(&hour) || self.stream.is_empty(&checked) {
                continue;
            }
            let whole = checked.grid.whole();
            let mut values = vec![0.0; whole.cells()];
            self.stream.field(checked, &whole)?.unpack(&whole, &mut values);
            let digest = disk::tag(bytemuck::cast_slice(&values));
            if *digests.entry(hour).or_insert(digest.clone()) != digest {
                return Err(self.input().holds_twice(hour));
            }
        }
        Ok(())
    }
}

impl Fields for Grib1Fields {
    fn input(&self) -> &Input {
        &self.stream.input
    }

    fn grid(&self) -> Grid {
        self.first_grid
    }

    fn field(&mut self, hour: Hour, feed: &Feed<'_>) -> Result<Option<Field>> {
        let mut waiting = self.early.take(hour)?;
        if waiting.is_none() {
            if let Some(checked) = self.read_until(Some(hour), feed)? {
                return self.stream.field(checked, feed.window).map(Some);
            }
            if !self.states_periods {
                waiting = self.empty.take(hour)?;
            }
        }
        let checked = waiting.map(|bytes| self.stream.check(Message::new(bytes)?)).transpose()?;
        checked.map(|checked| self.stream.field(checked, feed.window)).transpose()
    }

    fn holds(&self, hour: Hour) -> bool {
        self.seen.contains(&hour) || (!self.states_periods && self.empty.holds(hour))
    }

    fn finish(&mut self, feed: &Feed<'_>) -> Result<InputRecord> {
        // The last checksum, and any repeats, come after the last hour.
        self.read_until(None, feed)?;
        if !self.repeated.is_empty() {
            self.compare_repeats()?;
        }
        Ok(InputRecord {
            repeated_hours: self.repeated.len(),
            empty_messages: self.empty.len(),
            header_shift_cells: self.header_shift_cells,
            ..self.input().new_record()
        })
    }
}
