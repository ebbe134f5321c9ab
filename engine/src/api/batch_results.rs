//! The results of a batch's steps, and the future that waits for them to be durable.

use std::future::Future;
use std::ops::Index;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use crate::error::{Error, Result};
use crate::ops::BatchOutput;
use crate::runtime::SessionState;
use crate::types::Id;

/// One step of a [`Batch`](crate::Batch). Index the batch's [`BatchResults`] with it to get
/// the step's result, which is a `T`.
pub struct BatchStep<T> {
    batch: u64,
    index: usize,
    pick: fn(&BatchOutput) -> Option<&T>,
}

impl<T> BatchStep<T> {
    pub(super) fn new(batch: u64, index: usize, pick: fn(&BatchOutput) -> Option<&T>) -> Self {
        Self { batch, index, pick }
    }
}

impl<T> Clone for BatchStep<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for BatchStep<T> {}

impl<T> fmt::Debug for BatchStep<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BatchStep").field(&self.index).finish()
    }
}

/// The results of a committed [`Batch`](crate::Batch): for each step, what the call that
/// it stands for would have returned.
///
/// ```
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let ticks = store.stream("ticks");
/// let mut batch = store.batch();
/// let tick = batch.append(&ticks, [("price", "9530")]);
/// let trim = batch.trim(&ticks, thalweg::Trim::max_len(1000));
/// let results = batch.commit()?;
/// assert!(ticks.get(results[tick])?.is_some());
/// assert_eq!(results[trim], 0);
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct BatchResults {
    batch: u64,
    outputs: Vec<BatchOutput>,
}

impl BatchResults {
    pub(super) fn new(batch: u64, outputs: Vec<BatchOutput>) -> Self {
        Self { batch, outputs }
    }

    /// The result of `step`, or `None` if it is a step of another batch.
    pub fn get<T>(&self, step: BatchStep<T>) -> Option<&T> {
        self.outputs.get(step.index).filter(|_| step.batch == self.batch).and_then(step.pick)
    }

    /// The IDs that the appends returned, in the order of their steps.
    pub fn appended_ids(&self) -> impl Iterator<Item = Id> {
        self.outputs.iter().filter_map(|output| match output {
            BatchOutput::Appended(appended) => Some(appended.id),
            _ => None,
        })
    }
}

impl<T> Index<BatchStep<T>> for BatchResults {
    type Output = T;

    /// # Panics
    ///
    /// If `step` is a step of another batch.
    #[track_caller]
    fn index(&self, step: BatchStep<T>) -> &T {
        let Some(result) = self.get(step) else { panic!("the step belongs to another batch") };
        result
    }
}

/// The future of [`Batch::commit_async`](crate::Batch::commit_async). It works on any runtime.
///
/// The steps run in the call, not in the first poll, so dropping this undoes nothing. Only
/// the wait for durability is asynchronous. The call itself blocks if it needs entries that
/// are not in memory, room in the log or a key that a transaction holds: see
/// [`Session::set_nonblocking`](crate::Session::set_nonblocking).
///
/// For a session's batch this is ready at once. Use [`Session::commit`](crate::Session::commit)
/// to wait for durability.
#[must_use = "the batch may have been refused, and is not known to be durable until this is awaited"]
pub struct Committing {
    session: Arc<SessionState>,
    /// The newest commit that the batch made or saw.
    sequence: u64,
    results: Result<BatchResults>,
}

impl Committing {
    pub(super) fn new(
        session: Arc<SessionState>,
        sequence: u64,
        results: Result<BatchResults>,
    ) -> Self {
        Self { session, sequence, results }
    }
}

impl Future for Committing {
    type Output = Result<BatchResults>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // An error can also reveal state that is not yet durable, so it waits like any other
        // result.
        let Self { session, sequence, .. } = &mut *self;
        ready!(session.poll_observe(sequence, context.waker()))?;
        let spent = Err(Error::InvalidArgument("the batch's results have already been taken"));
        Poll::Ready(mem::replace(&mut self.results, spent))
    }
}

impl fmt::Debug for Committing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Committing").field(&self.sequence).finish()
    }
}
