//! Restoring keys exactly as they were elsewhere, and reading them out again.

use std::slice;

use super::{Key, Stream};
use crate::error::Result;
use crate::ops::verbatim::{
    ConsumerState, Counters, Dump, GroupState, Idempotency, IdempotencyRecord, Page, Part, Pending,
    RestoreOptions, StreamState, Value,
};
use crate::types::Name;

/// The `restore` calls ignore quotas and policies, and create the stream if its key is free. Those
/// on a whole group, on all idempotency keys and on the whole state take several commits, of a
/// bounded size. The others take one.
impl Stream {
    /// Appends entries whose IDs rise from above the last ID. Each counts as appended at the time
    /// in its ID.
    pub fn restore_entries(&self, entries: &Page) -> Result<()> {
        self.restore([Part::Entries(entries)])
    }

    /// Sets the counters. Call it after the entries are restored, since appends change them.
    pub fn restore_counters(&self, counters: &Counters) -> Result<()> {
        self.restore([Part::Counters(counters)])
    }

    /// Creates the group or moves its cursor, and adds or replaces the consumers and pending
    /// entries that `group` lists. It removes nothing.
    pub fn restore_group(&self, group: &GroupState) -> Result<()> {
        group.check()?;
        self.restore(Part::of_group(group))
    }

    /// Creates a consumer of an existing group, or sets its times.
    pub fn restore_consumer(&self, group: &[u8], consumer: &ConsumerState) -> Result<()> {
        self.restore([Part::Consumers(&Name::new(group), slice::from_ref(consumer))])
    }

    /// Adds or replaces pending entries of an existing group, whether or not the stream has their
    /// entries. An owner that is missing is created.
    pub fn restore_pending(&self, group: &[u8], pending: &[Pending]) -> Result<()> {
        self.restore([Part::Pending(&Name::new(group), pending)])
    }

    /// Replaces the idempotency window, keys and counts.
    pub fn restore_idempotency(&self, idempotency: &Idempotency) -> Result<()> {
        idempotency.check()?;
        self.restore(Part::of_idempotency(idempotency))
    }

    /// Remembers one idempotency key, whether or not the stream has its entry. If the key is known
    /// for another entry, it is first forgotten, and so are all keys as old as it.
    pub fn restore_idempotency_record(&self, record: &IdempotencyRecord) -> Result<()> {
        self.session.run(|op| op.restore_record(&self.key, record))
    }

    /// Restores the counters, each group, and the idempotency keys.
    pub fn restore_state(&self, state: &StreamState) -> Result<()> {
        state.check(0, None)?;
        self.restore(Part::of_state(state))
    }

    /// Its counters, groups and idempotency keys. This holds the store's lock for a time that
    /// follows their number.
    pub fn state(&self) -> Result<StreamState> {
        self.session.run(|op| op.capture_state(&self.key))
    }

    fn restore<'a>(&self, parts: impl IntoIterator<Item = Part<'a>>) -> Result<()> {
        let restore = |part| self.session.run(|op| op.restore_part(&self.key, part));
        parts.into_iter().try_for_each(restore)
    }
}

impl Key {
    /// Gives the key all of `dump` in one commit. Returns false, and changes nothing, if the key
    /// is taken and may not be replaced.
    pub fn restore(&self, dump: &Dump, options: &RestoreOptions) -> Result<bool> {
        self.session.run(|op| op.restore(&self.key, dump, options))
    }

    /// Sets a string, or adds the items to a collection, so that a large one can be restored in
    /// pieces. It ignores the limit on the values' memory.
    pub fn restore_value(&self, value: &Value) -> Result<()> {
        self.session.run(|op| op.restore_value(&self.key, value))
    }

    /// Sets the expiry time, in milliseconds since the Unix epoch, even if it has passed.
    pub fn restore_expiry(&self, at: u64) -> Result<()> {
        self.session.run(|op| op.restore_expiry(&self.key, at))
    }

    /// A copy of the string or collection, however large. A stream is an error.
    pub fn value(&self) -> Result<Option<Value>> {
        let captured = self.session.run(|op| op.capture_value(&self.key))?;
        Ok(captured.map(|it| it.into_value()))
    }

    /// A copy of what the key holds, of at most [`MAX_DUMP_BYTES`](crate::rdb::MAX_DUMP_BYTES).
    /// Even a non-blocking session may read a stream's entries from the disk.
    pub fn dump(&self) -> Result<Option<Dump>> {
        let captured = self.session.run(|op| op.capture(&self.key))?;
        captured.map(|it| it.into_dump()).transpose()
    }

    /// Moves what this key holds to `target` if that is free, and says whether it was.
    pub(crate) fn publish(&self, target: &Self, expires_at: Option<u64>) -> Result<bool> {
        self.session.run(|op| op.publish(&self.key, &target.key, expires_at))
    }

    pub(crate) fn as_stream(&self) -> Stream {
        Stream { session: self.session.clone(), key: self.key.clone() }
    }
}
