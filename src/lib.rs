//! Turns DWD's COSMO-REA6 archive into analysis-ready NetCDF-4.
//!
//! Most people want the `rea6` command. The library converts a month, and applies the
//! [`transform`] that `rea6 fit` has learned.
//!
//! ```no_run
//! use rea6::{Settings, calendar::Month, catalog::{self, Attribute}, convert::{Input, convert}};
//!
//! let settings = Settings {
//!     source: "my mirror".into(),
//!     variables: catalog::select(&["T".into()])?,
//!     area: Some(rea6::grid::Area::country("NL")?),
//!     complevel: 1,
//!     keep_bits: None,
//! };
//! let input = Input::open(Attribute::T_2M, "T_2M.2D.201801.grb.bz2")?;
//! convert(&settings, Month::new(2018, 1)?, vec![input], false, "january.nc".as_ref(), &rea6::Reporter::default())?;
//! # anyhow::Ok(())
//! ```
//!
//! The work runs on rayon's global pool, so call it from a thread outside that pool.

pub mod cli;

mod making;
mod using;

mod store;

pub mod catalog;

mod air;
pub mod sun;

pub mod calendar;
pub mod grid;

mod disk;
mod pool;
mod progress;
mod resources;
#[cfg(test)]
mod testing;
mod timings;

pub use making::convert;
pub use progress::{Gauge, Reporter, Sink};
pub use store::Settings;
pub use using::transform;

// The generator's encoder, which tests share, names this crate.
#[cfg(test)]
extern crate self as rea6;
