//! The archive's fields, known by their GRIB 1 numbers: short names change between libraries.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::calendar::Month;

/// A field of the archive, spelled as DWD spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs, non_camel_case_types)]
pub enum Attribute {
    SWDIFDS_RAD,
    SWDIRS_RAD,
    T_2M,
    U_10M,
    V_10M,
    PS,
    PMSL,
    RELHUM_2M,
    QV_2M,
    CLCT,
    H_SNOW,
}

impl Attribute {
    /// Every attribute.
    pub const ALL: [Self; 11] = [
        Self::SWDIFDS_RAD,
        Self::SWDIRS_RAD,
        Self::T_2M,
        Self::U_10M,
        Self::V_10M,
        Self::PS,
        Self::PMSL,
        Self::RELHUM_2M,
        Self::QV_2M,
        Self::CLCT,
        Self::H_SNOW,
    ];

    /// Its table and parameter.
    pub fn parameter(self) -> (u8, u8) {
        match self {
            Self::SWDIFDS_RAD => (201, 23),
            Self::SWDIRS_RAD => (201, 22),
            Self::T_2M => (2, 11),
            Self::U_10M => (2, 33),
            Self::V_10M => (2, 34),
            Self::PS => (2, 1),
            Self::PMSL => (2, 2),
            Self::RELHUM_2M => (2, 52),
            Self::QV_2M => (2, 51),
            Self::CLCT => (2, 71),
            Self::H_SNOW => (2, 66),
        }
    }

    /// Its level type and level.
    pub fn level(self) -> (u8, u16) {
        match self {
            Self::T_2M | Self::RELHUM_2M | Self::QV_2M => (105, 2),
            Self::U_10M | Self::V_10M => (105, 10),
            Self::PMSL => (102, 0),
            _ => (1, 0),
        }
    }

    /// The name of its unpacked file; the archive adds `.bz2`.
    pub fn file_name(self, month: Month) -> String {
        format!("{self}.2D.{}.grb", month.digits())
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
