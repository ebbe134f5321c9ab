//! Work that arises under the state lock, and must not be done there.

use std::sync::Arc;

use crate::sync::Notify;

/// Wake-ups and warnings that are held until the state lock is released, because a waker runs
/// the user's code and logging does I/O.
#[derive(Default)]
pub(crate) struct Deferred {
    wakeups: Vec<Arc<dyn Notify>>,
    warnings: Vec<String>,
}

impl Deferred {
    pub(in crate::ops) fn wake(&mut self, consumer: Arc<dyn Notify>) {
        self.wakeups.push(consumer);
    }

    pub(in crate::ops) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.wakeups.is_empty() && self.warnings.is_empty()
    }

    /// Call this once the state lock has been released.
    pub fn run(self) {
        self.wakeups.iter().for_each(|consumer| consumer.notify());
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
}
