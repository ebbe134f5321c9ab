//! The wait for new entries.

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::error::Result;
use crate::ops::{Op, Outcome, Served, Step, Ticket};
use crate::runtime::SessionState;
use crate::types::Wait;

/// The outcome of a read that may have to wait.
#[derive(Debug)]
#[must_use]
pub enum Attempt<T> {
    /// The read is over.
    Ready(T),
    /// There was nothing to read, and the reader has joined the queue.
    Waiting(Waiting<T>),
}

impl<T> Attempt<T> {
    pub(super) fn run(
        session: &Arc<SessionState>,
        read: impl FnMut(&mut Op) -> Step<Outcome<T>>,
    ) -> Result<Self> {
        Ok(match session.run(read)? {
            Outcome::Ready(found) => Self::Ready(found),
            Outcome::Queued(ticket) => Self::Waiting(Waiting::new(session.clone(), ticket)),
        })
    }

    pub(super) fn finish(self, wait: Wait) -> Result<T>
    where
        T: Default,
    {
        match self {
            Self::Ready(found) => Ok(found),
            Self::Waiting(waiting) => waiting.wait(wait).unwrap_or_else(|| Ok(T::default())),
        }
    }
}

/// A reader in the queue for new entries. Block on it with [`wait`](Self::wait),
/// or `.await` it on any runtime.
///
/// The commit that brings entries serves the waiting readers, in the order they
/// came. Dropping this leaves the queue; if a group had just delivered to it,
/// those entries stay pending. So end a timed wait with [`cancel`](Self::cancel),
/// which returns them. Closing the store ends the wait with
/// [`Error::Closed`](crate::Error::Closed).
#[must_use = "dropping this leaves the queue"]
pub struct Waiting<T> {
    session: Arc<SessionState>,
    ticket: Ticket<T>,
    /// The result, once it has been taken from the ticket. It is held here until its commit is
    /// done.
    served: Option<Served<T>>,
}

impl<T> Waiting<T> {
    pub(super) fn new(session: Arc<SessionState>, ticket: Ticket<T>) -> Self {
        Self { session, ticket, served: None }
    }

    /// Blocks until the reader is served, or returns `None` when the wait runs out.
    pub fn wait(self, wait: Wait) -> Option<Result<T>> {
        if self.served.is_none() {
            self.ticket.slot.wait(wait);
        }
        self.cancel()
    }

    /// Leaves the queue. If the reader had already been served, returns that result.
    pub fn cancel(mut self) -> Option<Result<T>> {
        self.session.core().stop_waiting(self.ticket.arrival);
        let served = self.served.take().or_else(|| self.ticket.slot.take())?;
        Some(self.session.observe(served.sequence).and(served.outcome))
    }
}

impl<T> Unpin for Waiting<T> {}

impl<T> Future for Waiting<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let mut served = match self.served.take() {
            Some(served) => served,
            None => ready!(self.ticket.slot.poll(context.waker())),
        };
        match self.session.poll_observe(&mut served.sequence, context.waker()) {
            Poll::Ready(durable) => Poll::Ready(durable.and(served.outcome)),
            Poll::Pending => {
                self.served = Some(served);
                Poll::Pending
            }
        }
    }
}

impl<T> Drop for Waiting<T> {
    fn drop(&mut self) {
        self.session.core().stop_waiting(self.ticket.arrival);
    }
}

impl<T> fmt::Debug for Waiting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Waiting").field(&self.ticket.arrival).finish()
    }
}
