//! What no weather does.

use itertools::izip;
use multiversion::multiversion;

use super::Finding;
use crate::{
    calendar::Hour,
    catalog::{Kind, Variable},
    grid::{Direction, dot},
    store::Totals,
    sun::Sun,
};

/// sin(-2 degrees). The model's sun runs a few minutes off the true one.
const NIGHT: f64 = -0.0349;
const TWILIGHT_IRRADIANCE: f32 = 5.0;
/// sin(10 degrees). No cloud takes all the light of a sun this high.
const DAY: f64 = 0.1736;
const LEAST_DARK_CELLS: u32 = 8;
/// Below this many cells, a field can repeat for a few hours by chance.
const LARGE_FIELD: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    OutOfRange,
    DiffuseAboveGlobal,
    LightAtNight,
    DarkByDay,
    Frozen,
}

impl Fault {
    pub(super) fn describe(self, variable: &Variable) -> String {
        let (least, most) = variable.plausible;
        match self {
            Self::OutOfRange => {
                format!("values outside the plausible range, {least} to {most} {}", variable.units)
            }
            Self::DiffuseAboveGlobal => "DHI above GHI".into(),
            Self::LightAtNight => "sunlight at night (is the time axis shifted?)".into(),
            Self::DarkByDay => "no light with the sun high (is the time axis shifted?)".into(),
            Self::Frozen => "a frozen field".into(),
        }
    }
}

pub(super) struct Context<'a> {
    pub(super) hour: Hour,
    pub(super) cells: &'a [Direction],
    pub(super) rounding: f32,
}

/// Whether any cell is lit at night, and whether most of those under a high sun are dark.
/// A few can be, since slightly negative inputs become 0.
#[multiversion(targets("x86_64+avx2"))]
fn against_the_sun(map: &[f32], cells: &[Direction], sun: Direction) -> (bool, bool) {
    let (mut lit, mut by_day, mut dark) = (false, 0u32, 0u32);
    for (&value, &cell) in izip!(map, cells) {
        let height = dot(sun, cell);
        lit |= (value > TWILIGHT_IRRADIANCE) & (height < NIGHT);
        by_day += u32::from(height > DAY);
        dark += u32::from((value <= 0.0) & (height > DAY));
    }
    (lit, dark > LEAST_DARK_CELLS.max(by_day / 2))
}

pub(super) fn faults(
    variable: &Variable,
    map: &[f32],
    totals: &Totals,
    global: Option<&[f32]>,
    context: &Context<'_>,
) -> Vec<Fault> {
    let rounding = context.rounding;
    let (least, most) = variable.plausible;
    let outside =
        totals.least < least - least.abs() * rounding || totals.most > most + most.abs() * rounding;
    let above = global.is_some_and(|global| {
        izip!(map, global).fold(false, |above, (dhi, ghi)| above | (dhi > ghi))
    });
    let sunlight = variable
        .is_radiation()
        .then(|| against_the_sun(map, context.cells, Sun::at(context.hour).direction));
    let (lit, dark) = sunlight.unwrap_or_default();
    let checks = [
        (outside, Fault::OutOfRange),
        (above, Fault::DiffuseAboveGlobal),
        (lit, Fault::LightAtNight),
        (dark && variable.kind == Kind::Daylight, Fault::DarkByDay),
    ];
    checks.into_iter().filter_map(|(found, fault)| found.then_some(fault)).collect()
}

/// Marks the hours that repeat the one before for longer than chance allows.
pub(super) fn mark_frozen(variable: &Variable, keep_bits: Option<u8>, findings: &mut [Finding]) {
    for run in findings.chunk_by_mut(|a, b| a.repeats_last_hour && b.repeats_last_hour) {
        let Some(totals) =
            run[0].totals.filter(|totals| run[0].repeats_last_hour && totals.count > 0)
        else {
            continue;
        };
        let (uniform, large) = (totals.least == totals.most, totals.count >= LARGE_FIELD);
        let at_rest = match variable.kind {
            Kind::Daylight | Kind::Sunshine => totals.most <= 0.0,
            Kind::Saturating => uniform && !(0.5..99.5).contains(&totals.most),
            Kind::Lying => true,
            Kind::Fluid | Kind::Bearing => false,
        };
        // Coarse rounding freezes a slow field, such as pressure.
        let coarse =
            keep_bits.is_some_and(|bits| bits < 12) && (!large || keep_bits < Some(7) || uniform);
        if !at_rest && !coarse && run.len() >= if large && keep_bits.is_none() { 1 } else { 11 } {
            for finding in run {
                finding.faults.push(Fault::Frozen);
            }
        }
    }
}
