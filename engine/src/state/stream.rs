//! One stream: which of its ordinals are live, and where they are.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZero;
use std::ops::Range;

use super::acked_scan::AckedScan;
use super::deleted::Deleted;
use super::group::Group;
use super::group_index::GroupIndex;
use super::idempotency::IdempotencyKeys;
use super::keyspace::DbKey;
use super::lazy_extents::LazyExtents;
use super::object::{Footprint, Header};
use super::policies::Policies;
use super::rewinds::Rewinds;
use crate::format::{Counters, IdempotencyWindow};
use crate::types::time::Millis;
use crate::types::{Id, Name};

/// An entry's *ordinal* is its position in append order. The live ones are those
/// from `counters.head` to `counters.end` that have not been `deleted`.
///
/// There may be millions of streams, so what few of them have takes only a pointer here.
#[derive(Debug)]
pub(crate) struct Stream {
    pub header: Header,
    pub counters: Counters,
    pub deleted: Deleted,
    pub extents: LazyExtents,
    pub rewinds: Rewinds,
    pub window: IdempotencyWindow,
    pub idempotency_keys: IdempotencyKeys,
    pub groups: BTreeMap<Name, Box<Group>>,
    pub(super) group_index: Option<Box<GroupIndex>>,
    /// The sum of the groups' `counted_bytes`, so that no recount has to visit them all.
    pub(super) group_bytes: u64,
    /// The memory that the groups' redriven entries take.
    pub redriven_bytes: u64,
    /// Whether a group has marked a row above the last ID as having no entry. Only then can an
    /// append make a mark untrue.
    pub(super) has_marks_ahead: bool,
    /// Whether a group's cursor may be above the last ID. Only then can an append pass one.
    pub(super) has_cursors_ahead: bool,
    pub acked_scan: Option<Box<AckedScan>>,
    pub policies: Option<Box<Policies>>,
    /// When housekeeping will next look at the stream.
    pub(super) timer: Option<NonZero<Millis>>,
    pub(super) changes: Option<Box<StreamChanges>>,
}

/// Which tombstones and groups have changed since the last checkpoint.
#[derive(Debug, Default)]
pub(super) struct StreamChanges {
    /// An ordinal in each run of tombstones that has grown.
    pub tombstoned: Vec<u64>,
    pub groups: Vec<Name>,
}

impl Stream {
    pub(super) fn new(header: Header, window: IdempotencyWindow) -> Self {
        Self {
            header,
            counters: Counters::default(),
            deleted: Deleted::default(),
            extents: LazyExtents::default(),
            rewinds: Rewinds::default(),
            window,
            idempotency_keys: IdempotencyKeys::default(),
            groups: BTreeMap::new(),
            group_index: None,
            group_bytes: 0,
            redriven_bytes: 0,
            has_marks_ahead: false,
            has_cursors_ahead: false,
            acked_scan: None,
            policies: None,
            timer: None,
            changes: None,
        }
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.header.number
    }

    #[inline]
    pub fn key(&self) -> DbKey {
        self.header.key()
    }

    pub fn ordinals(&self) -> Range<u64> {
        self.counters.head..self.counters.end
    }

    pub fn len(&self) -> u64 {
        (self.counters.end - self.counters.head).saturating_sub(self.deleted.count())
    }

    /// The range of ordinals to search for `id`.
    pub fn region_of(&self, id: Id) -> Range<u64> {
        self.rewinds.region_of(id, self.ordinals())
    }

    /// When an idempotency key expires, given the milliseconds part of its entry's ID.
    pub fn forgets_at(&self, id_ms: Millis) -> Millis {
        id_ms.saturating_add(u64::from(self.window.seconds) * 1000)
    }

    pub(super) fn recount(&mut self, totals: &mut Footprint) {
        let footprint = self.footprint();
        totals.replace(mem::replace(&mut self.header.counted, footprint), footprint);
    }

    fn footprint(&self) -> Footprint {
        let (extents, bytes) = (self.extents.count() as u64, self.extents.bytes());
        let policies = self.policies.as_ref().map_or(0, |it| 1 + it.own_by_group.len() as u64);
        let records = extents + self.idempotency_keys.key_count() + policies + 2;
        Footprint {
            catalog: self.header.name.len() as u64 + 40 * records + self.deleted.record_bytes(),
            pel: self.group_bytes,
            tails: bytes.tails,
            segments: bytes.segments,
        }
    }
}

#[cfg(test)]
mod tests {
    /// One more word would take the allocator's next size, which is 448 bytes.
    #[test]
    fn a_stream_fits_in_six_cache_lines() {
        assert!(size_of::<super::Stream>() <= 384, "{}", size_of::<super::Stream>());
    }
}
