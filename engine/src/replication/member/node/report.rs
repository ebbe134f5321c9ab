//! The member's status, and noticing when it changes.

use std::time::Duration;

use super::Node;
use crate::replication::member::format::{Greeting, Seat};
use crate::replication::member::limits::{ELECTION, Ticks};
use crate::replication::{Duty, Obstacle, PeerStatus, Role, Status, TICK};

/// The parts of the status whose changes the host hears of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Outline {
    /// The leader's term and ID.
    leader: Option<(u64, u64)>,
    generation: u64,
    membership_index: u64,
    is_readable: bool,
    is_removed: bool,
    is_handing_over: bool,
}

fn duration(ticks: Ticks) -> Duration {
    TICK.saturating_mul(u32::try_from(ticks).unwrap_or(u32::MAX))
}

impl Node {
    pub(super) fn leader_id(&self) -> Option<u64> {
        let raft = &self.raw.raft;
        if self.is_elected() {
            return self.leadership.as_ref().map(|_| raft.id);
        }
        Some(raft.leader_id).filter(|id| *id != 0 && (raft.election_elapsed as Ticks) < ELECTION)
    }

    fn address_of(&self, id: u64) -> Option<String> {
        if id == self.id() {
            return Some(self.address.clone());
        }
        self.route_to(id).cloned()
    }

    pub(super) fn note_changes(&mut self) {
        let index = self.index();
        let outline = Outline {
            leader: self.leader_id().map(|id| (self.term(), id)),
            generation: self.local.generation,
            membership_index: index.membership_at(index.settled).map_or(0, |(since, _)| *since),
            is_readable: self.is_readable(),
            is_removed: self.is_removed(),
            is_handing_over: self.handover.is_some(),
        };
        if let Some((term, id)) = outline.leader.filter(|(term, _)| *term > self.last_led_term) {
            (self.last_led_term, self.leader_changes) = (term, self.leader_changes + 1);
            tracing::info!("{} leads in term {term}", self.address_of(id).unwrap_or_default());
        }
        self.chores.has_changed |= outline != self.outline;
        self.outline = outline;
    }

    pub fn status(&self) -> Status {
        let (index, raft) = (self.index(), &self.raw.raft);
        let role = match self.membership() {
            None => Role::Outside(
                self.seats_to_found().err().unwrap_or(Obstacle::Unseeded(self.address.clone())),
            ),
            Some(_) if self.leadership.is_some() => Role::Leader,
            Some(_) if self.is_removed() => Role::Removed,
            Some(_) => Role::Follower,
        };
        let mut members = match self.membership() {
            Some(membership) => membership.seats.iter().map(|it| self.describe(it)).collect(),
            None => Vec::from_iter(self.listed.iter().map(|it| self.describe_listed(it))),
        };
        members.sort_by(|one, other| one.address.cmp(&other.address));
        Status {
            id: self.id(),
            set: self.set(),
            role,
            term: self.term(),
            leader: self
                .leader_id()
                .filter(|_| !self.is_stopped())
                .and_then(|it| self.address_of(it)),
            generation: self.local.generation,
            is_readable: self.is_readable(),
            last_index: index.last(),
            commit_index: raft.raft_log.committed,
            applied_index: self.applied_index(),
            log_bytes: self.writing.capacity,
            syncs: self.writing.syncs,
            sync_running_for: self.writing.running_since().map(|it| duration(self.now - it)),
            leader_changes: self.leader_changes,
            copies_installed: self.local.copies_installed,
            copies_sent: self.local.tally.sent,
            copy: self.local.copy,
            is_changing: index.membership_at(index.last()).is_some_and(|it| it.0 > index.settled),
            handing_over_to: self.handover.as_ref().and_then(|it| self.address_of(it.to)),
            members,
            stopped: self.stopped.clone(),
        }
    }

    fn describe_listed(&self, address: &str) -> PeerStatus {
        let heard = self.peers.get(address).map_or(0, |it| it.id);
        let id = if address == self.address { self.id() } else { heard };
        self.describe(&Seat {
            id,
            address: address.to_owned(),
            duty: Duty::Voter,
            is_joining: true,
        })
    }

    fn describe(&self, seat: &Seat) -> PeerStatus {
        let own = (seat.id == self.id()).then(|| self.greeting_for(0));
        let peer = self.peers.get(&seat.address).filter(|it| it.id == seat.id);
        let current = own.as_ref().or(self.greeting_of(seat));
        let last = own.as_ref().or(peer.and_then(|it| it.greeting.as_ref()));
        let lacks_store = |it: &Greeting| it.store_set == 0 || it.is_blemished;
        let (silent_for, synced_index) = match own {
            Some(_) => (Some(Duration::ZERO), self.raw.raft.raft_log.persisted),
            None => (peer.map(|it| duration(self.now - it.heard_at)), self.synced_index_of(seat)),
        };
        PeerStatus {
            id: seat.id,
            address: seat.address.clone(),
            duty: seat.duty,
            is_joining: seat.is_joining,
            silent_for,
            is_reachable: current.is_some(),
            is_fit: current.is_some_and(|it| it.is_fit),
            needs_copy: current.is_some_and(lacks_store) || self.needs_copy(seat),
            synced_index,
            about: last.map(|it| it.about.clone()).unwrap_or_default(),
        }
    }
}
