//! The log that is held for copies, so that they end however fast the set is written to.
//!
//! A copy is of use only if the log still reaches back to it. Its first pass carries most of the
//! store, and may take too long for that: no more is held than for any member that is behind.
//! The next pass carries only what has changed. From then on the log is held past that budget,
//! until the member has caught up.

use super::Node;
use crate::replication::member::limits::{STALLED_COPY, Ticks};

#[derive(Default)]
pub(super) struct Hold {
    /// The entries after this one are held.
    index: u64,
    moved_at: Ticks,
    exceeds_budget: bool,
}

impl Node {
    /// Takes note that `member` is at work on a copy whose last commit is `sequence`.
    pub fn hold_log(&mut self, member: u64, sequence: u64, exceeds_budget: bool) {
        let index = self.index().last_within(sequence);
        let hold = self.holds.entry(member).or_default();
        (hold.index, hold.moved_at) = (index, self.now);
        hold.exceeds_budget |= exceeds_budget;
    }

    /// Moves each hold along with a member that has installed its copy, and ends those that have
    /// done their work or lead nowhere.
    pub(super) fn tend_holds(&mut self) {
        let mut holds = std::mem::take(&mut self.holds);
        holds.retain(|id, hold| {
            if *id == self.id() {
                return self.local.copy.is_some();
            }
            let Some(seat) = self.membership().and_then(|it| it.seat(*id)) else { return false };
            let synced = self.synced_index_of(seat);
            let has_store = self.greeting_of(seat).is_some() && !self.needs_copy(seat);
            if has_store && synced > hold.index {
                (hold.index, hold.moved_at) = (synced, self.now);
            }
            let has_caught_up = has_store && synced >= self.recent_commit.max(hold.index);
            self.is_elected() && !has_caught_up && self.now - hold.moved_at <= STALLED_COPY
        });
        self.holds = holds;
    }

    /// The entries after this one are held for some copy.
    pub(super) fn held_after(&self) -> u64 {
        // The store must have room to grow as well, so it is left half of what is free.
        let half_of_room = self.writing.free_bytes.saturating_add(self.writing.capacity) / 2;
        let budget = self.limits.retained_log;
        let held = self.holds.values().map(|hold| {
            let most = if hold.exceeds_budget { self.limits.held_log } else { budget };
            hold.index.max(self.last_beyond(most.min(half_of_room).max(budget)))
        });
        held.min().unwrap_or(u64::MAX)
    }
}
