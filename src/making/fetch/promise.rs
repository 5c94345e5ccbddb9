//! The room on the disk that downloads under way have yet to take.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub(super) struct Promises(AtomicU64);

/// One download's share, which ends with it.
pub(super) struct Promise<'a> {
    all: &'a Promises,
    bytes: u64,
}

impl Promises {
    pub(super) fn add(&self, bytes: u64) -> Promise<'_> {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        Promise { all: self, bytes }
    }

    pub(super) fn total(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Promise<'_> {
    /// Written bytes show in the disk's free space, and would count twice.
    pub(super) fn release(&mut self, written: u64) {
        let released = written.min(self.bytes);
        self.bytes -= released;
        self.all.0.fetch_sub(released, Ordering::Relaxed);
    }
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.release(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_yet_to_be_written_counts() {
        let all = Promises::default();
        let (mut first, mut second) = (all.add(100), all.add(50));
        first.release(30);
        assert_eq!(all.total(), 120);
        second.release(80);
        assert_eq!(all.total(), 70);
        drop(first);
        assert_eq!(all.total(), 0);
    }
}
