//! What operations report.

use std::time::{Duration, SystemTime};

use super::{Id, Name};

/// The outcome of an append.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// The entry's ID; for a duplicate, the ID that it got the first time.
    pub id: Id,
    /// Whether an idempotent append was a repeat, so that nothing was appended.
    pub duplicate: bool,
    /// How many entries the append's trim removed.
    pub trimmed: u64,
}

/// What a delete did with one ID.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deletion {
    /// The entry is gone.
    Deleted,
    /// The entry stays, because a group still needs it.
    Referenced,
    /// There was no such entry or, for an acknowledgement, no such pending ID.
    NotFound,
}

/// A database's size.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DatabaseInfo {
    /// The number of streams.
    pub streams: u64,
    /// The number of keys of all types.
    pub keys: u64,
    /// How many keys have an expiry time.
    pub expiring: u64,
    /// The mean time that those have left.
    pub mean_time_to_live: Duration,
}

/// A stream's idempotency window and counters.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IdempotencyInfo {
    /// How long a key is remembered, counted from its entry's ID.
    pub duration: Duration,
    /// How many keys are remembered for each producer.
    pub keys_per_producer: u32,
    /// Producers with a remembered key.
    pub producers: u64,
    /// Keys remembered now.
    pub keys: u64,
    /// Keys ever remembered.
    pub added: u64,
    /// Repeats ever detected.
    pub duplicates: u64,
}

/// One of a stream's segment files.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SegmentInfo {
    /// The file's name.
    pub file: String,
    /// The first ID in it, live or not.
    pub first_id: Id,
    /// The last ID in it, live or not.
    pub last_id: Id,
    /// Entries that are still in the stream.
    pub live: u64,
    /// Entries that were trimmed or deleted, and that it still holds.
    pub dead: u64,
    /// The file's size.
    pub bytes: u64,
    /// Whether the file is complete and will never change.
    pub sealed: bool,
}

/// A group's position and size.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// The group's name.
    pub name: Name,
    /// The number of consumers.
    pub consumers: u64,
    /// Entries delivered and not yet acknowledged, released ones included.
    pub pending: u64,
    /// Pending entries that no consumer owns.
    pub released: u64,
    /// The longest time since an owned pending entry was last delivered.
    pub longest_idle: Option<Duration>,
    /// The cursor: new reads start after it.
    pub last_delivered: Id,
    /// Redis's count of the entries read, where its rules give one.
    pub entries_read: Option<u64>,
    /// Redis's estimate of the entries left to read, where its rules give one.
    pub lag: Option<u64>,
    /// The exact number of live entries after the cursor.
    pub backlog: u64,
}

/// A consumer's activity.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerInfo {
    /// The consumer's name.
    pub name: Name,
    /// Pending entries that it owns.
    pub pending: u64,
    /// When it last tried to read or claim.
    pub seen_at: SystemTime,
    /// The time since then.
    pub idle: Duration,
    /// When it last took an entry, if it ever did.
    pub active_at: Option<SystemTime>,
    /// The time since then.
    pub inactive: Option<Duration>,
}

/// A group with its pending entries and consumers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupDetails {
    /// Its position and size.
    pub info: GroupInfo,
    /// Its first pending entries.
    pub pending: Vec<PendingEntry>,
    /// Its consumers, by name.
    pub consumers: Vec<ConsumerDetails>,
}

/// A consumer with its pending entries.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerDetails {
    /// Its activity.
    pub info: ConsumerInfo,
    /// Its first pending entries.
    pub pending: Vec<PendingEntry>,
}

/// An entry that was delivered and not yet acknowledged.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingEntry {
    /// The entry's ID. The entry itself may be gone.
    pub id: Id,
    /// Its owner; `None` once released.
    pub consumer: Option<Name>,
    /// When it was last delivered; the Unix epoch once released.
    pub delivered_at: SystemTime,
    /// The time since then.
    pub idle: Duration,
    /// How often it has been delivered.
    pub deliveries: u64,
    /// When [`ack_wait`](crate::GroupPolicy::ack_wait) will release it or, once released, when
    /// its [`backoff`](crate::GroupPolicy::backoff) ends. `None` if no such time applies.
    pub due_at: Option<SystemTime>,
}

/// A group's pending entries in brief.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingSummary {
    /// How many are pending.
    pub count: u64,
    /// The lowest pending ID.
    pub first: Option<Id>,
    /// The highest pending ID.
    pub last: Option<Id>,
    /// Each consumer that owns some, by name, with its count.
    pub consumers: Vec<(Name, u64)>,
}
