//! The variables that rea6 makes. Help, `rea6 info`, NetCDF attributes and docs all come from here.

mod attribute;
mod formula;

use std::fmt;

pub use attribute::Attribute;
pub(crate) use formula::{Cells, Operands};
use formula::{direct_normal, map1, map2, true_wind, wind_direction};
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    air::{ZERO_CELSIUS, dew_point},
    calendar::list_items,
};
use Attribute as A;

const DEFAULT: &str = "GHI,DHI,T,WS_10M";
const EPW: &str = "GHI,DHI,DNI,T,T_DEW,RH,PS,WS_10M,WD_10M,CLCT";
const SUMS: [&str; 9] = [
    "TOT_PRECIP",
    "TOT_PREC",
    "RAIN_GSP",
    "RAIN_CON",
    "SNOW_GSP",
    "SNOW_CON",
    "RUNOFF_S",
    "RUNOFF_G",
    "DURSUN",
];

/// Why a variable's name was refused.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("there is no variable '{name}'; did you mean {nearest}? The variables are {}, and the sets are all and epw", VARIABLES.iter().join(", "))]
    Unknown { name: String, nearest: &'static str },
    #[error(
        "{0} is a sum over time, and sources disagree on which hour its stamps cover; rea6 converts only instantaneous fields, so leave it out of --variables"
    )]
    Sum(String),
    #[error("--variables names nothing; write it as in T,GHI")]
    Empty,
}

/// How a variable behaves, as far as checks, means and colours depend on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Changes every hour.
    Fluid,
    /// Zero at night, and above zero by day.
    Daylight,
    /// Zero at night and under cloud.
    Sunshine,
    /// Can stay at an end of its range.
    Saturating,
    /// Can stay as it is for days.
    Lying,
    /// Degrees of the compass.
    Bearing,
}

