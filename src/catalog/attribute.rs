//! A field of an archive, as data: where its files are, and how to know it in them.

use std::fmt;

use super::Timing;
use crate::calendar::Month;

/// A field of an archive. Each [dataset](crate::dataset) lists its own, and two of one dataset are
/// equal if they have the same name.
#[derive(Clone, Copy, Debug)]
pub struct Attribute {
    /// As the archive spells it.
    pub name: &'static str,
    /// The folder of its files, under the archive's root. `{name}` stands for the name.
    pub(crate) folder: &'static str,
    /// The name of a file once unpacked. `{month}` stands for digits as in 201801.
    pub(crate) file: &'static str,
    /// Whether the archive packs its files with bzip2, and adds `.bz2` to their names.
    pub is_packed: bool,
    /// How its files hold it.
    pub encoding: Encoding,
    /// What time its values stand for.
    pub timing: Timing,
    /// The axis along which its headers may be half a cell off the grid.
    pub(crate) stagger: Option<Stagger>,
    /// Whether its files hold calendar months, so that a month's last hour starts the next file.
    pub ends_in_next_file: bool,
    /// Whether values below zero are rounding, and become zero.
    pub(crate) is_never_negative: bool,
    /// About how much the archive serves of it for each hour, or in all if one file has it.
    pub(crate) served_bytes: u64,
}

/// The format of an attribute's files, and what it goes by in them.
#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// GRIB edition 1.
    Grib1(Grib1),
    /// NetCDF, classic or not.
    NetCdf(NetCdf),
    /// GRIB edition 2, on a mesh.
    Grib2(Grib2),
    /// No field, but the places of a mesh, in NetCDF.
    Mesh(MeshFile),
}

/// A field's numbers in GRIB 1. Short names would change from library to library.
#[derive(Clone, Copy, Debug)]
pub struct Grib1 {
    /// Its table and parameter.
    pub parameter: (u8, u8),
    /// Its level type and level.
    pub level: (u8, u16),
    /// Another level type that it may be filed under.
    pub(crate) other_level_type: Option<u8>,
    /// The time range indicators that it may have.
    pub(crate) indicators: &'static [u8],
}

/// A field's numbers in GRIB 2.
#[derive(Clone, Copy, Debug)]
pub struct Grib2 {
    /// Its discipline, category and number.
    pub parameter: [u8; 3],
    /// Its height above the ground, unless it is of the ground, the sea or the whole sky.
    pub metres: Option<u8>,
}

/// The names in a mesh's file.
#[derive(Clone, Copy, Debug)]
pub struct MeshFile {
    /// The variables with each cell's latitude and longitude, in radians.
    pub centres: [&'static str; 2],
    /// The attribute by which messages name the mesh.
    pub uuid: &'static str,
}

/// A field's names in NetCDF.
#[derive(Clone, Copy, Debug)]
pub struct NetCdf {
    /// The variable.
    pub variable: &'static str,
    /// The variables with each cell's latitude and longitude.
    pub centres: [&'static str; 2],
    /// The spellings of its units, without spaces and signs for powers. With none, any pass.
    pub(crate) units: &'static [&'static str],
}

/// An axis of a rotated grid.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Stagger {
    X,
    Y,
}

impl Attribute {
    fn fill_in(&self, pattern: &str) -> String {
        pattern.replace("{name}", self.name)
    }

    /// The folder of its files, under the archive's root.
    pub fn folder(&self) -> String {
        self.fill_in(self.folder)
    }

    /// The last part of that folder, which is all that a mirror or a download folder has of it.
    pub fn own_folder(&self) -> String {
        self.fill_in(self.folder.rsplit('/').next().unwrap_or_default())
    }

    /// The name of a month's file once unpacked.
    pub fn file_name(&self, month: Month) -> String {
        self.fill_in(self.file).replace("{month}", &month.digits())
    }

    /// Whether one file serves every month.
    pub fn is_shared(&self) -> bool {
        !self.file.contains("{month}")
    }

    /// The name of a month's file in the archive.
    pub fn served_name(&self, month: Month) -> String {
        self.file_name(month) + if self.is_packed { ".bz2" } else { "" }
    }
}

impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
