//! Operations on a consumer group.

use super::{Consumer, Stream};
use crate::error::Result;
use crate::ops::{GroupKey, Op, Released, Step};
use crate::types::{
    ConsumerInfo, CursorOptions, Deletion, GroupInfo, GroupLimits, GroupPolicy, GroupStats, Id,
    Name, PendingEntry, PendingQuery, PendingSummary, References, Release, ReleaseOptions, Start,
};

/// A consumer group: a cursor in a stream, and the entries that were delivered
/// and not yet acknowledged.
///
/// Calls fail with [`Error::NoSuchStream`](crate::Error::NoSuchStream) or
/// [`Error::NoSuchGroup`](crate::Error::NoSuchGroup) if it does not exist.
#[derive(Debug, Clone)]
pub struct Group {
    pub(super) stream: Stream,
    name: Name,
}

impl Group {
    pub(super) fn new(stream: Stream, name: Name) -> Self {
        Self { stream, name }
    }

    pub(super) fn run<T>(&self, work: impl Fn(&mut Op, GroupKey) -> Step<T>) -> Result<T> {
        self.stream.session.run(|op| {
            let group = op.require_group(&self.stream.key, &self.name)?;
            work(op, group)
        })
    }

    /// The group's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The group's stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Succeeds if the group exists, and otherwise says what is missing.
    pub fn check(&self) -> Result<()> {
        self.run(|_, _| Ok(()))
    }

    /// The consumer of this name. Its first read or claim creates it.
    pub fn consumer(&self, name: impl AsRef<[u8]>) -> Consumer {
        Consumer::new(self.clone(), Name::new(name))
    }

    /// Acknowledges entries, and counts those that were pending. They stay in the stream.
    pub fn ack(&self, ids: impl IntoIterator<Item = Id>) -> Result<u64> {
        let ids = Vec::from_iter(ids);
        self.run(|op, group| op.ack(group, &ids))
    }

    /// Acknowledges pending entries and deletes them, and says what became of each.
    pub fn ack_and_delete(
        &self,
        ids: impl IntoIterator<Item = Id>,
        references: References,
    ) -> Result<Vec<Deletion>> {
        let ids = Vec::from_iter(ids);
        self.run(|op, group| op.ack_and_delete(group, &ids, references))
    }

    /// Takes pending entries from their owners, so that any consumer can claim them: at once, or
    /// after the group's [`backoff`](crate::GroupPolicy::backoff).
    /// Returns how many were released, including any that became dead letters instead.
    pub fn release(&self, ids: impl IntoIterator<Item = Id>, reason: Release) -> Result<u64> {
        Ok(self.release_with(ids, &ReleaseOptions::new(reason))?.count())
    }

    /// Releases entries, with options, and says what became of them.
    pub fn release_with(
        &self,
        ids: impl IntoIterator<Item = Id>,
        options: &ReleaseOptions,
    ) -> Result<Released> {
        let ids = Vec::from_iter(ids);
        self.run(|op, group| op.release(group, &ids, options))
    }

    /// Lists pending entries, by ID.
    pub fn pending(&self, query: &PendingQuery) -> Result<Vec<PendingEntry>> {
        self.run(|op, group| Ok(op.pending(group, query)))
    }

    /// Counts the pending entries, in all and by consumer.
    pub fn pending_summary(&self) -> Result<PendingSummary> {
        self.run(|op, group| Ok(op.pending_summary(group)))
    }

    /// Describes the group.
    pub fn info(&self) -> Result<GroupInfo> {
        self.run(|op, group| op.group_info(group))
    }

    /// The group's counts and ages, for a monitor. It reads a few blocks at most.
    ///
    /// ```
    /// use thalweg::{Start, Store, Trim, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&folder)?;
    /// let orders = store.stream("orders");
    /// let billing = orders.create_group("billing", Start::Beginning)?;
    /// for item in ["tea", "rice", "salt"] {
    ///     orders.append([("item", item)])?;
    /// }
    /// billing.consumer("worker").read(1, Wait::No)?;
    /// orders.trim(Trim::max_len(1))?;
    ///
    /// let stats = billing.stats()?;
    /// assert_eq!((stats.delivered, stats.removed_undelivered), (1, 1));
    /// assert!(stats.oldest_undelivered.is_some());
    /// # Ok(())
    /// # }
    /// ```
    pub fn stats(&self) -> Result<GroupStats> {
        self.run(|op, group| op.group_stats(group))
    }

    /// Describes the consumers, by name.
    pub fn consumers(&self) -> Result<Vec<ConsumerInfo>> {
        self.run(|op, group| Ok(op.consumers(group)))
    }

    /// Moves the cursor. Pending entries stay pending.
    pub fn set_cursor(&self, start: Start) -> Result<()> {
        self.set_cursor_with(start, &CursorOptions::new())
    }

    /// Moves the cursor, with options.
    pub fn set_cursor_with(&self, start: Start, options: &CursorOptions) -> Result<()> {
        self.run(|op, group| op.set_cursor(group, start, options.entries_read))
    }

    /// Sets the limits that `policy` names in the group's own policy, and keeps the others. The
    /// group's own policy is stored with it, and takes precedence over
    /// [`Settings::policies`](crate::Settings::policies).
    pub fn update_policy(&self, policy: &GroupPolicy) -> Result<()> {
        self.run(|op, group| op.set_group_policy(group, Some(policy)))
    }

    /// Forgets the group's own policy.
    pub fn reset_policy(&self) -> Result<()> {
        self.run(|op, group| op.set_group_policy(group, None))
    }

    /// The limits in force, and where each comes from.
    pub fn limits(&self) -> Result<GroupLimits> {
        self.run(|op, group| Ok(op.group_limits(group)))
    }

    /// Destroys the group, with its consumers and pending entries.
    pub fn destroy(&self) -> Result<()> {
        self.run(|op, group| op.destroy_group(group))
    }
}
