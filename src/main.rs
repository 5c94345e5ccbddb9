//! The `rea6` command.

use std::env;

fn main() -> std::process::ExitCode {
    // Job scripts often export a variable that is empty, meaning that it is not set.
    let empty = env::vars_os()
        .filter(|(name, value)| name.to_string_lossy().starts_with("COSMO_") && value.is_empty());
    #[allow(unsafe_code)]
    // SAFETY: no other thread has been started, so nothing else reads the environment.
    unsafe {
        empty.for_each(|(name, _)| env::remove_var(name));
    }
    rea6::cli::main()
}
