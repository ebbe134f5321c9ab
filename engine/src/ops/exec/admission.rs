//! Admission control: decides whether the disk and the log have room for a change.
//!
//! Space is set aside for everything that the next checkpoint may write. As room runs out,
//! appends are refused first, then deliveries. Changes that free space need room only in the
//! commit log, whose files are preallocated. On a copy-on-write file system, overwriting those
//! files takes free space too, so that is also checked.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::step::Shortage;
use crate::error::Result;
use crate::log::CommitLog;
use crate::state::State;

/// A stream's new entries cost this much beyond their bytes: a block header and catalog records.
const STREAM_OVERHEAD_BYTES: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum Change {
    Append,
    /// An append of a transaction that began with room. That room was an estimate, and a refusal
    /// now would leave half of the transaction, so it may use some of the margins.
    PromisedAppend,
    Delivery,
    /// Acknowledgements, and other changes that take next to no space.
    Small,
    /// Trims and deletes, and the appends that record them.
    Freeing,
}

#[derive(Debug)]
pub(crate) struct Admission {
    log_file_bytes: u64,
    log_max_bytes: u64,
    /// The most that one checkpoint copies out of tail files.
    copied_tail_bytes: u64,
    segment_max_bytes: u64,
    pub free_bytes: AtomicU64,
    /// The log position of the last checkpoint.
    pub replay_from: AtomicU64,
}

impl Admission {
    pub fn new(
        log_file_bytes: u64,
        log_max_bytes: u64,
        copied_tail_bytes: u64,
        segment_max_bytes: u64,
        replay_from: u64,
    ) -> Self {
        Self {
            log_file_bytes,
            log_max_bytes,
            copied_tail_bytes,
            segment_max_bytes,
            // Assume plenty until free space has been measured. If that is wrong, a write
            // reports it.
            free_bytes: AtomicU64::new(i64::MAX as u64),
            replay_from: AtomicU64::new(replay_from),
        }
    }

    pub fn replay_bytes(&self, log: &CommitLog) -> u64 {
        log.claimed().saturating_sub(self.replay_from.load(Relaxed))
    }

    /// The size of what the next checkpoint must take over from the log.
    #[inline]
    pub fn unstored_bytes(&self, state: &State, log: &CommitLog) -> u64 {
        self.replay_bytes(log).max(state.changes.unstored_entry_bytes())
    }

    pub fn is_log_over_limit(&self, state: &State, log: &CommitLog) -> bool {
        self.replay_bytes(log) > self.log_max_bytes || self.has_too_many_entries(state)
    }

    /// The log's limit also bounds the entries in memory, however little of the log they take.
    #[inline]
    pub fn has_too_many_entries(&self, state: &State) -> bool {
        state.changes.unstored_entry_bytes() / 2 > self.log_max_bytes
    }

    /// The free space that is left once the next checkpoint has written all that it may.
    #[inline]
    pub fn spare_bytes(&self, state: &State, log: &CommitLog) -> u64 {
        let entries = self.unstored_bytes(state, log)
            + state.changes.dirty.len() as u64 * STREAM_OVERHEAD_BYTES;
        // The totals are estimates, so reserve twice as much for compacting the journals.
        let compactions =
            2 * (state.totals.catalog + state.totals.pel + state.changes.record_bytes());
        // Values take less in their journal than in memory.
        let copied = state.values.bytes() + state.totals.tails.min(self.copied_tail_bytes);
        let reserved = entries + compactions + copied;
        self.free_bytes.load(Relaxed).saturating_sub(reserved)
    }

    /// The spare disk space that is kept so that changes other than appends can still be made.
    pub fn disk_margin(&self) -> u64 {
        self.log_file_bytes / 2
    }

    /// The spare disk space that an append must leave. It has room for compaction to copy half of
    /// a segment, which is at most about a quarter of its stream. Otherwise a queue that had filled
    /// its disk could delete most of its entries, and get nothing back. Some of that room may
    /// be in a reserve already.
    #[inline]
    pub fn append_margin(&self, state: &State, log: &CommitLog) -> u64 {
        let to_compact = (state.totals.segments / 4).min(self.segment_max_bytes) / 2;
        self.disk_margin() + to_compact.saturating_sub(log.ring.reserves.compaction_bytes())
    }

    /// Whether even a small append would be refused.
    pub fn is_disk_full(&self, state: &State, log: &CommitLog) -> bool {
        self.spare_bytes(state, log) < self.append_margin(state, log) + self.log_file_bytes / 64
            || log.overwritable_bytes() < self.log_margin()
    }

    /// The room in the log that appends and deliveries must leave, so that acknowledgements,
    /// trims and deletes can still be made.
    pub fn log_margin(&self) -> u64 {
        self.log_file_bytes / 4
    }

    /// `uncommitted` is the size of the effects that have been applied, and are not yet in the log.
    #[inline]
    pub(in crate::ops) fn check(
        &self,
        change: Change,
        bytes: u64,
        uncommitted: u64,
        state: &State,
        log: &CommitLog,
    ) -> Result<(), Shortage> {
        let (log_margin, disk_margin) = match change {
            Change::Append => (self.log_margin(), Some(self.append_margin(state, log))),
            Change::PromisedAppend => (
                self.log_margin() / 4 * 3,
                Some(self.append_margin(state, log) - self.disk_margin() / 2),
            ),
            Change::Delivery => (self.log_margin(), Some(self.disk_margin() / 4)),
            Change::Small => (self.log_margin() / 2, None),
            Change::Freeing => (0, None),
        };
        if let Some(margin) = disk_margin {
            // Space may be set aside for the uncommitted entries already. If they counted twice, a
            // transaction that began with room could be refused halfway.
            let lead = state.changes.unstored_entry_bytes().saturating_sub(self.replay_bytes(log));
            let needed = bytes + uncommitted.saturating_sub(lead) + margin;
            if self.spare_bytes(state, log) < needed {
                return Err(Shortage::Disk(needed));
            }
        }
        let needed = CommitLog::room_needed(bytes + uncommitted) + log_margin;
        if log.overwritable_bytes() < needed {
            return Err(Shortage::Overwrite(needed));
        }
        if log.room() < needed { Err(Shortage::Log(needed)) } else { Ok(()) }
    }
}
