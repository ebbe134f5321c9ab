//! All that a key holds, outside any store. Times are in milliseconds since the Unix epoch.

use super::page::Page;
use super::value::Value;
use crate::format::PackedFields;
use crate::ops::streams::content_key;
use crate::types::{Id, Name};

/// An upper bound on the effect for a group, consumer, pending entry or idempotency key, without
/// its names.
pub(super) const RECORD_BYTES: usize = 64;

/// A whole key, without its name and expiry time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dump {
    /// A string or a collection.
    Value(Value),
    /// A stream's entries, and the rest of it.
    Stream(Page, StreamState),
}

/// All of a stream but its entries and Thalweg's own policies.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StreamState {
    /// Its counters.
    pub counters: Counters,
    /// Its groups, by name.
    pub groups: Vec<GroupState>,
    /// `None` if it comes from a server that has no idempotent appends.
    pub idempotency: Option<Idempotency>,
}

/// What a stream knows of the entries that it has had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// New IDs must be above this.
    pub last_id: Id,
    /// The highest ID that was deleted.
    pub max_deleted: Id,
    /// Entries ever appended.
    pub entries_added: u64,
}

/// A consumer group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupState {
    /// Its name.
    pub name: Name,
    /// New reads start after this ID.
    pub cursor: Id,
    /// Redis's count of the entries read, where its rules give one.
    pub entries_read: Option<u64>,
    /// Its consumers, by name.
    pub consumers: Vec<ConsumerState>,
    /// The entries that have an owner, by ID, and then the released ones in the order in which
    /// they will be claimed.
    pub pending: Vec<Pending>,
}

/// A consumer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsumerState {
    /// Its name.
    pub name: Name,
    /// When it last tried to read or claim.
    pub seen: u64,
    /// When it last took an entry, if it ever did.
    pub active: Option<u64>,
}

/// An entry that was delivered and not yet acknowledged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pending {
    /// The entry's ID. The entry itself may be gone.
    pub id: Id,
    /// Its consumer; `None` once released.
    pub owner: Option<Name>,
    /// When it was last delivered; 0 once released.
    pub delivered_at: u64,
    /// How often it has been delivered.
    pub deliveries: u64,
}

/// What a stream remembers of idempotent appends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Idempotency {
    /// How long a key is remembered, counted from its entry's ID.
    pub seconds: u32,
    /// How many keys are remembered for each producer.
    pub keys_per_producer: u32,
    /// The keys by producer, and each producer's oldest first.
    pub records: Vec<IdempotencyRecord>,
    /// Keys ever remembered.
    pub added: u64,
    /// Repeats ever detected.
    pub duplicates: u64,
}

/// An idempotency key, and the entry that it stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdempotencyRecord {
    /// The producer.
    pub producer: Name,
    /// The key that it gave the entry.
    pub key: Name,
    /// The entry's ID. The entry itself may be gone.
    pub id: Id,
}

/// How [`Key::restore`](crate::Key::restore) treats the key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RestoreOptions {
    /// Whether it may replace what the key holds.
    pub replace: bool,
    /// When the key expires, if ever.
    pub expires_at: Option<u64>,
    /// Whether the key is restored even if that time has passed. Otherwise it is only removed.
    pub keeps_expired: bool,
    /// Whether a client's limits apply: that on the values' memory, and
    /// [`MAX_DUMP_BYTES`](super::MAX_DUMP_BYTES), which the restores and stream copies of one
    /// transaction share.
    pub is_limited: bool,
}

impl Dump {
    /// An upper bound on what restoring it adds to the commit log.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Value(value) => value.bytes(),
            Self::Stream(entries, state) => entries.bytes() + state.bytes(),
        }
    }
}

impl StreamState {
    fn bytes(&self) -> usize {
        let groups = self.groups.iter().map(|group| {
            let records = 1 + group.consumers.len() + group.pending.len();
            records * group.name.len()
                + RECORD_BYTES
                + group.consumers.iter().map(ConsumerState::bytes).sum::<usize>()
                + group.pending.iter().map(Pending::bytes).sum::<usize>()
        });
        let records = self.idempotency.iter().flat_map(|it| &it.records);
        groups.chain(records.map(IdempotencyRecord::bytes)).sum()
    }
}

impl ConsumerState {
    pub(super) fn bytes(&self) -> usize {
        RECORD_BYTES + self.name.len()
    }
}

impl Pending {
    pub(super) fn bytes(&self) -> usize {
        RECORD_BYTES + self.owner.as_ref().map_or(0, |name| name.len())
    }
}

impl IdempotencyRecord {
    /// The key of an append that is idempotent by its content, in Redis and in Thalweg.
    pub fn key_of(fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) -> Name {
        PackedFields::pack(fields, content_key)
    }

    pub(super) fn bytes(&self) -> usize {
        RECORD_BYTES + self.producer.len() + self.key.len()
    }
}
