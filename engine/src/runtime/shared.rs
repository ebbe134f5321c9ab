//! What the state lock guards, and how it is released.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use crate::error::{Error, Result};
use crate::ops::Volatile;
use crate::state::State;
use crate::sync::MutexGuard;
use crate::types::Timing;
use crate::types::time::Millis;

/// What the state lock guards.
pub(super) struct Shared {
    pub state: State,
    pub volatile: Volatile,
    pub unlock_waiters: usize,
    /// Set while an operation runs. Finding it set means that one panicked midway.
    pub is_poisoned: bool,
    /// When the housekeeper will wake by itself.
    pub housekeeper_due: Millis,
    pub checkpoints: CheckpointRecord,
    pub compactions: CompactionRecord,
    pub last_backup: Option<SystemTime>,
}

pub(super) struct CheckpointRecord {
    pub timing: Timing,
    pub last_attempt: Instant,
    pub last_completed: Option<SystemTime>,
    pub is_failing: bool,
    pub is_compacting: bool,
    pub journal_bytes: u64,
}

#[derive(Default)]
pub(super) struct CompactionRecord {
    pub is_running: bool,
    pub segments: u64,
    pub written_bytes: u64,
    pub freed_bytes: u64,
}

/// Who runs an operation.
#[derive(Clone, Copy, Default)]
pub(super) struct Requester {
    /// 0 outside any session.
    pub session: u64,
    pub nonblocking: bool,
    /// Whether the caller expects to own the open transaction. It then uses that transaction's
    /// time, and need not read the clock.
    pub in_transaction: bool,
}

impl Shared {
    #[inline]
    pub(super) fn check_usable(&self, requester: Requester) -> Result<()> {
        if let Some(reason) = &self.volatile.stopped {
            return Err(reason.clone());
        }
        self.check_not_poisoned()?;
        match &self.volatile.transaction {
            Some(open)
                if open.session != requester.session
                    && open.thread == Some(std::thread::current().id()) =>
            {
                Err(Error::InvalidArgument(
                    "inside a transaction, use only the handles of its session",
                ))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn check_not_poisoned(&self) -> Result<()> {
        if self.is_poisoned {
            Err(Error::Failed(Arc::new(Error::Internal("an operation broke off midway"))))
        } else {
            Ok(())
        }
    }
}

/// Releases the state lock, and then runs the work that must not be done under it, such as
/// calling wakers and logging.
#[inline]
pub(super) fn unlock(mut shared: MutexGuard<'_, Shared>) {
    if !shared.volatile.deferred.is_empty() {
        let deferred = std::mem::take(&mut shared.volatile.deferred);
        drop(shared);
        deferred.run();
    }
}
