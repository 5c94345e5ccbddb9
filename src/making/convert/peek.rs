//! What the start of a file shows, so that a wrong source fails before any download.

use std::io::{self, Read};

use anyhow::Result;

use super::{Input, fields::Fields, grib1::Grib1Fields, identity::Expected, netcdf::check_header};
use crate::{
    calendar::Month,
    catalog::{Encoding, NetCdf},
    dataset::Dataset,
    grid::Grid,
    making::sniff::Content,
    store::Foreign,
};

/// Holds a first GRIB message, however badly it packs, and most headers of NetCDF.
pub(crate) const START_BYTES: u64 = 4 << 20;
/// No NetCDF file of an archive is larger.
const PRETENDED_BYTES: u64 = 16 << 30;

/// The header in words, and the grid if the header has it.
pub(crate) fn peek(
    input: Input,
    dataset: &'static Dataset,
    month: Month,
) -> Result<(String, Option<Grid>)> {
    let attribute = input.attribute;
    match attribute.encoding {
        Encoding::Grib1(codes) => {
            let fields =
                Grib1Fields::open(input, Expected { dataset, attribute, codes, month }, 2)?;
            Ok((fields.header.clone(), Some(fields.grid())))
        }
        Encoding::NetCdf(names) => Ok((peek_at_netcdf(input, names)?, None)),
    }
}

fn peek_at_netcdf(mut input: Input, names: NetCdf) -> Result<String> {
    let mut start = Vec::new();
    // The start of a packed file ends in an error, which is expected.
    let _ = input.unpacked(2)?.take(START_BYTES).read_to_end(&mut start);
    if Content::of(&start) != Content::NetCdf {
        let shown = start[..start.len().min(32)].escape_ascii();
        return Err(input.unfit(
            format_args!("it is not NetCDF, but starts with \"{shown}\""),
            "check --source",
        ));
    }
    // HDF5 refuses a file that is shorter than its header says, so the rest is left as a hole.
    let mut padded = tempfile::NamedTempFile::new()?;
    io::copy(&mut &start[..], &mut padded)?;
    let _ = padded.as_file().set_len(PRETENDED_BYTES);
    let Ok(file) = Foreign::open(padded.path()) else {
        return Ok("NetCDF, whose header goes on beyond the start".into());
    };
    let header = format!("NetCDF, {}", file.header());
    match check_header(&file, names, input.attribute.timing) {
        Ok(()) => Ok(header),
        Err(error) => {
            Err(input.unfit(format_args!("{error:#} (the header has {header})"), "check --source"))
        }
    }
}
