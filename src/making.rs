//! The first half: from an archive to finished files.

pub(crate) mod bz2;
pub mod convert;
pub(crate) mod fetch;
pub(crate) mod grib;
pub(crate) mod plan;
pub(crate) mod run;
pub(crate) mod slurm;
mod sniff;
