//! The log's room: when it takes entries, when it grows, and when old entries are dropped.

use super::Node;
use crate::log::CommitLog;
use crate::replication::member::format::Record;

/// Each entry takes a slot in memory, so their number is limited as well as their size.
const RETAINED_ENTRIES: u64 = 1 << 20;

/// What the thread that keeps the log's files should do.
pub struct LogUpkeep {
    pub releasable: u64,
    /// Released files are kept for reuse while the log is no larger than this.
    pub kept_bytes: u64,
    pub should_grow: bool,
    /// Whether a new file is needed even if the disk is nearly full.
    pub is_below_least: bool,
}

impl Node {
    fn log_room(&self) -> u64 {
        let unwritten = CommitLog::room_needed(self.writing.unwritten_bytes());
        self.writing.limit.saturating_sub(self.writing.end + unwritten)
    }

    /// Whether the log can take `bytes` of commits now. If it lacks the room, it will grow.
    ///
    /// Entries are turned away rather than left to wait for space. They would block the records
    /// behind them, among which are those that let old files be reused. Those, and votes, have a
    /// margin to themselves.
    pub(super) fn admits(&mut self, bytes: u64) -> bool {
        if self.is_disk_hung() || self.writing.unwritten_bytes() > self.limits.unwritten {
            return false;
        }
        let needed = CommitLog::room_needed(bytes) + self.limits.log_file / 4;
        let has_room = bytes == 0 || needed <= self.log_room();
        if !has_room {
            self.writing.wanted_room = self.writing.wanted_room.max(needed);
            self.chores.wake_log_keeper |= !self.writing.is_cramped;
        } else if needed >= self.writing.wanted_room {
            self.writing.wanted_room = 0;
        }
        has_room
    }

    pub(super) fn log_should_grow(&self) -> bool {
        self.writing.capacity < self.limits.least_log
            || self.log_room() < self.writing.wanted_room.max(2 * self.limits.log_file)
    }

    pub fn log_upkeep(&self) -> LogUpkeep {
        LogUpkeep {
            releasable: self.writing.releasable,
            kept_bytes: 3 * self.limits.least_log + self.writing.wanted_room,
            should_grow: self.log_should_grow(),
            is_below_least: self.writing.capacity < self.limits.least_log,
        }
    }

    pub fn set_log_size(&mut self, limit: u64, capacity: u64, is_cramped: bool) {
        let writing = &mut self.writing;
        (writing.limit, writing.capacity, writing.is_cramped) = (limit, capacity, is_cramped);
    }

    pub fn set_free_bytes(&mut self, bytes: u64) {
        self.writing.free_bytes = bytes;
    }

    /// Drops the entries that the store's checkpoint holds and no member needs.
    pub(super) fn drop_old_entries(&mut self) {
        let Some(facts) = self.sound_store() else { return };
        let index = self.index();
        // One settled entry always stays. It can never be replaced, so its position is a safe
        // place for recovery to start from.
        let checkpointed = index.last_within(facts.checkpointed).min(index.settled - 1);
        let base = checkpointed.min(self.needed_after());
        let (Some(point), Some(next)) = (index.point(base), index.stored(base + 1)) else { return };
        let first = index.stored(index.base_index() + 1).map_or(0, |it| it.position);
        // Only whole files are released, so smaller steps are made only when room is short.
        let step = if self.writing.is_cramped { 1 } else { self.limits.log_file };
        if next.position >= first + step {
            self.raw.mut_store().set_base(&point);
            self.writing.push(Record::Base(point));
            self.writing.next.releases = Some(next.position);
        }
    }

    /// The entries after this one are kept for other members. Followers keep them too, since any
    /// of them may be the next leader.
    fn needed_after(&self) -> u64 {
        if self.writing.is_cramped {
            return u64::MAX;
        }
        let others = self.other_seats().map(|seat| self.synced_index_of(seat));
        let over_budget = self.last_beyond(self.limits.retained_log);
        others.min().unwrap_or(u64::MAX).max(over_budget).min(self.held_after())
    }

    /// The newest entry that must go, if only `bytes` of the log are kept.
    pub(super) fn last_beyond(&self, bytes: u64) -> u64 {
        let index = self.index();
        let too_many = index.last().saturating_sub(RETAINED_ENTRIES);
        index.last_before(self.writing.end.saturating_sub(bytes)).max(too_many)
    }
}
