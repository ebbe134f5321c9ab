//! Operations on one stream.

use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::SystemTime;

use super::reading::entries_of;
use super::{Attempt, Database, Group, Reading};
use crate::error::{Error, Result};
use crate::format::PackedFields;
use crate::ops::{DbKey, Op, PlainRead, Step, StreamDetails, StreamInfo};
use crate::runtime::SessionState;
use crate::storage::{Entries, Entry};
use crate::types::{
    AppendOptions, Appended, Deletion, ExpireIf, GroupInfo, GroupOptions, Id, IdRange,
    IdempotencyOptions, LastIdOptions, Name, ReadFrom, References, SegmentInfo, Start,
    StreamLimits, StreamPolicy, StreamStats, Trim, Wait,
};

/// A key, and whichever stream has it at the time of each call.
///
/// A missing stream reads as empty, and an append creates it. Calls that report
/// or set its properties fail with [`Error::NoSuchStream`].
#[derive(Debug, Clone)]
pub struct Stream {
    pub(super) session: Arc<SessionState>,
    pub(super) key: DbKey,
}

/// Entries.
impl Stream {
    pub(super) fn new(session: Arc<SessionState>, key: DbKey) -> Self {
        Self { session, key }
    }

    /// Appends an entry of one field or more, and returns its new ID. For values of
    /// mixed types, see [`fields!`](crate::fields).
    pub fn append(
        &self,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<Id> {
        Ok(self.append_with(&AppendOptions::new(), fields)?.id)
    }

    /// Appends an entry with a chosen ID, a trim or an idempotency key.
    ///
    /// ```
    /// use thalweg::{AppendOptions, Trim};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let orders = thalweg::Store::open(&folder)?.stream("orders");
    /// let once = AppendOptions::new().idempotent("shop", "order-7").trim(Trim::max_len(1000));
    /// let first = orders.append_with(&once, [("item", "tea")])?;
    /// let retry = orders.append_with(&once, [("item", "tea")])?;
    /// assert!(retry.duplicate && retry.id == first.id);
    /// # Ok(())
    /// # }
    /// ```
    pub fn append_with(
        &self,
        options: &AppendOptions,
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<Appended> {
        PackedFields::pack(fields, |fields| {
            self.session.run(|op| op.append(&self.key, options, fields))
        })
    }

    /// The number of entries.
    pub fn len(&self) -> Result<u64> {
        self.count(..)
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The exact number of entries in `range`, without reading those between its ends.
    pub fn count(&self, range: impl RangeBounds<Id>) -> Result<u64> {
        let range = IdRange::new(range);
        self.session.run(|op| op.count(&self.key, range))
    }

    /// The entry with this ID.
    pub fn get(&self, id: Id) -> Result<Option<Entry>> {
        self.range(id..=id)?.next().transpose()
    }

    /// The entries in `range`, as they are now. They are read as they are needed,
    /// from either end.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let ticks = thalweg::Store::open(&folder)?.stream("ticks");
    /// let opening = ticks.append([("price", "9530")])?;
    /// ticks.append([("price", "9535")])?;
    /// for tick in ticks.range(opening..)?.rev() {
    ///     println!("{:?}", tick?.get("price"));
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn range(&self, range: impl RangeBounds<Id>) -> Result<Entries> {
        self.first(range, usize::MAX)
    }

    /// The first `count` entries in `range`.
    pub fn first(&self, range: impl RangeBounds<Id>, count: usize) -> Result<Entries> {
        let range = IdRange::new(range);
        self.session.run(|op| op.range(&self.key, range, count, false))
    }

    /// The last `count` entries in `range`, oldest first.
    pub fn last(&self, range: impl RangeBounds<Id>, count: usize) -> Result<Entries> {
        let range = IdRange::new(range);
        self.session.run(|op| op.range(&self.key, range, count, true))
    }

    /// Reads up to `count` entries, waiting for the first if there is none. The
    /// result is empty if the wait runs out.
    ///
    /// To follow a stream without a gap, read on from the last ID:
    ///
    /// ```
    /// use thalweg::{Id, ReadFrom, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let ticks = thalweg::Store::open(&folder)?.stream("ticks");
    /// # ticks.append([("price", "9530")])?;
    /// let mut seen = Id::MIN;
    /// while let batch @ [.., last] = &ticks.read(ReadFrom::After(seen), 100, Wait::No)?[..] {
    ///     println!("{} more ticks", batch.len());
    ///     seen = last.id();
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn read(&self, from: ReadFrom, count: usize, wait: Wait) -> Result<Vec<Entry>> {
        let request = PlainRead { streams: vec![(self.key.clone(), from)], count };
        let streams = match wait {
            Wait::No => self.session.run(|op| op.read(&request))?,
            _ => Attempt::run(&self.session, |op| op.read_or_wait(&request))?.finish(wait)?,
        };
        entries_of(streams)
    }

    /// As [`read`](Self::read) with [`Wait::Forever`], for async code.
    pub fn read_async(&self, from: ReadFrom, count: usize) -> Reading {
        let request = PlainRead { streams: vec![(self.key.clone(), from)], count };
        Reading::plain(&self.session, &request)
    }

    /// Deletes entries by ID, and says what became of each.
    pub fn delete(
        &self,
        ids: impl IntoIterator<Item = Id>,
        references: References,
    ) -> Result<Vec<Deletion>> {
        let ids = Vec::from_iter(ids);
        self.session.run(|op| op.delete(&self.key, &ids, references))
    }

    /// Removes the oldest entries, and counts them. Disk space comes back at the
    /// next checkpoint, a segment at a time.
    pub fn trim(&self, trim: Trim) -> Result<u64> {
        self.session.run(|op| op.trim(&self.key, trim))
    }

    /// Sets the ID that appends must exceed. It can be lowered as far as the
    /// newest entry and the highest deleted ID.
    pub fn set_last_id(&self, id: Id, options: &LastIdOptions) -> Result<()> {
        self.session.run(|op| op.set_last_id(&self.key, id, options))
    }

    /// Sets how long idempotency keys are remembered, or how many for each
    /// producer. Any change forgets them all.
    pub fn configure_idempotency(&self, options: &IdempotencyOptions) -> Result<()> {
        let IdempotencyOptions { duration, keys_per_producer } = *options;
        self.session.run(|op| op.configure_idempotency(&self.key, duration, keys_per_producer))
    }

    /// Remembers that `producer` appended the live entry `id` with `key`.
    pub fn record_idempotency(
        &self,
        producer: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
        id: Id,
    ) -> Result<()> {
        self.session.run(|op| op.record_idempotency(&self.key, producer.as_ref(), key.as_ref(), id))
    }
}

/// Groups.
impl Stream {
    /// The group of this name. It need not exist yet.
    pub fn group(&self, name: impl AsRef<[u8]>) -> Group {
        Group::new(self.clone(), Name::new(name))
    }

    /// The group of this name, which is created at `start` if it does not exist.
    /// One that does keeps its cursor, so a program can call this whenever it starts.
    pub fn ensure_group(&self, name: impl AsRef<[u8]>, start: Start) -> Result<Group> {
        match self.create_group(&name, start) {
            Err(Error::GroupExists) => Ok(self.group(name)),
            created => created,
        }
    }

    /// Creates a group, and the stream if need be, or fails with [`Error::GroupExists`].
    pub fn create_group(&self, name: impl AsRef<[u8]>, start: Start) -> Result<Group> {
        self.create_group_with(name, start, &GroupOptions::new())
    }

    /// Creates a group, with options.
    pub fn create_group_with(
        &self,
        name: impl AsRef<[u8]>,
        start: Start,
        options: &GroupOptions,
    ) -> Result<Group> {
        self.session.run(|op| op.create_group(&self.key, name.as_ref(), start, options))?;
        Ok(self.group(name))
    }

    /// Describes the groups, by name.
    pub fn groups(&self) -> Result<Vec<GroupInfo>> {
        self.session.run(|op| op.groups(&self.key))
    }
}

/// Policies.
impl Stream {
    /// Sets the limits that `policy` names in the stream's own policy, and keeps the others.
    /// The stream's own policy is stored with it, and takes precedence over
    /// [`Settings::policies`](crate::Settings::policies).
    pub fn update_policy(&self, policy: &StreamPolicy) -> Result<()> {
        self.session.run(|op| op.set_policy(&self.key, Some(policy)))
    }

    /// Forgets the stream's own policy, but not those of its groups.
    pub fn reset_policy(&self) -> Result<()> {
        self.session.run(|op| op.set_policy(&self.key, None))
    }

    /// The limits in force, and where each comes from.
    pub fn limits(&self) -> Result<StreamLimits> {
        self.session.run(|op| op.limits(&self.key))
    }
}

/// The stream as a whole.
impl Stream {
    /// Runs an operation that works on any key, after checking that this key holds a stream.
    fn run_on_key<T>(&self, work: impl Fn(&mut Op) -> Step<T>) -> Result<T> {
        self.session.run(|op| op.require_stream(&self.key).and_then(|_| work(op)))
    }

    /// The key.
    pub fn key(&self) -> &Name {
        &self.key.name
    }

    /// Whether a stream has this key. It may be empty.
    pub fn exists(&self) -> Result<bool> {
        self.session.run(|op| Ok(op.find_stream(&self.key)?.is_some()))
    }

    /// Describes the stream.
    pub fn info(&self) -> Result<StreamInfo> {
        self.session.run(|op| op.stream_info(&self.key))
    }

    /// Describes the stream with its groups and consumers, at one moment. The
    /// entries and each list of pending entries stop at `count`.
    pub fn details(&self, count: usize) -> Result<StreamDetails> {
        self.session.run(|op| op.stream_details(&self.key, count))
    }

    /// The stream's statistics, which are cheap enough for a monitor to ask for often.
    pub fn stats(&self) -> Result<StreamStats> {
        self.session.run(|op| op.stream_stats(&self.key))
    }

    /// The bytes that the entries take. Entries count at their compressed size, except those
    /// appended since the last checkpoint. Trimmed and deleted entries still count while they
    /// share a file with live ones.
    pub fn stored_bytes(&self) -> Result<u64> {
        self.session.run(|op| op.stored_bytes(&self.key))
    }

    /// The stream's segment files, oldest first. A small stream has none.
    pub fn segments(&self) -> Result<Vec<SegmentInfo>> {
        self.session.run(|op| op.segments(&self.key))
    }

    /// Removes the stream with its groups, and says whether it existed.
    pub fn remove(&self) -> Result<bool> {
        match self.run_on_key(|op| op.remove(std::slice::from_ref(&self.key))) {
            Err(Error::NoSuchStream(_)) => Ok(false),
            removed => removed.map(|count| count > 0),
        }
    }

    /// Gives the stream another key, replacing any stream that has it. This
    /// handle stays with the old key.
    pub fn rename(&self, key: impl AsRef<[u8]>) -> Result<()> {
        let target = DbKey { name: Name::new(key), ..self.key };
        self.run_on_key(|op| op.rename(&self.key, &target, true)).map(drop)
    }

    /// Gives the stream another key if that is free, and says whether it was.
    pub fn rename_if_free(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        let target = DbKey { name: Name::new(key), ..self.key };
        self.run_on_key(|op| op.rename(&self.key, &target, false))
    }

    /// Moves the stream to another database if its key is free there, and says whether it was.
    pub fn move_to(&self, database: usize) -> Result<bool> {
        let target = DbKey { database: Database::check_index(database)?, ..self.key.clone() };
        self.run_on_key(|op| op.rename(&self.key, &target, false))
    }

    /// Sets the stream to expire at `time` if `condition` holds, and says whether it did. A
    /// time in the past removes the stream at once.
    pub fn expire_at(&self, time: SystemTime, condition: ExpireIf) -> Result<bool> {
        self.run_on_key(|op| op.expire_at(&self.key, time, condition))
    }

    /// When the stream will be removed, if ever.
    pub fn expires_at(&self) -> Result<Option<SystemTime>> {
        self.run_on_key(|op| op.expires_at(&self.key))
    }

    /// Takes the expiry time away, and says whether there was one.
    pub fn persist(&self) -> Result<bool> {
        self.run_on_key(|op| op.persist(&self.key))
    }
}
