//! Stopping a store: when it is closed, when its log fails, and when a thread panics.

use super::core::Core;
use super::shared::unlock;
use crate::error::{Error, Result};
use crate::log::{CommitLog, FailureNotice};

/// Stops the store if it is dropped by a panic.
pub(super) struct FailOnPanic<'a>(pub &'a CommitLog);

impl FailOnPanic<'_> {
    pub fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for FailOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fail(Error::Internal("a thread panicked"));
    }
}

impl Core {
    /// Refuses all further operations, and returns whether a transaction was still open.
    pub(super) fn stop(&self, reason: Error) -> bool {
        let mut shared = self.shared.lock();
        let had_transaction = shared.volatile.transaction.is_some();
        shared.volatile.stop(reason);
        self.unlocked.notify_all();
        unlock(shared);
        had_transaction
    }

    pub(super) fn check_running(&self) -> Result<()> {
        self.shared.lock().volatile.stopped.clone().map_or(Ok(()), Err)
    }

    pub fn on_failure(&self, notice: FailureNotice) {
        self.log().on_failure(notice);
    }
}