/// One output variable.
#[derive(Debug)]
pub struct Variable {
    /// Its name in files and flags.
    pub name: &'static str,
    /// Its units, as UDUNITS spells them.
    pub units: &'static str,
    pub(crate) long_name: &'static str,
    pub(crate) standard_name: &'static str,
    pub(crate) inputs: &'static [Attribute],
    pub(crate) formula: &'static str,
    /// Fills one hour from `inputs`, in their order.
    pub(crate) compute: fn(&Operands<'_>, &mut [f32]),
    pub(crate) plausible: (f32, f32),
    /// The least jump of a lone cell that weather does not explain, if there is one.
    pub(crate) spike: Option<f32>,
    pub(crate) kind: Kind,
    /// Its code in the Station Exchange Format, if it has one.
    pub(crate) sef_code: Option<&'static str>,
}

fn copy(operands: &Operands<'_>, out: &mut [f32]) {
    map1(operands, out, |value| value);
}

/// Every variable, in the order in which files hold them.
pub static VARIABLES: [Variable; 17] = [
    Variable {
        name: "GHI",
        units: "W m-2",
        long_name: "global horizontal irradiance",
        standard_name: "surface_downwelling_shortwave_flux_in_air",
        inputs: &[A::SWDIFDS_RAD, A::SWDIRS_RAD],
        formula: "SWDIFDS_RAD + SWDIRS_RAD",
        compute: |operands, out| map2(operands, out, |diffuse, direct| diffuse + direct),
        plausible: (0.0, 1500.0),
        spike: Some(700.0),
        kind: Kind::Daylight,
        sef_code: Some("gr"),
    },
    Variable {
        name: "DHI",
        units: "W m-2",
        long_name: "diffuse horizontal irradiance",
        standard_name: "surface_diffuse_downwelling_shortwave_flux_in_air",
        inputs: &[A::SWDIFDS_RAD],
        formula: "SWDIFDS_RAD",
        compute: copy,
        plausible: (0.0, 1100.0),
        spike: Some(500.0),
        kind: Kind::Daylight,
        sef_code: Some("dr"),
    },
    Variable {
        name: "DNI",
        units: "W m-2",
        long_name: "direct normal irradiance",
        standard_name: "surface_direct_along_beam_shortwave_flux_in_air",
        inputs: &[A::SWDIRS_RAD],
        formula: "SWDIRS_RAD / cos(min(zenith, 85 degrees)); 0 with the sun down; at most the extraterrestrial value",
        compute: direct_normal,
        plausible: (0.0, 1410.0),
        spike: None,
        kind: Kind::Sunshine,
        sef_code: None,
    },
    Variable {
        name: "T",
        units: "degC",
        long_name: "air temperature at 2 m",
        standard_name: "air_temperature",
        inputs: &[A::T_2M],
        formula: "T_2M - 273.15",
        compute: |operands, out| map1(operands, out, |kelvin| kelvin - ZERO_CELSIUS),
        plausible: (-75.0, 60.0),
        spike: Some(8.0),
        kind: Kind::Fluid,
        sef_code: Some("ta"),
    },
    Variable {
        name: "T_DEW",
        units: "degC",
        long_name: "dew point at 2 m",
        standard_name: "dew_point_temperature",
        inputs: &[A::T_2M, A::RELHUM_2M],
        formula: "Magnus formula over water (17.625, 243.04 degC) from T_2M and RELHUM_2M held to 0.1..100 %",
        compute: |operands, out| {
            map2(operands, out, |kelvin, rh| dew_point(kelvin - ZERO_CELSIUS, rh));
        },
        plausible: (-110.0, 45.0),
        spike: Some(12.0),
        kind: Kind::Fluid,
        sef_code: Some("td"),
    },
    Variable {
        name: "RH",
        units: "%",
        long_name: "relative humidity at 2 m",
        standard_name: "relative_humidity",
        inputs: &[A::RELHUM_2M],
        formula: "RELHUM_2M",
        compute: copy,
        plausible: (-0.1, 105.0),
        spike: Some(50.0),
        kind: Kind::Saturating,
        sef_code: Some("rh"),
    },
    Variable {
        name: "QV_2M",
        units: "kg kg-1",
        long_name: "specific humidity at 2 m",
        standard_name: "specific_humidity",
        inputs: &[A::QV_2M],
        formula: "QV_2M",
        compute: copy,
        plausible: (-1e-5, 0.05),
        spike: Some(0.008),
        kind: Kind::Fluid,
        sef_code: Some("q"),
    },
    Variable {
        name: "PS",
        units: "Pa",
        long_name: "surface pressure",
        standard_name: "surface_air_pressure",
        inputs: &[A::PS],
        formula: "PS",
        compute: copy,
        plausible: (45_000.0, 112_000.0),
        spike: Some(800.0),
        kind: Kind::Fluid,
        sef_code: Some("p"),
    },
    Variable {
        name: "PMSL",
        units: "Pa",
        long_name: "pressure at mean sea level",
        standard_name: "air_pressure_at_mean_sea_level",
        inputs: &[A::PMSL],
        formula: "PMSL",
        compute: copy,
        plausible: (88_000.0, 110_000.0),
        spike: Some(800.0),
        kind: Kind::Fluid,
        sef_code: Some("mslp"),
    },
    Variable {
        name: "WS_10M",
        units: "m s-1",
        long_name: "wind speed at 10 m",
        standard_name: "wind_speed",
        inputs: &[A::U_10M, A::V_10M],
        formula: "sqrt(U_10M^2 + V_10M^2)",
        compute: |operands, out| map2(operands, out, |u, v| (u * u + v * v).sqrt()),
        plausible: (0.0, 75.0),
        spike: Some(12.0),
        kind: Kind::Fluid,
        sef_code: Some("w"),
    },
    Variable {
        name: "WD_10M",
        units: "degree",
        long_name: "direction that the wind at 10 m comes from, clockwise from true north",
        standard_name: "wind_from_direction",
        inputs: &[A::U_10M, A::V_10M],
        formula: "atan2(-U_EAST, -V_NORTH); 0 in a calm",
        compute: |operands, out| true_wind(operands, out, wind_direction),
        plausible: (0.0, 360.0),
        spike: None,
        kind: Kind::Bearing,
        sef_code: Some("dd"),
    },
    Variable {
        name: "U_EAST",
        units: "m s-1",
        long_name: "wind at 10 m towards true east",
        standard_name: "eastward_wind",
        inputs: &[A::U_10M, A::V_10M],
        formula: "U_10M and V_10M turned by the grid's angle",
        compute: |operands, out| true_wind(operands, out, |east, _| east),
        plausible: (-75.0, 75.0),
        spike: Some(12.0),
        kind: Kind::Fluid,
        sef_code: Some("u"),
    },
    Variable {
        name: "V_NORTH",
        units: "m s-1",
        long_name: "wind at 10 m towards true north",
        standard_name: "northward_wind",
        inputs: &[A::U_10M, A::V_10M],
        formula: "U_10M and V_10M turned by the grid's angle",
        compute: |operands, out| true_wind(operands, out, |_, north| north),
        plausible: (-75.0, 75.0),
        spike: Some(12.0),
        kind: Kind::Fluid,
        sef_code: Some("v"),
    },
    Variable {
        name: "U_10M",
        units: "m s-1",
        long_name: "wind at 10 m along the rotated grid's x axis",
        standard_name: "x_wind",
        inputs: &[A::U_10M],
        formula: "U_10M",
        compute: copy,
        plausible: (-75.0, 75.0),
        spike: Some(12.0),
        kind: Kind::Fluid,
        sef_code: None,
    },
    Variable {
        name: "V_10M",
        units: "m s-1",
        long_name: "wind at 10 m along the rotated grid's y axis",
        standard_name: "y_wind",
        inputs: &[A::V_10M],
        formula: "V_10M",
        compute: copy,
        plausible: (-75.0, 75.0),
        spike: Some(12.0),
        kind: Kind::Fluid,
        sef_code: None,
    },
    Variable {
        name: "CLCT",
        units: "%",
        long_name: "total cloud cover",
        standard_name: "cloud_area_fraction",
        inputs: &[A::CLCT],
        formula: "CLCT",
        compute: copy,
        plausible: (-0.1, 100.1),
        spike: None,
        kind: Kind::Saturating,
        sef_code: Some("n"),
    },
    Variable {
        name: "SNOW_DEPTH",
        units: "m",
        long_name: "snow depth",
        standard_name: "surface_snow_thickness",
        inputs: &[A::H_SNOW],
        formula: "H_SNOW",
        compute: copy,
        plausible: (-0.001, 100.0),
        spike: Some(2.0),
        kind: Kind::Lying,
        sef_code: Some("sd"),
    },
];

impl Variable {
    /// The variable with this name, in any letter case.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        let wanted = name.trim().to_uppercase();
        if SUMS.contains(&wanted.as_str()) {
            return Err(Error::Sum(wanted));
        }
        VARIABLES.iter().find(|variable| variable.name == wanted).ok_or_else(|| {
            // Users of the archive type an attribute's name for the variable made from it.
            let made_from =
                VARIABLES.iter().find(|v| v.inputs.iter().all(|a| a.to_string() == wanted));
            let likeness = |variable: &Self| strsim::jaro_winkler(variable.name, &wanted);
            let alike = VARIABLES.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            Error::Unknown {
                name: name.into(),
                nearest: made_from.or(alike).map_or("", |v| v.name),
            }
        })
    }

