//! GRIB: messages, what they hold, and their values. Edition 2 has a module of its own.

mod aec;
mod codes;
pub(crate) mod edition2;
mod field;
mod frame;
mod header;

pub(crate) use codes::{on_abort as on_eccodes_abort, version as eccodes_version};
pub(crate) use field::Field;
pub(crate) use frame::{Framed, Message, read_message};
pub(crate) use header::{Header, HeaderReader, TimeRange};

use crate::grid::MAX_CELLS;

/// What to do when ecCodes fails on a sound header.
pub(crate) const ECCODES_ADVICE: &str =
    "check the ecCodes installation, and ECCODES_DEFINITION_PATH";

/// Why a message could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error("its last GRIB message is cut off")]
    CutOff,
    #[error("a GRIB message is corrupt: {0}")]
    Corrupt(&'static str),
    #[error("it holds GRIB edition {found}, where edition {expected} is expected")]
    Edition { found: u8, expected: u8 },
    #[error("it holds over {0} bytes in a row that are not GRIB")]
    Filler(usize),
    #[error("it claims a grid of {columns} x {rows} cells, and the limit is {MAX_CELLS} cells")]
    GridSize { columns: i64, rows: i64 },
    #[error("it uses {0}, which rea6 does not read")]
    Unsupported(&'static str),
    #[error("ecCodes cannot read {0} from a sound header")]
    Key(String),
}

/// A big-endian number.
fn unsigned(octets: &[u8]) -> usize {
    octets.iter().fold(0, |number, &octet| number << 8 | usize::from(octet))
}
