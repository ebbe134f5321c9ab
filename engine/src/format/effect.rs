//! Effects: the records of the commit log, the catalog, and the PEL and value journals.
//!
//! An effect is a change with every ID, ordinal and time already decided, so applying it needs
//! neither the clock nor a block. A commit's effects also record enough about their cause that
//! its events can be derived from the effects alone.

use std::borrow::Cow;
use std::ops::Range;

use super::block::Span;
use super::fields::PackedFields;
use super::file::FileId;
use super::key_removal::KeyRemoval;
use super::notice::Notice;
use super::tally::Tally;
use super::value_change::ValueChange;
use super::verb::Verb;
use crate::types::time::Millis;
use crate::types::{GroupPolicy, Id, StreamPolicy};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Effect<'a> {
    CreateStream {
        stream: u64,
        database: u8,
        key: &'a [u8],
        window: IdempotencyWindow,
    },
    RemoveKey {
        object: u64,
        cause: KeyRemoval,
    },
    /// Gives an object a new key, which no other object may have.
    Rename {
        object: u64,
        database: u8,
        key: &'a [u8],
    },
    ClearDatabase {
        database: u8,
    },
    SwapDatabases {
        one: u8,
        other: u8,
    },
    SetExpiry {
        object: u64,
        at: Option<Millis>,
    },

    Append {
        stream: u64,
        ordinal: u64,
        id: Id,
        second: u64,
        fields: PackedFields<'a>,
    },
    /// Trims every entry before the ordinal `head`.
    MoveHead {
        stream: u64,
        head: u64,
    },
    /// Trims or deletes the `removed` live entries before `head`, which is a live entry or the end.
    /// The log has this wherever the head passes a dead ordinal.
    AdvanceHead {
        stream: u64,
        head: u64,
        removed: u64,
        is_trim: bool,
    },
    /// Deletes the entries at these ordinals. In the log, since format 2, they are all live.
    AddTombstones {
        stream: u64,
        ordinals: Range<u64>,
    },
    /// Deletes the entries whose bits are set. The first bit stands for the ordinal `first`.
    AddTombstoneMap {
        stream: u64,
        first: u64,
        bits: &'a [u8],
    },
    /// The compacted segment that starts at the ordinal `first` has this many gaps from the head on,
    /// and they have no tombstones. If it was not folded yet, it loses all the tombstones in its
    /// span, and later records add those that it keeps.
    Fold {
        stream: u64,
        first: u64,
        gaps: u64,
    },
    SetCounters {
        stream: u64,
        counters: Counters,
    },
    /// The last ID was lowered to `id` when the next ordinal was `end`.
    Rewind {
        stream: u64,
        end: u64,
        id: Id,
    },
    /// The entries of `span` are now stored at `location`, which replaces their earlier
    /// location.
    Place {
        stream: u64,
        span: Span,
        location: Location,
    },

    /// Sets the idempotency window, and forgets every idempotency key.
    SetWindow {
        stream: u64,
        window: IdempotencyWindow,
    },
    PutIdempotencyKey {
        stream: u64,
        producer: &'a [u8],
        key: &'a [u8],
        id: Id,
    },
    /// Forgets each producer's oldest keys while their IDs are no later than `until`.
    ExpireIdempotencyKeys {
        stream: u64,
        until: Millis,
    },

    /// Creates the group or moves its cursor.
    PutGroup {
        stream: u64,
        group: &'a [u8],
        cursor: Id,
        entries_read: Option<u64>,
        /// Format 1 has none.
        tally: Option<Tally>,
    },
    RemoveGroup {
        stream: u64,
        group: &'a [u8],
    },
    /// Creates the consumer or sets its times.
    PutConsumer {
        stream: u64,
        group: &'a [u8],
        consumer: &'a [u8],
        seen: Millis,
        active: Option<Millis>,
    },
    /// Removes the consumer and the pending rows that it owns.
    RemoveConsumer {
        stream: u64,
        group: &'a [u8],
        consumer: &'a [u8],
    },
    /// Adds or replaces pending rows. They get consecutive order numbers, starting at `order`.
    /// Those numbers order the rows that have the same `time`, which is when they were delivered
    /// or, if they have no owner, when their back-off ends.
    PutPending {
        stream: u64,
        group: &'a [u8],
        owner: Option<&'a [u8]>,
        time: Millis,
        deliveries: u64,
        order: u64,
        ids: Cow<'a, [Id]>,
        /// Whether this is a whole delivery of new entries.
        is_delivery: bool,
    },
    RemovePending {
        stream: u64,
        group: &'a [u8],
        ids: Cow<'a, [Id]>,
        cause: PendingRemoval<'a>,
    },
    /// Gives a pending row fields of its own, which stand in for the stream's entry for as long
    /// as the row lasts.
    KeepEntry {
        stream: u64,
        group: &'a [u8],
        id: Id,
        fields: PackedFields<'a>,
    },

    /// Removes these IDs from every group that has them pending, because their entries are gone.
    DropFromGroups {
        stream: u64,
        ids: Cow<'a, [Id]>,
    },

    /// Replaces the stream's own policy.
    SetPolicy {
        stream: u64,
        policy: StreamPolicy,
    },
    /// Replaces a group's own policy. The group need not be known yet.
    SetGroupPolicy {
        stream: u64,
        group: &'a [u8],
        policy: GroupPolicy,
    },

    /// Changes a string or a collection.
    Value {
        database: u8,
        key: &'a [u8],
        verb: Verb,
        change: ValueChange<'a>,
    },

    /// Changes nothing. In the value journal, the records before it amount to the values as of
    /// this commit. Effects on values cannot be applied twice, so a repair must know that.
    Checkpoint {
        sequence: u64,
    },

    /// Changes nothing. It records which event the effects before it should raise.
    Notice {
        object: u64,
        notice: Notice<'a>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PendingRemoval<'a> {
    /// The cause is not recorded, as in the PEL journal and in a log of format 1.
    Unknown,
    Acked,
    /// The rows' stream entries have been trimmed or deleted.
    Dropped,
    DeadLettered {
        target: &'a [u8],
    },
}

/// A stream's counters and bounds, which the catalog stores as one record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Counters {
    /// The ordinal of the oldest live entry, or `end`.
    pub head: u64,
    /// The ordinal of the next append.
    pub end: u64,
    /// The ordinal of the first append since the stream was last empty. Redis's storage nodes,
    /// which Thalweg only counts, are reckoned from here.
    pub node_base: u64,
    pub last_second: u64,
    pub last_id: Id,
    pub max_deleted: Id,
    pub entries_added: u64,
    pub keys_added: u64,
    pub duplicates: u64,
}

