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
/// Only the waits for new entries and for the commit are asynchronous. The call
/// itself blocks while it reads the disk or waits for another's transaction, and a
/// poll while it reads the disk: see [`Session::set_nonblocking`](crate::Session::set_nonblocking).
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
    caller: Arc<SessionState>,
    /// The newest commit that the first attempt saw.
    sequence: u64,
    state: State,
}

enum State {
    Over(Result<Vec<Entry>>),
    Plain(Waiting<Vec<(usize, Entries)>>),
    Group(Waiting<Vec<(usize, Deliveries)>>),
}

impl Reading {
    pub(super) fn plain(caller: &Arc<SessionState>, request: &PlainRead) -> Self {
        Self::start(caller, |op| op.read_or_wait(request), entries_of, State::Plain)
    }

    pub(super) fn group(caller: &Arc<SessionState>, request: &GroupRead) -> Self {
        Self::start(caller, |op| op.read_group_or_wait(request), deliveries_of, State::Group)
    }

    fn start<T>(
        caller: &Arc<SessionState>,
        read: impl FnMut(&mut Op) -> Step<Outcome<T>>,
        collect: fn(T) -> Result<Vec<Entry>>,
        queued: fn(Waiting<T>) -> State,
    ) -> Self {
        let (outcome, sequence) = caller.run_unobserved(read);
        let state = match outcome {
            Ok(Outcome::Ready(found)) => State::Over(collect(found)),
            Ok(Outcome::Queued(ticket)) => queued(Waiting::new(caller.clone(), ticket)),
            Err(error) => State::Over(Err(error)),
        };
        Self { caller: caller.clone(), sequence, state }
    }

    /// Ends the read, and returns the entries that it had been given, if any.
    /// Unless the handle is a session's, this blocks until their commit is done.
    pub fn cancel(self) -> Result<Vec<Entry>> {
        let entries = match self.state {
            State::Over(entries) => entries,
            State::Plain(waiting) => waiting.cancel().map_or(Ok(Vec::new()), |it| entries_of(it?)),
            State::Group(waiting) => {
                waiting.cancel().map_or(Ok(Vec::new()), |it| deliveries_of(it?))
            }
        };
        self.caller.observe(self.sequence).and(entries)
    }
}

impl Future for Reading {
    type Output = Result<Vec<Entry>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(self.caller.poll_observe(self.sequence, context.waker()))?;
        match &mut self.state {
            State::Over(entries) => Poll::Ready(mem::replace(entries, Ok(Vec::new()))),
            State::Plain(waiting) => Pin::new(waiting).poll(context).map(|it| entries_of(it?)),
            State::Group(waiting) => Pin::new(waiting).poll(context).map(|it| deliveries_of(it?)),
        }
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reading").finish_non_exhaustive()
    }
}

pub(super) fn entries_of(streams: Vec<(usize, Entries)>) -> Result<Vec<Entry>> {
    streams.into_iter().flat_map(|(_, entries)| entries).collect()
}

fn deliveries_of(mut streams: Vec<(usize, Deliveries)>) -> Result<Vec<Entry>> {
    delivered_entries(streams.pop().unwrap_or_default().1)
}

pub(super) fn delivered_entries(deliveries: Deliveries) -> Result<Vec<Entry>> {
    deliveries.filter_map(|delivery| delivery.map(|it| it.entry).transpose()).collect()
}
