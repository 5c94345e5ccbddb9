//! A month's files on their way, so that the conversion can start before they are whole.

use std::{
    sync::mpsc::{self, Receiver},
    thread::Scope,
};

use anyhow::Result;

use super::Supply;
use crate::{calendar::Month, catalog::Attribute, making::convert::Input};

/// How a month's downloads ended, if none failed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::making::run) enum Delivered {
    InOneGo,
    /// A download had to start anew, so what was read of it is void.
    Anew,
}

pub(in crate::making::run) struct Delivery {
    pub(in crate::making::run) attributes: Vec<Attribute>,
    inputs: Receiver<Input>,
    outcome: Receiver<Result<Delivered>>,
    /// Hangs up when the last connection has closed.
    ended: Option<Receiver<()>>,
}

impl Delivery {
    /// Waits until every file can be read from. `None` if one could not be had.
    pub(in crate::making::run) fn inputs(&self) -> Option<Vec<Input>> {
        let inputs: Vec<_> = self.inputs.iter().take(self.attributes.len()).collect();
        (inputs.len() == self.attributes.len()).then_some(inputs)
    }

    /// Waits until every download has ended.
    pub(in crate::making::run) fn finish(self) -> Result<Delivered> {
        self.outcome.recv()?
    }
}

impl Supply<'_> {
    /// Starts fetching. To keep the number of connections down, it first waits for the delivery
    /// that it comes `after`.
    pub(in crate::making::run) fn order<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        month: Month,
        attributes: Vec<Attribute>,
        replace: Option<Attribute>,
        after: Option<&mut Delivery>,
    ) -> Delivery {
        let (input_sender, inputs) = mpsc::channel();
        let (outcome_sender, outcome) = mpsc::channel();
        let (connected, ended) = mpsc::channel();
        let earlier = after.and_then(|earlier| earlier.ended.take());
        let wanted = attributes.clone();
        scope.spawn(move || {
            let _connected = connected;
            let _ = earlier.map(|ended| ended.recv());
            // Nobody listens if the month has turned out to be done.
            let hand_over = |input| drop(input_sender.send(input));
            drop(outcome_sender.send(self.fetch(month, &wanted, replace, &hand_over)));
        });
        Delivery { attributes, inputs, outcome, ended: Some(ended) }
    }
}
