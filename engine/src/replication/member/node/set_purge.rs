//! The leader's side of a purge: it purges itself, then asks the others, and gathers the outcomes.
//!
//! The leader goes first because copies come from it. A copy that a member fetches after its own
//! purge then holds nothing that the purge erased. None of this is stored: a purge that a change of
//! leader interrupts fails, and is asked for again.

use std::collections::BTreeMap;

use super::Node;
use crate::error::{Error, Result};
use crate::replication::member::format::{Body, PurgeMessage, PurgeOutcome};
use crate::replication::member::limits::{GREETING, HEARTBEAT, Ticks};
use crate::replication::{PurgeFault, Unpurged};

/// A member that has not answered for this long is named as unreachable.
const SILENCE: Ticks = 10 * GREETING;

pub(super) struct SetPurge {
    token: u64,
    through: u64,
    /// That of the leader's store as the purge began.
    generation: u64,
    /// By the member's ID: when it last answered or was first asked, and its outcome.
    answers: BTreeMap<u64, (Ticks, Option<PurgeOutcome>)>,
}

impl Node {
    /// Begins to have every member erase what was deleted up to commit `through`, which the store
    /// of `generation` has made and the set has committed.
    pub fn begin_set_purge(&mut self, generation: u64, through: u64) {
        let token = self.random.next();
        self.set_purge = Some(SetPurge { token, through, generation, answers: BTreeMap::new() });
    }

    fn leads_purge(&self) -> bool {
        self.leadership.is_some()
            && self.set_purge.as_ref().is_some_and(|it| it.generation == self.local.generation)
    }

    /// Each address of the set, with the ID of the member that is there now.
    fn members_to_purge(&self) -> BTreeMap<&str, u64> {
        let mut members = BTreeMap::new();
        for seat in self.membership().into_iter().flat_map(|it| &it.seats) {
            let is_there = self.peers.get(&seat.address).is_some_and(|it| it.id == seat.id);
            if seat.id == self.id() || is_there || !members.contains_key(&*seat.address) {
                members.insert(&*seat.address, seat.id);
            }
        }
        members
    }

    pub(super) fn tick_set_purge(&mut self) {
        let Some(SetPurge { token, through, .. }) = self.set_purge else { return };
        if !self.leads_purge() || !self.now.is_multiple_of(HEARTBEAT) {
            return;
        }
        let own = self.ask_to_purge(token, through);
        self.note_purge_answer(self.id(), token, own);
        if own.is_none() {
            return;
        }
        for id in Vec::from_iter(self.members_to_purge().into_values()) {
            let Some(purge) = &mut self.set_purge else { return };
            if purge.answers.entry(id).or_insert((self.now, None)).1.is_none() {
                self.send(id, Body::Purge(PurgeMessage::Request { token, through }));
            }
        }
    }

    pub(super) fn receive_purge_message(&mut self, from: u64, message: PurgeMessage) {
        match message {
            // A late request from an earlier leader would make this member start again.
            PurgeMessage::Request { .. } if from != self.raw.raft.leader_id => {}
            PurgeMessage::Request { token, through } => {
                let outcome = self.ask_to_purge(token, through);
                self.send(from, Body::Purge(PurgeMessage::Answer { token, outcome }));
            }
            PurgeMessage::Answer { token, outcome } => self.note_purge_answer(from, token, outcome),
        }
    }

    fn note_purge_answer(&mut self, from: u64, token: u64, outcome: Option<PurgeOutcome>) {
        if let Some(purge) = self.set_purge.as_mut().filter(|it| it.token == token) {
            // Answers may overtake each other.
            let known = purge.answers.get(&from).and_then(|(_, outcome)| *outcome);
            purge.answers.insert(from, (self.now, known.or(outcome)));
        }
    }

    /// Ends the purge if it is over, and returns the members that it has not covered.
    pub fn conclude_set_purge(&mut self) -> Option<Result<Vec<Unpurged>>> {
        let outcome = if self.leads_purge() { Ok(self.unpurged()?) } else { Err(Error::Closed) };
        self.set_purge = None;
        Some(outcome)
    }

    /// `None` while any member is at work.
    fn unpurged(&self) -> Option<Vec<Unpurged>> {
        let (answers, mut unpurged) = (&self.set_purge.as_ref()?.answers, Vec::new());
        for (address, id) in self.members_to_purge() {
            let (heard_at, outcome) = *answers.get(&id)?;
            let silence = (self.now - heard_at > SILENCE).then_some(Err(PurgeFault::Unreachable));
            if let Err(fault) = outcome.or(silence)? {
                unpurged.push(Unpurged { address: address.to_owned(), fault });
            }
        }
        Some(unpurged)
    }
}
