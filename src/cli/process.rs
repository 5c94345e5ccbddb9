//! What is set once for the whole process.

use std::{env, ffi::c_char, panic, thread};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM, SIGXFSZ},
    iterator::Signals,
    low_level::signal_name,
};

use super::reporter;
use crate::{
    disk,
    making::{bz2, grib},
    store,
};

/// Readies the environment and the C libraries. Call it before [`main`](super::main).
///
/// # Safety
/// The process must have one thread.
#[allow(unsafe_code)]
pub unsafe fn prepare_process() {
    // Job scripts often export a variable that is empty, meaning that it is not set.
    let empty = env::vars_os()
        .filter(|(name, value)| name.to_string_lossy().starts_with("COSMO_") && value.is_empty());
    // SAFETY: the caller vouches that nothing else reads the environment.
    unsafe {
        empty.for_each(|(name, _)| env::remove_var(name));
        store::configure();
    }
    grib::on_eccodes_abort(eccodes_gave_up);
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !bz2::is_decoding() {
            report(panic);
        }
    }));
}

extern "C" fn eccodes_gave_up(_assertion: *const c_char) {
    reporter().note(format_args!("error: ecCodes gave up; {}", grib::ECCODES_ADVICE));
    disk::abandon_drafts_and_exit(1);
}

/// Slurm gives 30 seconds between SIGTERM and SIGKILL, which is enough to remove drafts.
pub(super) fn exit_cleanly_on_signals() -> Result<()> {
    // With SIGXFSZ caught, a write past the file size limit fails like one to a full disk.
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGXFSZ])?;
    thread::spawn(move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            let name = signal_name(signal).unwrap_or("a signal");
            reporter().note(format_args!(
                "stopped by {name}; nothing is lost, and the same command goes on from here"
            ));
            disk::abandon_drafts_and_exit(128 + signal);
        }
    });
    Ok(())
}