/// How much a stream remembers of idempotent appends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct IdempotencyWindow {
    pub seconds: u32,
    pub keys_per_producer: u32,
}

/// Where a span of entries is stored. `absent` counts the span's ordinals that are known to have
/// no entry there, because they were dead when it was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Location {
    /// The first `len` bytes of a segment. It is named for `rewrite` if compaction wrote it. If
    /// that is 0, it is named for the span's first ordinal.
    Segment { len: u64, sealed: bool, rewrite: u64, absent: u64 },
    /// One block of a tail file, holding `raw_len` bytes of fields.
    Tail { file: u64, offset: u64, len: u32, raw_len: u32, absent: u32 },
}

impl Location {
    pub fn absent(self) -> u64 {
        match self {
            Self::Segment { absent, .. } => absent,
            Self::Tail { absent, .. } => absent.into(),
        }
    }

    /// The file, if this is a segment of `stream` that starts at the ordinal `first`.
    pub fn segment_file(self, stream: u64, first: u64) -> Option<FileId> {
        match self {
            Self::Segment { rewrite, .. } => Some(FileId::segment(stream, first, rewrite)),
            Self::Tail { .. } => None,
        }
    }
}

/// The journals that hold effects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Journal {
    Catalog,
    Pel,
    Values,
}

