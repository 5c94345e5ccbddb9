//! Notes and progress, for whoever the caller wants to hear them.

use std::{fmt::Display, sync::Arc};

/// Hears what the library has to tell. A closure that takes a `&str` is one.
pub trait Sink: Send + Sync {
    /// One thing that a user should know, such as a gap in the data.
    fn note(&self, message: &str);

    /// A long step of `total` units begins. It ends when the result is dropped.
    fn begin(&self, _label: &str, _total: usize) -> Option<Box<dyn Gauge>> {
        None
    }
}

/// Follows one long step.
pub trait Gauge: Send + Sync {
    /// So many more units are done.
    fn advance(&self, amount: usize);
}

impl<F: Fn(&str) + Send + Sync> Sink for F {
    fn note(&self, message: &str) {
        self(message);
    }
}

/// A [`Sink`] that threads can share. The default one is silent.
///
/// ```
/// let reporter = rea6::Reporter::new(|note: &str| eprintln!("rea6: {note}"));
/// # let _ = reporter;
/// ```
#[derive(Clone, Default)]
pub struct Reporter(Option<Arc<dyn Sink>>);

impl Reporter {
    /// Sends everything to this sink.
    pub fn new(sink: impl Sink + 'static) -> Self {
        Self(Some(Arc::new(sink)))
    }

    pub(crate) fn note(&self, message: impl Display) {
        if let Some(sink) = &self.0 {
            sink.note(&message.to_string());
        }
    }

    pub(crate) fn meter(&self, label: impl Display, total: usize) -> Meter {
        Meter(self.0.as_ref().and_then(|sink| sink.begin(&label.to_string(), total)))
    }
}

/// The progress of one long step.
pub(crate) struct Meter(Option<Box<dyn Gauge>>);

impl Meter {
    pub(crate) fn advance(&self, amount: usize) {
        if let Some(gauge) = &self.0 {
            gauge.advance(amount);
        }
    }
}
