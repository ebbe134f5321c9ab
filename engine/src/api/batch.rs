//! Writes that are made together, or not at all.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{BatchResults, BatchStep, Committing, Group, Stream};
use crate::error::{Error, Result};
use crate::format::PackedFields;
use crate::ops::{BatchOp, BatchOutput, DbKey};
use crate::runtime::SessionState;
use crate::types::{AppendOptions, Appended, Deletion, Id, References, Trim};

/// Writes that are made together, or not at all.
///
/// A batch only collects its steps, and holds no lock. Nothing changes until it is
/// [committed](Self::commit), so an early `?`, a panic or a drop leaves the store as it
/// was. The steps then run in order, as one commit: no reader and no crash sees a part of
/// them. If any step would be refused, the commit returns that error and changes nothing.
///
/// For example, a worker can write its results and acknowledge their jobs atomically:
///
/// ```
/// use thalweg::{Start, Store, Wait, fields};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// let store = Store::open(&folder)?;
/// let (orders, invoices) = (store.stream("orders"), store.stream("invoices"));
/// let billing = orders.ensure_group("billing", Start::Beginning)?;
/// orders.append([("item", "tea")])?;
///
/// for order in billing.consumer("worker-1").read(100, Wait::No)? {
///     let mut batch = store.batch();
///     let invoice = batch.append(&invoices, fields! { "order" => order.id(), "cents" => 450 });
///     batch.ack(&billing, [order.id()]);
///     let results = batch.commit()?;
///     println!("order {} has invoice {}", order.id(), results[invoice]);
/// }
/// # assert_eq!((invoices.len()?, billing.pending_summary()?.count), (1, 0));
/// # Ok(())
/// # }
/// ```
///
/// Steps accept any handle of the batch's store, whether it came from the
/// [`Store`](crate::Store) or from a [`Session`](crate::Session). A handle of another store
/// makes the commit fail.
///
/// # Differences from separate calls
///
/// Every step is checked before the first one runs, and so:
///
/// - Room that the batch frees under a [quota](crate::StreamPolicy::quota), on the disk or under
///   the [limit of memory](crate::Settings::max_value_bytes) is there only for later commits,
///   and no idempotency key is forgotten while the batch runs.
/// - All steps on one key must be for the same type. Otherwise the commit fails with
///   [`Error::WrongType`].
/// - A trim with [`References::Acked`] or [`References::Delete`], whether alone or in an
///   append's options, must be the batch's first step on its stream. Otherwise the commit
///   fails with [`Error::InvalidArgument`].
///
/// Other calls on the store wait while the steps run, so thousands of steps are a better size
/// for a batch than millions.
#[must_use = "a batch changes nothing until it is committed"]
pub struct Batch {
    session: Arc<SessionState>,
    /// Identifies this batch, so that a [`BatchStep`] cannot index another batch's results.
    number: u64,
    steps: Vec<(DbKey, BatchOp)>,
    /// The sessions of the steps' handles, where they differ from `session`. They are checked
    /// at the commit.
    other_sessions: Vec<Arc<SessionState>>,
}

/// Steps.
impl Batch {
    pub(super) fn new(session: Arc<SessionState>) -> Self {
        static BATCHES: AtomicU64 = AtomicU64::new(0);
        let number = BATCHES.fetch_add(1, Relaxed);
        Self { session, number, steps: Vec::new(), other_sessions: Vec::new() }
    }

