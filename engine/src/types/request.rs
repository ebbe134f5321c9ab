//! The arguments and options of operations.

use std::ops::{Bound, RangeBounds};
use std::time::{Duration, SystemTime};

use super::{Id, Name};

/// How long a read waits when there is nothing to return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// Not at all.
    No,
    /// At most this long.
    For(Duration),
    /// Until there is something, or the store closes.
    Forever,
}

/// The ID that an append gives its entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NewId {
    /// The current time, or the next ID if the clock is behind the stream.
    #[default]
    Auto,
    /// These milliseconds, with the next free sequence number.
    AutoSequence(u64),
    /// Exactly this ID.
    Exact(Id),
}

/// What removing an entry means for the groups that refer to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum References {
    /// The entry goes, and its ID stays pending wherever it is (`KEEPREF`).
    #[default]
    Keep,
    /// The entry goes, and its ID leaves every pending list (`DELREF`).
    Delete,
    /// The entry goes only if every group has read and acknowledged it (`ACKED`).
    Acked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Threshold {
    MaxLen(u64),
    MinId(Id),
    /// The entries before this ordinal.
    Before(u64),
}

/// Which of a stream's oldest entries to remove.
///
/// ```
/// use thalweg::{References, Trim};
///
/// let trim = Trim::max_len(1000).approximate().references(References::Acked);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Trim {
    pub(crate) threshold: Threshold,
    pub(crate) approximate: bool,
    pub(crate) limit: Option<u64>,
    pub(crate) references: References,
}

impl Trim {
    fn new(threshold: Threshold) -> Self {
        Self { threshold, approximate: false, limit: None, references: References::Keep }
    }

    /// Keeps the newest `len` entries.
    pub fn max_len(len: u64) -> Self {
        Self::new(Threshold::MaxLen(len))
    }

    /// Keeps the entries from `id` on.
    pub fn min_id(id: Id) -> Self {
        Self::new(Threshold::MinId(id))
    }

    pub(crate) fn before(ordinal: u64) -> Self {
        Self::new(Threshold::Before(ordinal))
    }

    /// Works in whole [nodes](crate::Settings::node_entries), 100 at most, so
    /// that more entries may stay.
    pub fn approximate(self) -> Self {
        Self { approximate: true, ..self }
    }

    /// Makes the trim approximate, and stops it before the node that would take
    /// it past `entries` removed. `u64::MAX` lifts the limit.
    pub fn limit(self, entries: u64) -> Self {
        Self { approximate: true, limit: Some(entries), ..self }
    }

    /// Sets what the trim means for groups.
    pub fn references(self, references: References) -> Self {
        Self { references, ..self }
    }
}

/// Options of [`Stream::append_with`](crate::Stream::append_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct AppendOptions {
    pub(crate) id: NewId,
    pub(crate) existing_only: bool,
    pub(crate) trim: Option<Trim>,
    pub(crate) idempotency: Option<(Name, Option<Name>)>,
    pub(crate) appended_at: Option<SystemTime>,
    pub(crate) uses_reserve: bool,
}

impl AppendOptions {
    /// A plain append: a generated ID, on a stream that is created if need be.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the entry's ID.
    pub fn id(self, id: NewId) -> Self {
        Self { id, ..self }
    }

    /// Fails with [`Error::NoSuchStream`](crate::Error::NoSuchStream) rather than create the stream.
    pub fn existing_only(self) -> Self {
        Self { existing_only: true, ..self }
    }

    /// Trims after the append, in the same commit.
    pub fn trim(self, trim: Trim) -> Self {
        Self { trim: Some(trim), ..self }
    }

    /// Appends nothing if `producer` has lately appended with the same `key`,
    /// and reports the first ID instead. The ID must be [`NewId::Auto`].
    pub fn idempotent(self, producer: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        Self { idempotency: Some((Name::new(producer), Some(Name::new(key)))), ..self }
    }

    /// As [`idempotent`](Self::idempotent), with the entry's fields, in any order, as the key.
    pub fn idempotent_by_content(self, producer: impl AsRef<[u8]>) -> Self {
        Self { idempotency: Some((Name::new(producer), None)), ..self }
    }

    /// Takes the room that is kept for trims and deletes, so that the append works on
    /// a full disk as they do. It is meant for small and rare entries, such as the
    /// audit record of a trim: once the reserve is spent, trims fail too.
    pub fn using_reserve(self) -> Self {
        Self { uses_reserve: true, ..self }
    }

