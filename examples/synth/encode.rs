//! Writes GRIB 1 messages in the archive's form: 16 bits, or none for a constant field.

use chrono::{Datelike, Timelike};
use rea6::{
    calendar::Hour,
    catalog::{Attribute, Encoding, Grib1, Timing},
    grid::Grid,
};

/// Sign and magnitude in `N` octets.
pub fn signed<const N: usize>(number: i32) -> [u8; N] {
    let magnitude = number.unsigned_abs().to_be_bytes();
    let mut octets: [u8; N] = std::array::from_fn(|i| magnitude[4 - N + i]);
    octets[0] |= if number < 0 { 0x80 } else { 0 };
    octets
}

fn section(body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [&signed::<3>(body.len() as i32 + 3), &body[..]].concat()
}

/// The largest IBM float that is not above `value`, and what it is worth.
fn ibm_floor(value: f64) -> ([u8; 4], f64) {
    if value == 0.0 {
        return ([0; 4], 0.0);
    }
    let exponent = ((value.abs() * 1.000_001).log2() / 4.0).floor() as i32 + 1;
    let unit = 16f64.powi(exponent - 6);
    let fraction = (value / unit).floor();
    let mut octets = signed(fraction as i32);
    octets[0] |= (exponent + 64) as u8;
    (octets, fraction * unit)
}

pub fn extremes(values: &[f32]) -> (f32, f32) {
    values.iter().fold((f32::MAX, f32::MIN), |(a, b), &v| (a.min(v), b.max(v)))
}

/// The binary scale and the 16-bit codes of values from `base` to `most`.
pub fn pack(values: &[f32], base: f64, most: f32) -> (i32, Vec<u8>) {
    let exponent = ((f64::from(most) - base) / 65_535.0).log2().ceil() as i32;
    let per_unit = 2f64.powi(-exponent);
    let code = |&value: &f32| (((f64::from(value) - base) * per_unit + 0.5) as u16).to_be_bytes();
    (exponent, values.iter().map(code).collect::<Vec<_>>().into_flattened())
}

fn data_section(values: &[f32]) -> Vec<u8> {
    let (least, most) = extremes(values);
    let (reference, base) = ibm_floor(least.into());
    if least == most {
        return section(&[&[8, 0, 0], &reference, &[0, 0]]);
    }
    let (exponent, codes) = pack(values, base, most);
    section(&[&[8], &signed::<2>(exponent), &reference, &[16], &codes, &[0]])
}

pub fn message(attribute: Attribute, hour: Hour, grid: &Grid, values: &[f32]) -> Vec<u8> {
    let Encoding::Grib1(Grib1 {
        parameter: (table, parameter), level: (level_type, level), ..
    }) = attribute.encoding
    else {
        panic!("{attribute} is not in GRIB 1")
    };
    let (period_hours, indicator) = match attribute.timing {
        Timing::Sum => (1, 4),
        Timing::Mean => (1, 3),
        Timing::Maximum => (1, 2),
        _ => (0, 0),
    };
    let time = hour.time();
    let (century, year) = ((time.year() - 1) / 100 + 1, (time.year() - 1) % 100 + 1);
    let product = section(&[
        &[table, 78, 132, 255, 0x80, parameter, level_type],
        &level.to_be_bytes(),
        &[year as u8, time.month() as u8, time.day() as u8, time.hour() as u8, 0],
        &[1, 0, period_hours, indicator, 0, 0, 0, century as u8, 255, 0, 0],
    ]);
    let angle = |degrees: f64| signed::<3>((degrees * 1000.0).round() as i32);
    let Grid { pole, y, x } = grid;
    let geometry = section(&[
        &[0, 255, 10],
        &signed::<2>(x.len as i32),
        &signed::<2>(y.len as i32),
        &angle(y.at(0)),
        &angle(x.at(0)),
        &[0],
        &angle(y.at(y.len - 1)),
        &angle(x.at(x.len - 1)),
        &[255, 255, 255, 255, 0x40, 0, 0, 0, 0],
        &angle(-pole.lat),
        &angle(pole.lon + 180.0),
        &[0; 4],
    ]);
    let body = [product, geometry, data_section(values)].concat();
    [&b"GRIB"[..], &signed::<3>(body.len() as i32 + 12), &[1], &body, b"7777"].concat()
}