    pub(crate) fn is_radiation(&self) -> bool {
        matches!(self.kind, Kind::Daylight | Kind::Sunshine)
    }
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Variable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for &'static Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Variable::named(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// The variables that `--variables` names, in the order given. No words means the default four.
pub fn select(words: &[String]) -> Result<Vec<&'static Variable>, Error> {
    let adds_to_default = words.is_empty() || list_items(words).any(|item| item.starts_with('+'));
    let mut chosen = Vec::new();
    for item in adds_to_default.then_some(DEFAULT).into_iter().chain(list_items(words)) {
        let names = match item.trim_start_matches('+') {
            set if set.eq_ignore_ascii_case("all") => &VARIABLES.iter().join(","),
            set if set.eq_ignore_ascii_case("epw") => EPW,
            names => names,
        };
        for name in names.split(',') {
            chosen.push(Variable::named(name)?);
        }
    }
    if chosen.is_empty() {
        return Err(Error::Empty);
    }
    Ok(chosen.into_iter().unique_by(|variable| variable.name).collect())
}

/// The variables in catalog order, so that the order in which they were typed is no setting.
pub(crate) fn in_order(chosen: &[&Variable]) -> Vec<&'static Variable> {
    VARIABLES.iter().filter(|variable| chosen.contains(variable)).collect()
}

/// Whether these are the variables that no `--variables` gives.
pub(crate) fn is_default(variables: &[&Variable]) -> bool {
    variables.iter().join(",") == DEFAULT
}

/// These variables as `--variables` takes them.
pub(crate) fn spell(variables: &[&Variable]) -> String {
    Some(variables.iter().join(",")).filter(|names| names != EPW).unwrap_or("epw".into())
}

/// The attributes that these variables need, each once.
pub fn attributes(variables: &[&Variable]) -> Vec<Attribute> {
    variables.iter().flat_map(|variable| variable.inputs).copied().sorted().dedup().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Result<String, Error> {
        Ok(select(&[text.into()])?.iter().join(","))
    }

    #[test]
    fn selections_keep_their_order() {
        assert_eq!(names("t, ghi,T").unwrap(), "T,GHI");
        assert_eq!(names("+dni,WD_10M").unwrap(), "GHI,DHI,T,WS_10M,DNI,WD_10M");
        assert_eq!(names("EPW").unwrap(), EPW);
        assert_eq!(attributes(&select(&["all".into()]).unwrap()), Attribute::ALL);
    }

    #[test]
    fn refusals_help() {
        for (text, hint) in [("T_2M", "mean T?"), ("ws10m", "mean WS_10M?"), ("tot_precip", "sum")]
        {
            assert!(names(text).unwrap_err().to_string().contains(hint), "{text}");
        }
    }
}