    /// Backdates the entry for retention by age, as an import does. The time is
    /// kept between the stream's previous append and now.
    pub fn appended_at(self, time: SystemTime) -> Self {
        Self { appended_at: Some(time), ..self }
    }
}

/// Options of [`Stream::set_last_id`](crate::Stream::set_last_id).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct LastIdOptions {
    pub(crate) entries_added: Option<u64>,
    pub(crate) max_deleted: Option<Id>,
}

impl LastIdOptions {
    /// Leaves the counters as they are.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the count of entries ever added.
    pub fn entries_added(self, count: u64) -> Self {
        Self { entries_added: Some(count), ..self }
    }

    /// Sets the highest deleted ID, unless `id` is `0-0`.
    pub fn max_deleted(self, id: Id) -> Self {
        Self { max_deleted: Some(id), ..self }
    }
}

/// When [`Stream::expire_at`](crate::Stream::expire_at) takes effect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExpireIf {
    /// Always.
    #[default]
    Always,
    /// If the stream has no expiry time.
    Unset,
    /// If it has one.
    Set,
    /// If it has one, and the new one is later.
    Later,
    /// If it has none, or the new one is sooner.
    Sooner,
    /// If it has one, and the new one is sooner.
    SetAndSooner,
}

/// Where a read without a group starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadFrom {
    /// After this ID.
    After(Id),
    /// After the stream's last ID at the time of the call (`$`).
    End,
    /// At the newest entry, which is all that is read (`+`).
    Newest,
}

/// Where a group's cursor is put.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// Before every entry.
    Beginning,
    /// At the stream's last ID, so that only later entries are read.
    End,
    /// At this ID.
    After(Id),
}

/// Options of [`Stream::create_group_with`](crate::Stream::create_group_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GroupOptions {
    pub(crate) existing_only: bool,
    pub(crate) entries_read: Option<u64>,
}

impl GroupOptions {
    /// Creates the stream too, if need be.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails with [`Error::NoSuchStream`](crate::Error::NoSuchStream) rather than create the stream.
    pub fn existing_only(self) -> Self {
        Self { existing_only: true, ..self }
    }

    /// Sets [`GroupInfo::entries_read`](crate::GroupInfo::entries_read).
    pub fn entries_read(self, count: u64) -> Self {
        Self { entries_read: Some(count), ..self }
    }
}

/// What a consumer reads from one stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupReadFrom {
    /// Entries that the group has not yet delivered (`>`).
    New,
    /// The consumer's own pending entries after this ID. Such a read never waits.
    PendingAfter(Id),
}

/// Options of a group read.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GroupReadOptions {
    pub(crate) count: Option<usize>,
    pub(crate) no_ack: bool,
    pub(crate) claim: Option<Duration>,
}

impl GroupReadOptions {
    /// Reads all there is, and makes it pending.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads at most `count` entries from each stream.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Does not make new entries pending.
    pub fn no_ack(self) -> Self {
        Self { no_ack: true, ..self }
    }

    /// Before new entries, claims released ones and those idle for `min_idle`,
    /// longest idle first. It has no effect from the first stream on that is
    /// read with [`GroupReadFrom::PendingAfter`].
    pub fn claim(self, min_idle: Duration) -> Self {
        Self { claim: Some(min_idle), ..self }
    }
}

/// Options of [`Consumer::claim`](crate::Consumer::claim).
#[derive(Debug, Clone)]
#[must_use]
pub struct ClaimOptions {
    pub(crate) min_idle: Duration,
    pub(crate) idle: Option<Duration>,
    pub(crate) delivered_at: Option<SystemTime>,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
    pub(crate) ids_only: bool,
    pub(crate) advance_cursor: Option<Id>,
}

impl ClaimOptions {
    /// Claims only entries that were released or have been idle for `min_idle`.
    pub fn new(min_idle: Duration) -> Self {
        Self {
            min_idle,
            idle: None,
            delivered_at: None,
            deliveries: None,
            force: false,
            ids_only: false,
            advance_cursor: None,
        }
    }

    /// Dates the delivery this long ago.
    pub fn idle(self, idle: Duration) -> Self {
        Self { idle: Some(idle), delivered_at: None, ..self }
    }

