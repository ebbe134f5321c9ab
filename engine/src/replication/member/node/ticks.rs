//! What the passing of time causes.

use super::Node;
use crate::replication::member::limits::{ELECTION, ELECTION_AT_MOST, GREETING};

impl Node {
    pub fn tick(&mut self) {
        self.now += 1;
        self.retry_parked();
        self.tick_raft();
        // Raft may just have deposed this member.
        self.lead();
        if self.is_elected() {
            self.tick_as_leader();
        }
        if self.now % GREETING == 1 {
            self.tend_holds();
            self.recent_commit = self.raw.raft.raft_log.committed;
            self.greet_all();
        }
        if self.membership().is_none() {
            self.form_set_if_founder();
        }
        self.drop_old_entries();
        self.tick_set_purge();
        self.tick_own_purge();
        self.mark_if_idle();
        self.chores.wake_store_keeper = true;
        self.chores.wake_log_keeper |= self.log_should_grow();
    }

    fn tick_raft(&mut self) {
        if !self.is_elected() && !self.may_campaign() {
            // Time must pass all the same. A member that believes its leader alive refuses to
            // vote for another.
            self.raw.raft.election_elapsed += 1;
            return;
        }
        // raft-rs would draw the timeout from the thread's generator, which no seed repeats.
        if self.raw.raft.election_elapsed == 0 {
            self.election_timeout = ELECTION + self.random.next() % (ELECTION_AT_MOST - ELECTION);
        }
        self.raw.raft.set_randomized_election_timeout(self.election_timeout as usize);
        self.raw.tick();
    }

    /// A leader needs a store to work on. raft-rs also expects a candidate to have written all
    /// that it has, including a snapshot.
    pub(super) fn may_campaign(&self) -> bool {
        let log = &self.raw.raft.raft_log;
        self.sound_store().is_some()
            && !self.is_disk_hung()
            && log.persisted == log.last_index()
            && log.applied >= self.index().base_index()
    }
}
