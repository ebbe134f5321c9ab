//! Carries out what raft-rs has decided.

use raft::SnapshotStatus;
use raft::eraftpb::{EntryType, Message, MessageType};

use super::Node;
use crate::error::Error;
use crate::format::{Decoded, Malformed};
use crate::replication::member::format::{Point, Record};

impl Node {
    /// Goes on until nothing more follows from what has happened. Every change to the node ends
    /// with this, so the log's index and the records that wait never lag behind raft-rs.
    pub fn advance(&mut self) {
        while self.stopped.is_none() {
            self.lead();
            if self.raw.has_ready() {
                if let Err(problem) = self.handle_ready() {
                    self.stop(Error::Internal(problem.0));
                }
            } else if !self.finish_batch_without_records() {
                self.evict();
                self.chores.wake_writer |= self.writing.has_work();
                self.chores.wake_store_keeper |= self.has_store_task();
                return self.note_changes();
            }
        }
    }

    fn handle_ready(&mut self) -> Decoded<()> {
        let mut ready = self.raw.ready();
        if !ready.snapshot().is_empty() {
            let point = Point::of_snapshot(ready.snapshot())?;
            self.raw.mut_store().reset(&point);
            self.writing.push(Record::Reset(point));
        }
        for entry in ready.take_entries() {
            self.raw.mut_store().append(entry.clone())?;
            self.writing.push(Record::Entry(entry));
        }
        self.writing.note_ready(ready.number(), ready.hs());
        for state in ready.take_read_states() {
            self.note_heartbeats_answered(&state.request_ctx);
        }
        let settled = ready.take_committed_entries();
        let (at_once, after_sync) = (ready.take_messages(), ready.take_persisted_messages());
        self.raw.advance_append_async(ready);

        // The leader sends entries while it writes them itself.
        at_once.into_iter().for_each(|message| self.dispatch(message, false));
        for message in after_sync {
            // These two promise nothing about the log. If they waited for it, a slow disk on a
            // follower would delay reads, and a leader with a hung one could not give way.
            let kinds = [MessageType::MsgHeartbeatResponse, MessageType::MsgTimeoutNow];
            let waits = !kinds.contains(&message.msg_type);
            self.dispatch(message, waits);
        }
        for entry in &settled {
            if entry.entry_type != EntryType::EntryNormal {
                self.apply_membership(entry.index)?;
            }
        }
        if let Some(last) = settled.last() {
            self.raw.mut_store().settled = last.index;
            self.raw.advance_apply_to(last.index);
        }
        Ok(())
    }

    fn dispatch(&mut self, message: Message, waits_for_log: bool) {
        if message.msg_type == MessageType::MsgSnapshot {
            // raft-rs would send this member nothing more until it heard how the snapshot went.
            // It is only a few bytes, so it is simply sent again until it is acknowledged.
            self.raw.report_snapshot(message.to, SnapshotStatus::Failure);
        }
        // No message may speak for a term or a vote that a crash could take back.
        if waits_for_log || self.writing.is_vote_unsynced() {
            self.writing.hold(message);
        } else {
            self.send_raft(message);
        }
    }

    fn apply_membership(&mut self, index: u64) -> Decoded<()> {
        let at = |index| self.index().membership_at(index).map(|(_, it)| it);
        let changes = at(index).zip(at(index - 1)).map(|(new, old)| new.changes_from(old));
        for change in changes.unwrap_or_default() {
            let applied = self.raw.apply_conf_change(&change);
            applied.map_err(|_| Malformed("Raft refuses a change of membership"))?;
        }
        // raft-rs lets a leader that has lost its vote go on, and then panics.
        if self.is_elected() && !self.raw.raft.promotable() {
            self.resign();
        }
        Ok(())
    }

    fn evict(&mut self) {
        let raft = &self.raw.raft;
        let mut through = self.applied_index();
        if self.is_elected() {
            through = raft.prs().iter().map(|(_, it)| it.matched).fold(through, u64::min);
        }
        self.raw.mut_store().evict(through, self.limits.cache);
    }
}