    /// Adds a [`Stream::append`].
    pub fn append(
        &mut self,
        stream: &Stream,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> BatchStep<Id> {
        let step =
            PackedFields::pack(fields, |fields| BatchOp::append(&AppendOptions::new(), fields));
        self.push(stream, step, |output| Some(&appended(output)?.id))
    }

    /// Adds a [`Stream::append_with`].
    pub fn append_with(
        &mut self,
        stream: &Stream,
        options: &AppendOptions,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> BatchStep<Appended> {
        let step = PackedFields::pack(fields, |fields| BatchOp::append(options, fields));
        self.push(stream, step, appended)
    }

    /// Adds a [`Group::ack`].
    ///
    /// As with that call, an ID that is no longer pending is not an error. If another consumer
    /// may have claimed and finished the same job, make the batch's appends
    /// [idempotent](AppendOptions::idempotent), with the job's ID as the key, or add a
    /// [marker](Self::set_with) that refuses the whole batch.
    pub fn ack(&mut self, group: &Group, ids: impl IntoIterator<Item = Id>) -> BatchStep<u64> {
        let step = BatchOp::Ack { group: group.name().clone(), ids: Vec::from_iter(ids) };
        self.push(group.stream(), step, count)
    }

    /// Adds a [`Group::ack_and_delete`].
    pub fn ack_and_delete(
        &mut self,
        group: &Group,
        ids: impl IntoIterator<Item = Id>,
        references: References,
    ) -> BatchStep<Vec<Deletion>> {
        let ids = Vec::from_iter(ids);
        let step = BatchOp::AckAndDelete { group: group.name().clone(), ids, references };
        self.push(group.stream(), step, deletions)
    }

    /// Adds a [`Stream::delete`].
    pub fn delete(
        &mut self,
        stream: &Stream,
        ids: impl IntoIterator<Item = Id>,
        references: References,
    ) -> BatchStep<Vec<Deletion>> {
        self.push(stream, BatchOp::Delete { ids: Vec::from_iter(ids), references }, deletions)
    }

    /// Adds a [`Stream::trim`].
    pub fn trim(&mut self, stream: &Stream, trim: Trim) -> BatchStep<u64> {
        self.push(stream, BatchOp::Trim(trim), count)
    }

    /// The number of steps.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether there are no steps. Such a batch commits nothing.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn push<T>(
        &mut self,
        stream: &Stream,
        step: BatchOp,
        pick: fn(&BatchOutput) -> Option<&T>,
    ) -> BatchStep<T> {
        self.push_on(&stream.session, &stream.key, step, pick)
    }

    pub(super) fn push_on<T>(
        &mut self,
        session: &Arc<SessionState>,
        key: &DbKey,
        step: BatchOp,
        pick: fn(&BatchOutput) -> Option<&T>,
    ) -> BatchStep<T> {
        let is_same = |other| Arc::ptr_eq(other, session);
        if !is_same(&self.session) && !self.other_sessions.last().is_some_and(is_same) {
            self.other_sessions.push(session.clone());
        }
        self.steps.push((key.clone(), step));
        BatchStep::new(self.number, self.steps.len() - 1, pick)
    }
}

/// Committing.
impl Batch {
    /// Runs the steps as one commit, and returns their results. On an error none has run.
    ///
    /// A [store's](crate::Store::batch) batch is durable on return. A
    /// [session's](crate::Session::batch) returns at once, as its other operations do.
    pub fn commit(self) -> Result<BatchResults> {
        self.check_handles()?;
        let outputs = self.session.run(|op| op.batch(&self.steps))?;
        Ok(BatchResults::new(self.number, outputs))
    }

    /// As [`commit`](Self::commit), for async code: the wait for durability does not block.
    ///
    /// ```
    /// # async fn example(store: thalweg::Store) -> thalweg::Result<()> {
    /// let mut batch = store.batch();
    /// let order = batch.append(&store.stream("orders"), [("item", "tea")]);
    /// batch.append(&store.stream("audit"), [("event", "ordered")]);
    /// let order = batch.commit_async().await?[order]; // durable
    /// # Ok(())
    /// # }
    /// ```
    pub fn commit_async(self) -> Committing {
        let (outputs, sequence) = match self.check_handles() {
            Ok(()) => self.session.run_unobserved(|op| op.batch(&self.steps)),
            Err(error) => (Err(error), 0),
        };
        let results = outputs.map(|outputs| BatchResults::new(self.number, outputs));
        Committing::new(self.session, sequence, results)
    }

    fn check_handles(&self) -> Result<()> {
        for other_session in &self.other_sessions {
            if !Arc::ptr_eq(other_session.core(), self.session.core()) {
                return Err(Error::InvalidArgument(
                    "a handle in the batch belongs to another store",
                ));
            }
            // Refuse rather than risk a deadlock: the batch would wait for that transaction,
            // which is most likely this thread's own.
            if other_session.is_in_transaction() {
                return Err(Error::InvalidArgument(
                    "a handle in the batch belongs to an open transaction: \
                     start the batch from that transaction's session",
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("steps", &self.len()).finish_non_exhaustive()
    }
}

fn appended(output: &BatchOutput) -> Option<&Appended> {
    if let BatchOutput::Appended(appended) = output { Some(appended) } else { None }
}

pub(super) fn count(output: &BatchOutput) -> Option<&u64> {
    if let BatchOutput::Count(count) = output { Some(count) } else { None }
}

fn deletions(output: &BatchOutput) -> Option<&Vec<Deletion>> {
    if let BatchOutput::Deletions(deletions) = output { Some(deletions) } else { None }
}
