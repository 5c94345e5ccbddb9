//! Ordered work on rayon's global pool, which is the one thread budget.
//!
//! Jobs never block. Whoever waits for them must be a thread outside the pool.

use std::{
    collections::VecDeque,
    sync::mpsc::{Receiver, sync_channel},
};

const BYTES_UNDER_WAY: usize = 256 << 20;

/// Jobs that run in parallel and are collected in the order in which they were pushed.
pub(crate) struct Ordered<T>(VecDeque<Receiver<T>>);

impl<T: Send> Ordered<T> {
    pub(crate) fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    fn enlist<F: FnOnce() -> T + Send>(&mut self, job: F) -> impl FnOnce() + Send + use<T, F> {
        let (sender, receiver) = sync_channel(1);
        self.0.push_back(receiver);
        // After an error nobody waits for the result.
        move || drop(sender.send(job()))
    }

    pub(crate) fn push(&mut self, job: impl FnOnce() -> T + Send + 'static)
    where
        T: 'static,
    {
        rayon::spawn_fifo(self.enlist(job));
    }

    /// Waits for the oldest job.
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.0.pop_front().map(|result| result.recv().expect("a job ends by sending its result"))
    }
}

/// Runs `work` on each item in parallel and `sink` on each result in order.
///
/// `job_bytes` is the memory that one item takes, which limits how many are under way.
pub(crate) fn for_each_ordered<I: Send, T: Send, E>(
    items: impl IntoIterator<Item = I>,
    job_bytes: usize,
    work: impl Fn(I) -> T + Sync,
    mut sink: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let ahead = (BYTES_UNDER_WAY / job_bytes.max(1)).clamp(2, 2 * rayon::current_num_threads() + 2);
    let (mut items, work) = (items.into_iter().fuse(), &work);
    rayon::in_place_scope_fifo(|scope| {
        let mut jobs = Ordered::new();
        loop {
            for item in items.by_ref().take(ahead - jobs.len()) {
                let job = jobs.enlist(move || work(item));
                scope.spawn_fifo(|_| job());
            }
            match jobs.pop() {
                Some(result) => sink(result)?,
                None => return Ok(()),
            }
        }
    })
}
