//! A read of one stream, for async code.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use super::Waiting;
use crate::error::Result;
use crate::ops::{Deliveries, GroupRead, Op, Outcome, PlainRead, Step};
use crate::runtime::SessionState;
use crate::storage::{Entries, Entry};

/// The future of [`Stream::read_async`](crate::Stream::read_async) and
/// [`Consumer::read_async`](crate::Consumer::read_async). It works on any runtime.
///
/// Only the waits for new entries and for the commit are asynchronous. The call itself blocks
/// while it reads the disk or waits for another session's transaction. Polling also blocks
/// while it reads the disk. See [`Session::set_nonblocking`](crate::Session::set_nonblocking).
///
/// The read starts with the call, not with the first poll. If this is dropped
/// after a group has delivered to it, those entries stay pending. So await it by
/// reference under a timeout or a `select!`, and then [`cancel`](Self::cancel) it:
///
/// ```
/// # async fn timeout<F: Future>(_: u64, it: F) -> Result<F::Output, ()> { Ok(it.await) }
/// # async fn example(worker: thalweg::Consumer, limit: u64) -> thalweg::Result<()> {
/// let mut reading = worker.read_async(100);
/// let jobs = match timeout(limit, &mut reading).await {
///     Ok(jobs) => jobs?,
///     Err(_elapsed) => reading.cancel()?,
/// };
/// # Ok(())
/// # }
/// ```
#[must_use = "the read has started, and its entries are lost to the caller unless it is awaited"]
pub struct Reading {
    source: Source,
}

enum Source {
    Plain(Started<Entries>),
    Group(GroupReading),
}

impl Reading {
    pub(super) fn plain(session: &Arc<SessionState>, request: &PlainRead) -> Self {
        Self { source: Source::Plain(Started::new(session, |op| op.read_or_wait(request))) }
    }

    pub(super) fn group(reading: GroupReading) -> Self {
        Self { source: Source::Group(reading) }
    }

    /// Ends the read, and returns the entries that it had been given, if any.
    /// Unless the handle is a session's, this blocks until their commit is done.
    pub fn cancel(self) -> Result<Vec<Entry>> {
        match self.source {
            Source::Plain(read) => entries_of(read.cancel()?),
            Source::Group(read) => delivered_entries(read.cancel()?),
        }
    }
}

impl Future for Reading {
    type Output = Result<Vec<Entry>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.source {
            Source::Plain(read) => read.poll(context).map(|it| entries_of(it?)),
            Source::Group(read) => Pin::new(read).poll(context).map(|it| delivered_entries(it?)),
        }
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reading").finish_non_exhaustive()
    }
}

/// The future of [`Consumer::read_async_with`](crate::Consumer::read_async_with). It starts,
/// blocks and is cancelled as a [`Reading`] is, and gives [`Deliveries`].
#[must_use = "the read has started, and its entries are lost to the caller unless it is awaited"]
pub struct GroupReading(Started<Deliveries>);

impl GroupReading {
    pub(super) fn new(session: &Arc<SessionState>, request: &GroupRead) -> Self {
        Self(Started::new(session, |op| op.read_group_or_wait(request)))
    }

    /// Ends the read, and returns what had been delivered to it, if anything.
    /// Unless the handle is a session's, this blocks until that commit is done.
    pub fn cancel(self) -> Result<Deliveries> {
        self.0.cancel().map(deliveries_of)
    }
}

impl Future for GroupReading {
    type Output = Result<Deliveries>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(context).map_ok(deliveries_of)
    }
}

impl fmt::Debug for GroupReading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupReading").finish_non_exhaustive()
    }
}

/// What a read found in each stream that had anything, by the stream's place in the request.
type Found<T> = Vec<(usize, T)>;

/// A read that has run once. The commit that it saw may not be durable yet, so its result must
/// wait for that commit.
struct Started<T> {
    session: Arc<SessionState>,
    /// The newest commit that the first attempt saw.
    sequence: u64,
    state: State<T>,
}

enum State<T> {
    Over(Result<Found<T>>),
    Queued(Waiting<Found<T>>),
}

impl<T> Started<T> {
    fn new(
        session: &Arc<SessionState>,
        read: impl FnMut(&mut Op) -> Step<Outcome<Found<T>>>,
    ) -> Self {
        let (outcome, sequence) = session.run_unobserved(read);
        let state = match outcome {
            Ok(Outcome::Ready(found)) => State::Over(Ok(found)),
            Ok(Outcome::Queued(ticket)) => State::Queued(Waiting::new(session.clone(), ticket)),
            Err(error) => State::Over(Err(error)),
        };
        Self { session: session.clone(), sequence, state }
    }

    fn cancel(self) -> Result<Found<T>> {
        let found = match self.state {
            State::Over(found) => found,
            State::Queued(waiting) => waiting.cancel().unwrap_or(Ok(Vec::new())),
        };
        self.session.observe(self.sequence).and(found)
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Found<T>>> {
        ready!(self.session.poll_observe(&mut self.sequence, context.waker()))?;
        match &mut self.state {
            State::Over(found) => Poll::Ready(mem::replace(found, Ok(Vec::new()))),
            State::Queued(waiting) => Pin::new(waiting).poll(context),
        }
    }
}

pub(super) fn entries_of(streams: Found<Entries>) -> Result<Vec<Entry>> {
    streams.into_iter().flat_map(|(_, entries)| entries).collect()
}

pub(super) fn deliveries_of(mut streams: Found<Deliveries>) -> Deliveries {
    streams.pop().unwrap_or_default().1
}

pub(super) fn delivered_entries(deliveries: Deliveries) -> Result<Vec<Entry>> {
    deliveries.filter_map(|delivery| delivery.map(|it| it.entry).transpose()).collect()
}
