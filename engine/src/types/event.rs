//! Changes, as subscribers see them.

use super::{Id, Name};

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
    /// The stream was removed.
    Removed,
    /// The stream was removed because its time was up.
    Expired,
    /// A reader [reported](crate::Key::report_if_missing) that the key held nothing. Nothing
    /// changed.
    Missed,
    /// The stream was given an expiry time.
    ExpirySet,
    /// The stream's expiry time was taken away.
    Persisted,
    /// The stream left this key for another.
    #[non_exhaustive]
    RenamedFrom,
    /// A stream arrived from another key.
    #[non_exhaustive]
    RenamedTo,
    /// The stream that had this key was replaced by a renamed one.
    Overwritten,
    /// The stream left this database for another.
    #[non_exhaustive]
    MovedFrom,
    /// A stream arrived from another database.
    #[non_exhaustive]
    MovedTo,
    /// Every stream of the database was removed.
    Cleared,
    /// The database traded its streams with `other`.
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
}
