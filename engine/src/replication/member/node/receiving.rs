//! Decides which messages to act on.

use std::path::Path;

use raft::eraftpb::{Message, MessageType};

use super::{Letter, Node};
use crate::error::Error;
use crate::format::MEMBER_FOLDER;
use crate::replication::BadMessage;
use crate::replication::member::format::{Body, Envelope, Point, entry_bytes};

/// Senders repeat what goes unanswered, so letters beyond this can be dropped.
const MAX_LETTERS: usize = 32;

impl Node {
    pub fn receive(&mut self, envelope: Envelope) -> Result<(), BadMessage> {
        let Envelope { set, from, address, to, body } = envelope;
        if from == self.id() || address == self.address {
            // An earlier run's message may arrive late, so this is not worth an error.
            return Ok(());
        }
        let is_other_set = set != 0 && self.set() != 0 && set != self.set();
        // A node that is in no set has a say only if it has been given a seat. One that
        // has the ID of a seat elsewhere runs on a copy of that member's folder, and has none.
        let seat = self.membership().and_then(|it| it.seat(from));
        let is_known = seat.map_or(set != 0, |it| it.address == address);
        let is_for_me = to == self.id();
        match body {
            Body::Greeting(greeting) => {
                self.hear_greeting(&address, from, set, is_for_me, greeting)
            }
            _ if is_other_set || !is_known || !is_for_me => {}
            Body::Raft(message) => {
                self.hear(&address, from, set);
                self.step(message, set)?;
            }
            Body::Copy(message) if self.letters.len() < MAX_LETTERS => {
                self.letters.push_back(Letter { peer: from, message });
            }
            Body::Copy(_) => {}
            Body::Purge(message) => self.receive_purge_message(from, message),
        }
        if is_other_set { Err(BadMessage::OtherSet(address)) } else { Ok(()) }
    }

    fn step(&mut self, mut message: Message, set: u64) -> Result<(), BadMessage> {
        let last_index = self.raw.raft.raft_log.last_index();
        let is_current = message.term >= self.term();
        let is_acceptable = match message.msg_type {
            MessageType::MsgAppend if !self.takes_entries(&message) => {
                self.park(message);
                return Ok(());
            }
            MessageType::MsgSnapshot => self.takes_snapshot(&message, set),
            MessageType::MsgTimeoutNow => self.may_campaign(),
            // A refusal says how far its sender has committed, but raft-rs drops one from an older
            // term. A removed leader stays in its term, and may be the only member that knows its
            // removal to be committed. Until the others learn that, they may need its vote.
            MessageType::MsgRequestPreVoteResponse if message.reject && !is_current => {
                message.term = self.term();
                true
            }
            // A leader commits here only what this member has acknowledged.
            MessageType::MsgHeartbeat if is_current && message.commit > last_index => {
                let problem = "the log lacks entries that this member had acknowledged";
                self.give_up_identity(Error::damaged(Path::new(MEMBER_FOLDER), 0, problem));
                false
            }
            MessageType::MsgAppendResponse
                if self.is_elected()
                    && message.term == self.term()
                    && message.index > last_index =>
            {
                return Err(BadMessage::Malformed("a member acknowledges entries never sent"));
            }
            _ => true,
        };
        if is_acceptable {
            let from = message.from;
            // The only error is for an answer from a member that has been removed.
            let _ = self.raw.step(message);
            // In raft-rs 0.7 a late rejection can move `next_idx` back over acknowledged entries.
            if let Some(progress) = self.raw.raft.mut_prs().get_mut(from) {
                progress.next_idx = progress.next_idx.max(progress.matched + 1);
            }
        }
        Ok(())
    }

    /// A member that cannot keep up drops entries, so that it needs no more memory or disk than
    /// it has. The leader sends them again after a heartbeat, and goes on with the others.
    fn takes_entries(&mut self, message: &Message) -> bool {
        let bytes = entry_bytes(message);
        // Without a store nothing is applied, and the copy that is on its way will hold these
        // entries. Yet the leader may need this member's answer in order to make that copy.
        let is_behind =
            self.sound_store().is_some() && self.unapplied_bytes() > self.limits.unapplied;
        let is_over_budget =
            self.unapplied_bytes() > self.limits.unapplied + self.limits.retained_log;
        !(bytes > 0 && (is_behind || is_over_budget)) && self.admits(bytes)
    }

    /// A large entry nearly always finds the log too small. It is kept while the log grows.
    fn park(&mut self, message: Message) {
        if entry_bytes(&message) > self.limits.large_message
            && !self.writing.is_cramped
            && self.parked.as_ref().is_none_or(|it| it.term < message.term)
        {
            self.parked = Some(message);
        }
    }

    pub(super) fn retry_parked(&mut self) {
        if let Some(message) = self.parked.take() {
            // Only an acknowledgement can be refused.
            let _ = self.step(message, self.set());
        }
    }

    /// A snapshot replaces the log, so the store must already hold on disk all that it stands for.
    fn takes_snapshot(&self, message: &Message, set: u64) -> bool {
        let Ok(point) = Point::of_snapshot(message.get_snapshot()) else { return false };
        let log = &self.raw.raft.raft_log;
        let keeps_log = point.index < log.committed || log.match_term(point.index, point.term);
        let is_held = self.store_set() == set
            && self.local.facts.is_some_and(|it| {
                it.id == point.membership.store && it.checkpointed >= point.sequence
            });
        point.membership.set == set && !self.is_disk_hung() && (keeps_log || is_held)
    }
}
