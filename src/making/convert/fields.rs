//! Where a conversion takes its fields from, whatever the format.

use std::sync::mpsc::SyncSender;

use anyhow::Result;

use super::{Input, field::Field, grib1::Grib1Fields, identity::Expected, netcdf::NetCdfFields};
use crate::{
    calendar::{Hour, Month, hour_runs},
    catalog::Encoding,
    dataset::Dataset,
    disk::Output,
    grid::{Grid, Window},
    store::InputRecord,
};

/// One attribute's fields for one month.
pub(super) trait Fields: Send {
    fn input(&self) -> &Input;

    /// The grid as the file states it.
    fn grid(&self) -> Grid;

    /// The window of an hour's field, or `None` if the file lacks it. Hours are asked for in order.
    fn field(&mut self, hour: Hour, feed: &Feed<'_>) -> Result<Option<Field>>;

    /// Whether the file has this hour. It is asked only once some hour has proved to be missing.
    fn holds(&self, hour: Hour) -> bool;

    /// Checks what is left of the file, and says what was odd about it.
    fn finish(&mut self, feed: &Feed<'_>) -> Result<InputRecord>;
}

/// Reads enough of a file to know its grid. It may keep `share` jobs on the pool.
pub(super) fn open(
    input: Input,
    dataset: &'static Dataset,
    month: Month,
    share: usize,
    beside: &Output,
) -> Result<Box<dyn Fields>> {
    let attribute = input.attribute;
    Ok(match attribute.encoding {
        Encoding::Grib1(codes) => Box::new(Grib1Fields::open(
            input,
            Expected { dataset, attribute, codes, month },
            share,
        )?),
        Encoding::NetCdf(names) => {
            Box::new(NetCdfFields::open(input, names, dataset, month, beside)?)
        }
    })
}

/// What the readers of all inputs have in common.
pub(super) struct Feed<'a> {
    pub(super) month: Month,
    pub(super) source_grid: Grid,
    pub(super) window: &'a Window,
    pub(super) allow_gaps: bool,
    /// Temporary files go beside it, since a compute node's /tmp is often its memory.
    pub(super) output: &'a Output,
}

impl Feed<'_> {
    /// Sends every hour in order. Stops early, without an error, if nobody listens.
    pub(super) fn run(
        &self,
        fields: &mut dyn Fields,
        sender: &SyncSender<Field>,
    ) -> Result<InputRecord> {
        let mut missing = Vec::new();
        for hour in self.month.hours() {
            let field = fields.field(hour, self)?;
            if field.is_none() {
                missing.push(hour);
                if !self.allow_gaps {
                    missing.extend(
                        self.month.hours().filter(|&later| later > hour && !fields.holds(later)),
                    );
                    return Err(fields.input().has_gaps(&hour_runs(missing)));
                }
            }
            if sender.send(field.unwrap_or(Field::Missing)).is_err() {
                return Ok(InputRecord::default());
            }
        }
        Ok(InputRecord { missing_hours: hour_runs(missing), ..fields.finish(self)? })
    }
}
