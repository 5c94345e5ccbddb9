//! The `rea6` command.

fn main() -> std::process::ExitCode {
    #[allow(unsafe_code)]
    // SAFETY: no other thread has been started.
    unsafe {
        rea6::cli::prepare_process();
    }
    rea6::cli::main()
}
