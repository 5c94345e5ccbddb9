//! Fields from a file of GRIB 1.

use anyhow::Result;

use super::{
    Input,
    field::Field,
    fields::{Feed, Fields},
    identity::{self, Expected, identify},
    messages::Messages,
    spill::Spill,
};
use crate::{
    calendar::Hour,
    grid::{Grid, Window},
    making::grib::{self, Framed, Header, HeaderReader, Message},
    store::InputRecord,
    timings::{Runs, timed},
};

/// What a message of the right attribute, level and month is for.
struct Checked {
    hour: Hour,
    grid: Grid,
    header: Header,
    /// Whether it is for a period, but states none and has nothing in it. Some months have one such
    /// beside each real message.
    is_empty: bool,
}

struct Checker {
    expected: Expected,
    headers: HeaderReader,
}

impl Checker {
    fn check(&self, input: &Input, message: &Message) -> Result<Checked> {
        let header = self.headers.read(message).map_err(|error| input.unreadable(error))?;
        let (hour, grid) = identify(message, &header, &self.expected)
            .map_err(|faults| input.is_another_file(faults))?;
        let is_empty = self.expected.attribute.timing.covers_a_period()
            && message.time_range().p2 == 0
            && message.is_blank();
        Ok(Checked { hour, grid, header, is_empty })
    }

    /// A window of a message, or else all of it.
    fn field(&self, input: &Input, message: Message, window: Option<&Window>) -> Result<Field> {
        let Checked { grid, header, .. } = self.check(input, &message)?;
        let field = timed("frame GRIB", Runs::PerInput, || {
            grib::Field::new(message, &grid, header.scan, window.unwrap_or(&grid.whole()))
        });
        field.map(Field::Packed).map_err(|error| input.unreadable(error))
    }

    fn all_values(&self, input: &Input, message: Message) -> Result<Vec<f64>> {
        let whole = self.check(input, &message)?.grid.whole();
        let mut values = vec![0.0; whole.cells()];
        self.field(input, message, None)?.unpack(&whole, &mut values);
        Ok(values)
    }
}

pub(super) struct Grib1Fields {
    messages: Messages<Message>,
    checker: Checker,
    first_grid: Grid,
    /// The first message's header, for a report.
    pub(super) header: String,
    /// Empty messages. They stand for dry hours only in a file that never states a period.
    empty: Spill,
    states_periods: bool,
    header_shift_cells: [f64; 2],
}

impl Grib1Fields {
    pub(super) fn open(input: Input, expected: Expected, share: usize) -> Result<Self> {
        let messages = Messages::open(input, expected.month, share)?;
        let checker = Checker { expected, headers: HeaderReader::default() };
        let first = checker.check(&messages.input, messages.first()?)?;
        Ok(Self {
            header: identity::describe(messages.first()?, &first.header),
            first_grid: first.grid,
            messages,
            checker,
            empty: Spill::default(),
            states_periods: false,
            header_shift_cells: [0.0; 2],
        })
    }

    fn find(&mut self, wanted: Option<Hour>, feed: &Feed<'_>) -> Result<Option<Message>> {
        self.messages.find(wanted, feed.output, |input, message| {
            let checked = self.checker.check(input, message)?;
            let shift = input.shift_from(&checked.grid, &feed.source_grid)?;
            if shift != [0.0; 2] {
                self.header_shift_cells = shift;
            }
            self.states_periods |= message.time_range().p2 > 0;
            if checked.is_empty {
                self.empty.put(checked.hour, message.bytes(), feed.output)?;
            }
            Ok((!checked.is_empty).then_some(checked.hour))
        })
    }
}

impl Fields for Grib1Fields {
    fn input(&self) -> &Input {
        &self.messages.input
    }

    fn grid(&self) -> Grid {
        self.first_grid
    }

    fn field(&mut self, hour: Hour, feed: &Feed<'_>) -> Result<Option<Field>> {
        let mut found = self.find(Some(hour), feed)?;
        if found.is_none() && !self.states_periods {
            found = self.empty.take(hour)?.map(Message::new).transpose()?;
        }
        found
            .map(|message| self.checker.field(self.input(), message, Some(feed.window)))
            .transpose()
    }

    fn missing_after(&mut self, hour: Hour, feed: &Feed<'_>) -> Result<Vec<Hour>> {
        let is_held =
            |hour| self.messages.has_seen(hour) || (!self.states_periods && self.empty.holds(hour));
        Ok(feed.month.hours().filter(|&later| later > hour && !is_held(later)).collect())
    }

    fn finish(&mut self, feed: &Feed<'_>) -> Result<InputRecord> {
        // The last checksum, and any repeats, come after the last hour.
        self.find(None, feed)?;
        let checker = &self.checker;
        let repeated_hours = self.messages.compare_repeats(
            |input, message| {
                let checked = checker.check(input, message)?;
                Ok((!checked.is_empty).then_some(checked.hour))
            },
            |input, message| checker.all_values(input, message),
        )?;
        Ok(InputRecord {
            repeated_hours,
            empty_messages: self.empty.len(),
            header_shift_cells: self.header_shift_cells,
            ..self.input().new_record()
        })
    }
}