    /// Dates the delivery at `time`, or now if that is sooner.
    pub fn delivered_at(self, time: SystemTime) -> Self {
        Self { idle: None, delivered_at: Some(time), ..self }
    }

    /// Sets the delivery count, rather than add one to it.
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Also claims live entries that are not pending.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Returns no entries, and does not count a delivery.
    pub fn ids_only(self) -> Self {
        Self { ids_only: true, ..self }
    }

    /// Moves the group's cursor to `id`, if that is forward.
    pub fn advance_cursor(self, id: Id) -> Self {
        Self { advance_cursor: Some(id), ..self }
    }
}

/// Options of [`Consumer::auto_claim`](crate::Consumer::auto_claim).
#[derive(Debug, Clone)]
#[must_use]
pub struct AutoClaimOptions {
    pub(crate) claim: ClaimOptions,
    pub(crate) start: Id,
    pub(crate) count: usize,
}

impl AutoClaimOptions {
    /// Claims up to 100 entries that were released or have been idle for `min_idle`.
    pub fn new(min_idle: Duration) -> Self {
        Self { claim: ClaimOptions::new(min_idle), start: Id::MIN, count: 100 }
    }

    /// Starts at this pending ID, such as the last pass's [`next`](crate::AutoClaimed::next).
    pub fn start(self, start: Id) -> Self {
        Self { start, ..self }
    }

    /// Claims or drops at most `count` entries, and examines at most ten times as many.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Returns no entries, and does not count a delivery.
    pub fn ids_only(self) -> Self {
        Self { claim: self.claim.ids_only(), ..self }
    }
}

/// Why a consumer gives an entry back, which decides its delivery count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Release {
    /// It was not tried: the count goes down by one.
    Silent,
    /// It was tried and failed: the count stays.
    Fail,
    /// It can never succeed: the count becomes `i64::MAX`.
    Fatal,
}

/// Options of [`Group::release_with`](crate::Group::release_with).
#[derive(Debug, Clone)]
#[must_use]
pub struct ReleaseOptions {
    pub(crate) reason: Release,
    pub(crate) deliveries: Option<u64>,
    pub(crate) force: bool,
}

impl ReleaseOptions {
    /// Releases pending entries for `reason`.
    pub fn new(reason: Release) -> Self {
        Self { reason, deliveries: None, force: false }
    }

    /// Sets the delivery count, whatever the reason.
    pub fn deliveries(self, count: u64) -> Self {
        Self { deliveries: Some(count), ..self }
    }

    /// Also releases live entries that are not pending, which makes them so.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }
}

/// Which pending entries [`Group::pending`](crate::Group::pending) lists.
#[derive(Debug, Clone)]
#[must_use]
pub struct PendingQuery {
    pub(crate) count: usize,
    pub(crate) range: IdRange,
    pub(crate) min_idle: Duration,
    pub(crate) consumer: Option<Name>,
}

impl PendingQuery {
    /// The first `count`, by ID.
    pub fn new(count: usize) -> Self {
        Self { count, range: IdRange::new(..), min_idle: Duration::ZERO, consumer: None }
    }

    /// Only those in `range`.
    pub fn range(self, range: impl RangeBounds<Id>) -> Self {
        Self { range: IdRange::new(range), ..self }
    }

    /// Only those that were released or have been idle this long.
    pub fn min_idle(self, min_idle: Duration) -> Self {
        Self { min_idle, ..self }
    }

    /// Only those that this consumer owns.
    pub fn consumer(self, name: impl AsRef<[u8]>) -> Self {
        Self { consumer: Some(Name::new(name)), ..self }
    }
}

/// An inclusive range of IDs; empty when `first` is above `last`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct IdRange {
    pub first: Id,
    pub last: Id,
}

impl IdRange {
    pub fn new(range: impl RangeBounds<Id>) -> Self {
        let first = match range.start_bound() {
            Bound::Included(id) => Some(*id),
            Bound::Excluded(id) => id.next(),
            Bound::Unbounded => Some(Id::MIN),
        };
        let last = match range.end_bound() {
            Bound::Included(id) => Some(*id),
            Bound::Excluded(id) => id.previous(),
            Bound::Unbounded => Some(Id::MAX),
        };
        let (first, last) = first.zip(last).unwrap_or((Id::MAX, Id::MIN));
        Self { first, last }
    }

    pub fn after(id: Id) -> Self {
        Self::new((Bound::Excluded(id), Bound::Unbounded))
    }
}
