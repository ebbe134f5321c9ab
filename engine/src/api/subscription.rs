//! A feed of committed changes.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::error::Result;
use crate::log::CommitLog;
use crate::ops::Inbox;
use crate::runtime::Core;
use crate::types::{Event, Wait};

/// Every change to a store, in commit order, each once its commit is done.
///
/// Receiving gives [`Error::Lagged`](crate::Error::Lagged) in place of events
/// that did not fit, and then goes on. After the last event of a closed store it
/// gives [`Error::Closed`](crate::Error::Closed). Dropping this unsubscribes.
///
/// ```
/// use thalweg::{EventKind, Wait};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let mut changes = store.subscribe(1024);
/// store.stream("ticks").append([("price", "9530")])?;
/// while let Some(event) = changes.receive(Wait::No)? {
///     if let EventKind::Appended { id, .. } = event.kind {
///         println!("{} got {id}", event.key);
///     }
/// }
/// # Ok(())
/// # }
/// ```
pub struct Subscription {
    inbox: Arc<Inbox>,
    log: Arc<CommitLog>,
}

impl Subscription {
    pub(super) fn new(core: &Core, capacity: usize) -> Self {
        Self { inbox: core.subscribe(capacity), log: core.log().clone() }
    }

    /// The next event, or `None` when the wait runs out. With [`Wait::No`] this never blocks.
    pub fn receive(&mut self, wait: Wait) -> Result<Option<Event>> {
        let Some(sequence) = self.inbox.wait_for_next(wait)? else {
            return Ok(None);
        };
        if wait == Wait::No && !self.log.is_done(sequence) {
            return self.log.check_failure().map(|()| None);
        }
        self.log.wait(sequence)?;
        self.inbox.pop().map(Some)
    }

    /// For simulations: takes the queued events, each with its commit's sequence number,
    /// without waiting for those commits to be durable.
    #[cfg(feature = "unstable")]
    pub fn take_uncommitted(&mut self) -> Vec<(u64, Event)> {
        let next = || Some((self.inbox.wait_for_next(Wait::No).ok()??, self.inbox.pop().ok()?));
        std::iter::from_fn(next).collect()
    }

    /// Awaits the next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Event> {
        poll_fn(|context| self.poll_next(context)).await
    }

    fn poll_next(&self, context: &Context<'_>) -> Poll<Result<Event>> {
        let sequence = ready!(self.inbox.poll_next(context.waker()))?;
        ready!(self.log.poll(sequence, context.waker()))?;
        Poll::Ready(self.inbox.pop())
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
