//! Progress on standard error: bars on a terminal, timestamped lines in a log.

use std::{
    fmt::Display,
    io::{IsTerminal, Write, stderr},
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

const LOG_INTERVAL: Duration = Duration::from_secs(20);

static BARS: OnceLock<MultiProgress> = OnceLock::new();

/// Turns reporting on. The library is silent until then.
pub(crate) fn enable() {
    BARS.get_or_init(MultiProgress::new);
}

/// Tells the user one thing.
pub(crate) fn note(message: impl Display) {
    let Some(bars) = BARS.get() else { return };
    let line = if stderr().is_terminal() {
        format!("{message}\n")
    } else {
        format!("{} {message}\n", chrono::Utc::now().format("%Y-%m-%dT%H:%M:%SZ"))
    };
    // A closed log is no reason to stop the work.
    let _ = bars.suspend(|| stderr().write_all(line.as_bytes()));
}

/// The progress of one long step.
pub(crate) struct Meter {
    bar: ProgressBar,
    last_line: Mutex<Instant>,
}

impl Meter {
    pub(crate) fn new(label: impl Display, total: usize) -> Self {
        let style =
            ProgressStyle::with_template("{msg:36} {wide_bar} {percent:>3} % {eta:>4} left");
        let bar = ProgressBar::hidden().with_message(label.to_string());
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.set_length(total as u64);
        let bar = BARS.get().map_or(bar.clone(), |bars| bars.add(bar));
        Self { bar, last_line: Mutex::new(Instant::now()) }
    }

    pub(crate) fn advance(&self, amount: usize) {
        self.bar.inc(amount as u64);
        if let Ok(mut last_line) = self.last_line.lock()
            && last_line.elapsed() > LOG_INTERVAL
            && self.bar.is_hidden()
        {
            *last_line = Instant::now();
            let percent = (100 * self.bar.position()).checked_div(self.bar.length().unwrap_or(0));
            let done = percent.map_or("under way".into(), |percent| format!("{percent} %"));
            note(format_args!("{}: {done}", self.bar.message()));
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