impl Effect<'_> {
    /// The number of the stream that the effect is about, unless it is about a value or about
    /// whole databases.
    pub fn object(&self) -> Option<u64> {
        match *self {
            Self::ClearDatabase { .. }
            | Self::SwapDatabases { .. }
            | Self::Value { .. }
            | Self::Checkpoint { .. } => None,
            Self::RemoveKey { object, .. }
            | Self::Rename { object, .. }
            | Self::SetExpiry { object, .. }
            | Self::Notice { object, .. } => Some(object),
            Self::CreateStream { stream, .. }
            | Self::Append { stream, .. }
            | Self::MoveHead { stream, .. }
            | Self::AdvanceHead { stream, .. }
            | Self::Fold { stream, .. }
            | Self::AddTombstones { stream, .. }
            | Self::AddTombstoneMap { stream, .. }
            | Self::SetCounters { stream, .. }
            | Self::Rewind { stream, .. }
            | Self::Place { stream, .. }
            | Self::SetWindow { stream, .. }
            | Self::PutIdempotencyKey { stream, .. }
            | Self::ExpireIdempotencyKeys { stream, .. }
            | Self::PutGroup { stream, .. }
            | Self::RemoveGroup { stream, .. }
            | Self::PutConsumer { stream, .. }
            | Self::RemoveConsumer { stream, .. }
            | Self::PutPending { stream, .. }
            | Self::RemovePending { stream, .. }
            | Self::KeepEntry { stream, .. }
            | Self::DropFromGroups { stream, .. }
            | Self::SetPolicy { stream, .. }
            | Self::SetGroupPolicy { stream, .. } => Some(stream),
        }
    }

    /// The group that the effect changes, if it is of a kind that the PEL journal holds.
    #[cfg(feature = "unstable")]
    pub fn group(&self) -> Option<&[u8]> {
        match *self {
            Self::PutGroup { group, .. }
            | Self::RemoveGroup { group, .. }
            | Self::PutConsumer { group, .. }
            | Self::RemoveConsumer { group, .. }
            | Self::PutPending { group, .. }
            | Self::RemovePending { group, .. }
            | Self::KeepEntry { group, .. } => Some(group),
            _ => None,
        }
    }

    /// How many pending rows the effect names.
    pub fn row_count(&self) -> usize {
        match self {
            Self::PutPending { ids, .. } | Self::RemovePending { ids, .. } => ids.len(),
            _ => 0,
        }
    }

    /// The journals to which this effect is copied unchanged. For the other effects, a
    /// checkpoint writes only the state that results from them.
    #[inline]
    pub fn copied_to(&self) -> &'static [Journal] {
        match self {
            Self::ClearDatabase { .. } | Self::SwapDatabases { .. } => {
                &[Journal::Catalog, Journal::Values]
            }
            Self::Value { .. } => &[Journal::Values],
            Self::CreateStream { .. }
            | Self::RemoveKey { .. }
            | Self::Rename { .. }
            | Self::SetExpiry { .. }
            | Self::Rewind { .. }
            | Self::SetWindow { .. }
            | Self::PutIdempotencyKey { .. }
            | Self::ExpireIdempotencyKeys { .. }
            | Self::SetPolicy { .. }
            | Self::SetGroupPolicy { .. } => &[Journal::Catalog],
            Self::RemoveGroup { .. } | Self::RemoveConsumer { .. } => &[Journal::Pel],
            Self::Append { .. }
            | Self::MoveHead { .. }
            | Self::AdvanceHead { .. }
            | Self::Fold { .. }
            | Self::AddTombstones { .. }
            | Self::AddTombstoneMap { .. }
            | Self::SetCounters { .. }
            | Self::Place { .. }
            | Self::PutGroup { .. }
            | Self::PutConsumer { .. }
            | Self::PutPending { .. }
            | Self::RemovePending { .. }
            | Self::KeepEntry { .. }
            | Self::Checkpoint { .. }
            | Self::DropFromGroups { .. }
            | Self::Notice { .. } => &[],
        }
    }
}
