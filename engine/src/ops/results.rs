//! The results that carry entries, and those of the steps of a batch.

use std::iter::FusedIterator;
use std::time::{Duration, SystemTime};

use crate::error::Result;
use crate::storage::{Entries, Entry};
use crate::types::{Appended, Deletion, GroupDetails, Id, IdempotencyInfo};

/// A stream's size, bounds and counters.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The number of entries.
    pub len: u64,
    /// The ID that appends must exceed.
    pub last_id: Id,
    /// The highest ID that was deleted by ID; trims do not count.
    pub max_deleted: Id,
    /// Entries ever appended.
    pub entries_added: u64,
    /// The number of [nodes](crate::Settings::node_entries) that hold an entry.
    pub nodes: u64,
    /// The number of groups.
    pub groups: u64,
    /// See [`Stream::stored_bytes`](crate::Stream::stored_bytes).
    pub stored_bytes: u64,
    /// When the stream will be removed, if ever.
    pub expires_at: Option<SystemTime>,
    /// The idempotency window and counters.
    pub idempotency: IdempotencyInfo,
    /// The oldest entry.
    pub first_entry: Option<Entry>,
    /// The newest entry.
    pub last_entry: Option<Entry>,
}

/// A stream with its groups and consumers.
#[derive(Debug)]
#[non_exhaustive]
pub struct StreamDetails {
    /// Its size, bounds and counters.
    pub info: StreamInfo,
    /// Its first entries.
    pub entries: Entries,
    /// Its groups, by name.
    pub groups: Vec<GroupDetails>,
}

/// The outcome of a claim.
#[derive(Debug)]
#[non_exhaustive]
pub struct Claimed {
    /// The IDs that the consumer now owns.
    pub ids: Vec<Id>,
    /// Their entries, unless only IDs were asked for.
    pub entries: Entries,
    /// IDs that stopped being pending because their entries are gone.
    pub dropped: Vec<Id>,
    /// IDs that were moved to the group's [dead-letter stream](crate::GroupPolicy::dead_letter) instead.
    pub dead_lettered: Vec<Id>,
    /// IDs that were due to be moved there but could not be. They stay as they were.
    pub held: Vec<Id>,
}

/// The outcome of a release.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Released {
    /// The IDs that went back to the group.
    pub ids: Vec<Id>,
    /// IDs that were moved to its [dead-letter stream](crate::GroupPolicy::dead_letter) instead.
    pub dead_lettered: Vec<Id>,
    /// Those of `ids` that were due to be moved there but could not be.
    pub held: Vec<Id>,
}

impl Released {
    /// How many entries were released or moved.
    pub fn count(&self) -> u64 {
        (self.ids.len() + self.dead_lettered.len()) as u64
    }
}

/// The outcome of one pass of [`Consumer::auto_claim`](crate::Consumer::auto_claim).
#[derive(Debug)]
#[non_exhaustive]
pub struct AutoClaimed {
    /// What the pass did.
    pub claimed: Claimed,
    /// The first pending ID that it did not examine.
    pub next: Option<Id>,
}

/// One entry of a group read.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Delivery {
    /// The entry's ID.
    pub id: Id,
    /// The entry. Only a read of pending entries can find it gone.
    pub entry: Option<Entry>,
    /// How long it had been idle; zero for a new entry.
    pub idle: Duration,
    /// How often it had been delivered before; zero for a new entry.
    pub earlier_deliveries: u64,
}

/// A pending entry as it was before a read delivered it again.
#[derive(Debug, Clone, Copy)]
pub(super) struct Redelivery {
    pub id: Id,
    pub is_live: bool,
    pub idle: Duration,
    pub deliveries: u64,
}

/// What a group read delivered from one stream: entries that were already
/// pending, then new ones. Their blocks were checked before the delivery was
/// committed, and are read as they are needed.
#[derive(Debug, Default)]
pub struct Deliveries {
    again: std::vec::IntoIter<Redelivery>,
    /// How many of `again` have no entry.
    gone: usize,
    entries: Entries,
}

impl Deliveries {
    /// `entries` holds the entries of `again` that still exist, followed by the new entries.
    pub(super) fn new(again: Vec<Redelivery>, entries: Entries) -> Self {
        let gone = again.iter().filter(|it| !it.is_live).count();
        Self { again: again.into_iter(), gone, entries }
    }

    /// The entries that are left, if all of them are delivered for the first time.
    #[cfg(feature = "collections")]
    #[inline]
    pub fn only_new(&mut self) -> Option<&mut Entries> {
        self.again.as_slice().is_empty().then_some(&mut self.entries)
    }

    /// See [`Entries::is_resident`].
    pub fn is_resident(&self) -> bool {
        self.entries.is_resident()
    }

    /// See [`Entries::memory_bytes`]. Each entry that was already pending adds a little.
    #[cfg(feature = "collections")]
    pub fn memory_bytes(&self) -> usize {
        self.entries.memory_bytes() + size_of_val(self.again.as_slice())
    }
}

impl Iterator for Deliveries {
    type Item = Result<Delivery>;

    #[inline]
    fn next(&mut self) -> Option<Result<Delivery>> {
        let again = self.again.next();
        let (idle, earlier_deliveries) =
            again.map_or((Duration::ZERO, 0), |it| (it.idle, it.deliveries));
        if let Some(Redelivery { id, is_live: false, .. }) = again {
            self.gone -= 1;
            return Some(Ok(Delivery { id, entry: None, idle, earlier_deliveries }));
        }
        let entry = self.entries.next()?;
        Some(entry.map(|it| Delivery { id: it.id(), entry: Some(it), idle, earlier_deliveries }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = self.gone + self.entries.len();
        (remaining, Some(remaining))
    }
}

impl ExactSizeIterator for Deliveries {}

impl FusedIterator for Deliveries {}

/// What a step of a batch returns.
#[derive(Debug, Clone)]
pub(crate) enum BatchOutput {
    Appended(Appended),
    Count(u64),
    Deletions(Vec<Deletion>),
    Flag(bool),
    Integer(i64),
}
