//! Changes, as subscribers see them.

use super::{Id, KeyType, Name};

/// A committed change.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The number of the database that changed; `None` for the
    /// [system database](crate::Store::system_database).
    pub database: Option<usize>,
    /// The key that changed; empty when the whole database did.
    pub key: Name,
    /// What happened.
    pub kind: EventKind,
}

/// What an [`Event`] reports.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are as their variants describe")]
pub enum EventKind {
    /// The key began to exist.
    Created,
    /// The key was removed.
    Removed,
    /// The key was removed because its time was up.
    Expired,
    /// A reader [reported](crate::Key::report_if_missing) that the key held nothing. Nothing
    /// changed.
    #[cfg(feature = "collections")]
    Missed,
    /// The key was given an expiry time.
    ExpirySet,
    /// The key's expiry time was taken away.
    Persisted,
    /// What this key held was moved to another.
    #[non_exhaustive]
    RenamedFrom,
    /// The key got what another held.
    #[non_exhaustive]
    RenamedTo,
    /// What the key held was replaced as a whole.
    Overwritten,
    /// The key left this database for another.
    #[non_exhaustive]
    MovedFrom,
    /// The key arrived from another database.
    #[non_exhaustive]
    MovedTo,
    /// Every key of the database was removed.
    Cleared,
    /// The database traded its keys with `other`.
    #[non_exhaustive]
    Swapped { other: usize },
    /// An entry was appended.
    #[non_exhaustive]
    Appended { id: Id },
    /// An idempotent append was a repeat of entry `id`.
    #[non_exhaustive]
    Duplicate { id: Id },
    /// A trim removed `removed` entries.
    #[non_exhaustive]
    Trimmed { removed: u64 },
    /// Entries were deleted by ID.
    #[non_exhaustive]
    Deleted { ids: Vec<Id> },
    /// The stream's last ID or counters were set.
    LastIdSet,
    /// The stream's idempotency window was changed.
    IdempotencyConfigured,
    /// An idempotency key was attached to entry `id`.
    #[non_exhaustive]
    IdempotencyRecorded { id: Id },
    /// A group was created.
    #[non_exhaustive]
    GroupCreated { group: Name },
    /// A group was destroyed.
    #[non_exhaustive]
    GroupDestroyed { group: Name },
    /// A group's cursor was set.
    #[non_exhaustive]
    CursorSet { group: Name },
    /// A consumer was created, by request or by its first read or claim.
    #[non_exhaustive]
    ConsumerCreated { group: Name, consumer: Name },
    /// A consumer was removed.
    #[non_exhaustive]
    ConsumerRemoved { group: Name, consumer: Name },
    /// A consumer read new entries, or its pending ones again. `ids` is empty
    /// for a read of over 65,536 entries that made none of them pending.
    #[non_exhaustive]
    Delivered { group: Name, consumer: Name, ids: Vec<Id> },
    /// A consumer claimed pending entries.
    #[non_exhaustive]
    Claimed { group: Name, consumer: Name, ids: Vec<Id> },
    /// Pending entries were acknowledged.
    #[non_exhaustive]
    Acked { group: Name, ids: Vec<Id> },
    /// Pending entries were released to their group.
    #[non_exhaustive]
    Released { group: Name, ids: Vec<Id> },
    /// IDs stopped being pending because their entries are gone.
    #[non_exhaustive]
    PendingDropped { group: Name, ids: Vec<Id> },
    /// Pending entries were acknowledged, and appended to the stream `target`.
    #[non_exhaustive]
    DeadLettered { group: Name, target: Name, ids: Vec<Id> },
    /// The stream's own policy was changed, or that of one of its groups.
    #[non_exhaustive]
    PolicySet { group: Option<Name> },
    /// A string or a collection was changed. `operation` is the name that Redis's keyspace
    /// notifications have for the change, such as `"hset"`. With `"restore"`, the key may also
    /// hold a stream.
    #[non_exhaustive]
    Changed { key_type: KeyType, operation: &'static str },
    /// The key was overwritten with another type. This follows
    /// [`Overwritten`](Self::Overwritten).
    #[non_exhaustive]
    TypeChanged,
    /// The key got a copy of what another holds.
    #[non_exhaustive]
    CopiedTo,
}
