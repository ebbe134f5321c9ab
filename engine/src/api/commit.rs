//! The wait for durability.

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::error::Result;
use crate::log::CommitLog;

/// A handle for waiting until a [`Session`](crate::Session)'s work is as durable as the
/// [`Fsync`](crate::Fsync) policy promises. The commit is then *done*. Block on it with
/// [`wait`](Self::wait), or `.await` it on any runtime.
///
/// Dropping it undoes nothing: the work goes out with the next write to the log, within a
/// second. Closing the store completes it.
#[derive(Clone)]
#[must_use = "nothing is known to be durable until the commit is waited for"]
pub struct Commit {
    log: Arc<CommitLog>,
    sequence: u64,
}

impl Commit {
    pub(super) fn new(log: Arc<CommitLog>, sequence: u64) -> Self {
        Self { log, sequence }
    }

    /// Blocks until the commit is done. If the log is idle this thread writes
    /// and syncs it, which saves two thread switches.
    pub fn wait(self) -> Result<()> {
        self.log.wait(self.sequence)
    }

    /// Whether the commit is done, so that waiting would succeed at once.
    pub fn is_done(&self) -> bool {
        self.log.is_done(self.sequence)
    }

    /// The commit's place in the store's order. Once it is done, so is every
    /// commit with the same or a lower number.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// The size of all the commits that are not yet written. An event loop can use it to
    /// choose: block in [`wait`](Self::wait) if the backlog is small, and await the commit if
    /// it is large.
    pub fn backlog_bytes(&self) -> usize {
        self.log.backlog_bytes()
    }
}

impl Future for Commit {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.log.poll(self.sequence, context.waker())
    }
}

impl fmt::Debug for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Commit").field(&self.sequence).finish()
    }
}
