//! What the member knows of other nodes. It is all advice: no guarantee depends on it.

use std::collections::BTreeSet;

use super::Node;
use crate::error::{Error, Result};
use crate::replication::member::format::{Body, Greeting, Seat, Standing};
use crate::replication::member::limits::{REACHABLE, Ticks};
use crate::replication::options::{MAX_ABOUT_BYTES, MAX_ADDRESSES};

const MAX_PEERS: usize = 4 * MAX_ADDRESSES;

/// The node that last spoke from an address.
pub(super) struct Peer {
    pub id: u64,
    pub set: u64,
    /// When this ID was first heard from here.
    pub since: Ticks,
    pub heard_at: Ticks,
    /// Its last greeting that was addressed to this member's ID, and so was not meant for an
    /// earlier node at this address.
    pub greeting: Option<Greeting>,
}

impl Node {
    /// Says whether the node at `address` is new to this member.
    pub(super) fn hear(&mut self, address: &str, id: u64, set: u64) -> bool {
        if let Some(peer) = self.peers.get_mut(address).filter(|it| it.id == id) {
            (peer.set, peer.heard_at) = (set, self.now);
            return false;
        }
        let has_room = self.peers.len() < MAX_PEERS || self.peers.contains_key(address);
        if has_room {
            let peer = Peer { id, set, since: self.now, heard_at: self.now, greeting: None };
            self.peers.insert(address.to_owned(), peer);
        }
        has_room
    }

    pub(super) fn hear_greeting(
        &mut self,
        address: &str,
        id: u64,
        set: u64,
        is_for_me: bool,
        greeting: Greeting,
    ) {
        let is_new = self.hear(address, id, set);
        let Some(peer) = self.peers.get_mut(address) else { return };
        if is_for_me {
            let Greeting { store_set, checkpointed, .. } = greeting;
            self.chores.has_changed |=
                peer.greeting.as_ref().is_none_or(|it| it.about != greeting.about);
            peer.greeting = Some(greeting);
            match self.membership().and_then(|it| it.seat(id)) {
                Some(seat) if seat.address != address => {}
                Some(_) if store_set == self.set() => {
                    self.raw.mut_store().checkpoints.insert(id, checkpointed);
                }
                _ => _ = self.raw.mut_store().checkpoints.remove(&id),
            }
        }
        if is_new || !is_for_me {
            self.greet(address);
        }
    }

    pub(super) fn greet(&self, address: &str) {
        let to = self.peers.get(address).map_or(0, |it| it.id);
        self.send_to(address, to, Body::Greeting(self.greeting_for(to)));
    }

    pub(super) fn greeting_for(&self, to: u64) -> Greeting {
        let (index, facts) = (self.index(), self.local.facts);
        let membership = index.membership_at(index.settled);
        let standing = match facts {
            _ if membership.is_some() => Standing::Member,
            Some(facts) if !self.has_lost_log && facts.holds_data => Standing::HoldsData,
            Some(_) if !self.has_lost_log => Standing::Empty,
            _ => Standing::Lost,
        };
        Greeting {
            standing,
            addresses: membership.map_or_else(|| self.listed.clone(), |(_, it)| it.addresses()),
            membership_index: membership.map_or(0, |(since, _)| *since),
            seats_you: membership.is_some_and(|(_, it)| it.seat(to).is_some()),
            synced_index: index.settled,
            store_set: self.store_set(),
            checkpointed: facts.map_or(0, |it| it.checkpointed),
            is_blemished: facts.is_some_and(|it| it.is_blemished),
            is_fit: self.is_fit(),
            about: self.about.clone(),
        }
    }

    pub(super) fn greet_all(&mut self) {
        let mut addresses = BTreeSet::from_iter(self.other_seats().map(|it| it.address.clone()));
        let now = self.now;
        self.peers
            .retain(|address, it| now - it.heard_at < REACHABLE || addresses.contains(address));
        let ids = BTreeSet::from_iter(self.peers.values().map(|it| it.id));
        self.raw.mut_store().checkpoints.retain(|id, _| ids.contains(id));

        addresses.extend(self.peers.keys().cloned());
        if self.leader_id().is_none() {
            // The set may have changed while this member was away, so it looks everywhere.
            let ours = self.peers.values().filter(|it| self.set() == 0 || it.set == self.set());
            let greetings = ours.filter_map(|it| it.greeting.as_ref());
            let of_members = greetings.filter(|it| it.standing == Standing::Member);
            addresses.extend(of_members.flat_map(|it| &it.addresses).chain(&self.listed).cloned());
        }
        addresses.iter().filter(|it| **it != self.address).for_each(|it| self.greet(it));
    }

    pub fn set_about(&mut self, about: Vec<u8>) -> Result<()> {
        if about.len() > MAX_ABOUT_BYTES {
            return Err(Error::InvalidArgument("a member says at most 16 KiB about itself"));
        }
        self.about = about;
        self.greet_all();
        Ok(())
    }

    pub(super) fn other_seats(&self) -> impl Iterator<Item = &Seat> {
        let seats = self.membership().into_iter().flat_map(|it| &it.seats);
        seats.filter(|it| it.id != self.id())
    }

    pub(super) fn reachable(&self, address: &str) -> Option<&Peer> {
        self.peers.get(address).filter(|it| self.now - it.heard_at < REACHABLE)
    }

    /// The last greeting of the member in `seat`, if it is reachable.
    pub(super) fn greeting_of(&self, seat: &Seat) -> Option<&Greeting> {
        self.reachable(&seat.address).filter(|it| it.id == seat.id)?.greeting.as_ref()
    }

    /// The newest entry that the member in `seat` is known to have on its disk.
    pub(super) fn synced_index_of(&self, seat: &Seat) -> u64 {
        let peer = self.peers.get(&seat.address).filter(|it| it.id == seat.id);
        let told = peer.and_then(|it| it.greeting.as_ref()).map_or(0, |it| it.synced_index);
        let progress = self.raw.raft.prs().get(seat.id).filter(|_| self.is_elected());
        told.max(progress.map_or(0, |it| it.matched))
    }

    /// Whether the set has gone on without this member.
    pub(super) fn is_removed(&self) -> bool {
        let index = self.index();
        let Some((since, membership)) = index.membership_at(index.settled) else { return false };
        let ours = self.peers.values().filter(|it| it.set == membership.set);
        let newer =
            ours.filter_map(|it| it.greeting.as_ref()).filter(|it| it.membership_index > *since);
        match newer.max_by_key(|it| it.membership_index) {
            Some(newest) => !newest.seats_you,
            None => membership.seat(self.id()).is_none(),
        }
    }
}
