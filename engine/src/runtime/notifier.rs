//! Wakes the background threads.

use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

/// Wakes a background thread. Notifying never blocks, and several notifications count as one.
pub(crate) struct Notifier(Sender<()>, Receiver<()>);

impl Default for Notifier {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        Self(sender, receiver)
    }
}

impl Notifier {
    #[inline]
    pub fn notify(&self) {
        if self.0.is_empty() {
            let _ = self.0.try_send(());
        }
    }

    pub fn wait(&self, at_most: Duration) {
        let _ = self.1.recv_timeout(at_most);
    }
}

#[derive(Default)]
pub(super) struct Notifiers {
    pub checkpointer: Notifier,
    pub compactor: Notifier,
    pub log_keeper: Notifier,
    pub housekeeper: Notifier,
}
