//! What the archive's files may differ in and still be the field that was asked for.
//!
//! Lengths, filler, bit widths and bitmaps are ordinary GRIB and need no rule. The wind flag
//! `uvRelativeToGrid` changes within files, and is never read.

use multiversion::multiversion;

use crate::{
    calendar::{Hour, Month},
    catalog::Attribute,
    grid::Grid,
    making::grib::{Header, Message},
};

const SURFACE: i64 = 1;
const HEIGHT_ABOVE_GROUND: i64 = 105;

/// WMO tables 1 to 3 agree below parameter 128.
fn is_parameter((table, number): (i64, i64), attribute: Attribute) -> bool {
    let (wanted_table, wanted_number) = attribute.parameter();
    let same_table =
        table == i64::from(wanted_table) || (wanted_table == 2 && (1..=3).contains(&table));
    same_table && number == i64::from(wanted_number)
}

/// T_2M may be filed under the surface. Only a height gives meaning to the level's number.
fn is_level((kind, level): (i64, i64), attribute: Attribute) -> bool {
    let (wanted_kind, wanted_level) = attribute.level();
    let same_kind = kind == i64::from(wanted_kind)
        && (kind != HEIGHT_ABOVE_GROUND || level == i64::from(wanted_level));
    same_kind || (attribute == Attribute::T_2M && kind == SURFACE)
}

/// DWD's own indicator 13 is an analysis if P2 is 0, and otherwise a mean. Indicator 1 is an
/// analysis too, except for the radiation, where DWD's tables read it as a mean.
fn is_instant((indicator, p2): (u8, u8), attribute: Attribute) -> bool {
    matches!((indicator, p2), (0 | 10, _) | (13, 0))
        || (indicator == 1 && !is_irradiance(attribute))
}

fn is_irradiance(attribute: Attribute) -> bool {
    matches!(attribute, Attribute::SWDIFDS_RAD | Attribute::SWDIRS_RAD)
}

/// The message's hour and grid if it is this attribute in this month, or else all that is wrong.
pub(crate) fn identify(
    message: &Message,
    header: &Header,
    attribute: Attribute,
    month: Month,
) -> Result<(Hour, Grid), String> {
    let mut faults = Vec::new();
    let (table, number) = header.parameter;
    if !is_parameter(header.parameter, attribute) {
        let known = Attribute::ALL.into_iter().find(|&other| is_parameter(header.parameter, other));
        let known = known.map(|other| format!(" ({other})")).unwrap_or_default();
        let (wanted_table, wanted) = attribute.parameter();
        faults.push(format!(
            "it holds the wrong attribute: parameter {number} of table {table}{known}, where {attribute} is {wanted} of table {wanted_table}"
        ));
    }
    if !is_level(header.level, attribute) {
        let ((kind, level), (wanted_kind, wanted)) = (header.level, attribute.level());
        let name = match kind {
            100 => "pressure level",
            109 | 110 => "model level",
            _ => "level",
        };
        faults.push(format!(
            "it is on the wrong level: {name} {level} (type {kind}), where {attribute} has level {wanted} (type {wanted_kind})"
        ));
    }
    if !is_instant(message.time_range(), attribute) {
        let (indicator, p2) = message.time_range();
        faults.push(format!(
            "it holds a mean or sum over time (time range indicator {indicator}, P2 {p2}), not an instant"
        ));
    }
    if header.grid.is_none() {
        faults.push("it is not on a rotated latitude/longitude grid".into());
    }
    let hour = message.valid_time().and_then(Hour::at);
    match hour {
        None => faults.push("its time stamp is not a whole hour of a real day".into()),
        Some(hour) if hour.month() != month => {
            faults.push(format!(
                "it holds the wrong month: {hour} belongs to {}, not {month}",
                hour.month()
            ));
        }
        Some(_) => {}
    }
    hour.zip(header.grid).filter(|_| faults.is_empty()).ok_or_else(|| faults.join("; "))
}

fn may_be_staggered(attribute: Attribute) -> bool {
    matches!(attribute, Attribute::U_10M | Attribute::V_10M)
}

/// The grid on which these inputs are combined, and the input that it comes from.
pub(crate) fn common_grid(grids: &[(Attribute, Grid)]) -> Option<(Attribute, Grid)> {
    if let Some((attribute, grid)) =
        grids.iter().find(|(attribute, _)| !may_be_staggered(*attribute))
    {
        return Some((*attribute, grid.snapped(false)));
    }
    // The model shifts U along x and V along y, so each is right about the other axis.
    let (&(attribute, u), &(_, v)) = (grids.first()?, grids.last()?);
    let x = if u.shift_from(&v).is_some() { v.x } else { u.x };
    Some((attribute, Grid { x, ..u }.snapped(true)))
}

/// How many cells (y, x) an input lies off the common grid, if it may: a wind by half a cell.
pub(crate) fn accepted_shift(attribute: Attribute, grid: &Grid, common: &Grid) -> Option<[f64; 2]> {
    grid.shift_from(common).filter(|&shift| shift == [0.0; 2] || may_be_staggered(attribute))
}

/// Sets negative irradiance to 0, and counts it.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn zero_negative_irradiance(attribute: Attribute, values: &mut [f64]) -> u64 {
    let mut count = 0;
    if is_irradiance(attribute) {
        for value in values {
            count += u64::from(*value < 0.0);
            *value = if *value < 0.0 { 0.0 } else { *value };
        }
    }
    count
}
