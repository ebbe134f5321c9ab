//! Forming a new set.
//!
//! A set forms only when every listed node says that it is in none, so a node that has been
//! wiped cannot start a second set beside the first. One node, the founder, then makes the log's
//! first point from its own store. The others vote for it, and get that store as a copy.
//!
//! A node that lists only itself has no one to ask, and its set may have grown since. With an
//! empty store it therefore founds nothing, and with data it first gives a set time to greet it.

use super::Node;
use crate::replication::member::format::{Greeting, Membership, Point, Seat, Standing};
use crate::replication::member::limits::{ELECTION_AT_MOST, GREETING, Ticks};
use crate::replication::{Duty, Obstacle};

/// Long enough for other members to give up a dead connection to this address, and make another.
const LISTENING: Ticks = 8 * GREETING;

impl Node {
    /// The seats of the new set, if this node is to found it now.
    pub(super) fn seats_to_found(&self) -> Result<Vec<Seat>, Obstacle> {
        let is_member = |it: &Greeting| it.standing == Standing::Member;
        let mut reachable = self.peers.keys().filter_map(|it| Some((it, self.reachable(it)?)));
        if let Some((address, _)) =
            reachable.find(|(_, it)| it.greeting.as_ref().is_some_and(is_member))
        {
            return Err(Obstacle::Unseeded(address.clone()));
        }
        let own = self.greeting_for(0);
        let (mut seats, mut holder) = (Vec::new(), None);
        for address in &self.listed {
            let answer = match self.reachable(address) {
                _ if *address == self.address => Some((self.id(), &own)),
                peer => peer.and_then(|it| Some((it.id, it.greeting.as_ref()?))),
            };
            let (id, greeting) = answer.ok_or_else(|| Obstacle::Silent(address.clone()))?;
            // One node that answers at two addresses has been listed under both.
            if greeting.addresses != self.listed || seats.iter().any(|it: &Seat| it.id == id) {
                return Err(Obstacle::OtherList(address.clone()));
            }
            match greeting.standing {
                Standing::Lost => return Err(Obstacle::Lost(address.clone())),
                Standing::HoldsData => {
                    if let Some(other) = holder.replace(address) {
                        return Err(Obstacle::SeveralHoldData(other.clone(), address.clone()));
                    }
                }
                Standing::Empty | Standing::Member => {}
            }
            seats.push(Seat { id, address: address.clone(), duty: Duty::Voter, is_joining: false });
        }
        match holder.or(self.listed.first()) {
            Some(founder) if *founder != self.address => Err(Obstacle::Unseeded(founder.clone())),
            _ if seats.len() > 1 => Ok(seats),
            _ if holder.is_none() => Err(Obstacle::Alone),
            _ if self.now < LISTENING => Err(Obstacle::Listening),
            _ => Ok(seats),
        }
    }

    pub(super) fn form_set_if_founder(&mut self) {
        let (Ok(seats), Some(facts)) = (self.seats_to_found(), self.local.facts) else { return };
        let membership = Membership { set: self.random.next().max(1), store: facts.id, seats };
        tracing::info!("forming a replica set of {}", membership.addresses().join(", "));
        let point = Point { index: 1, term: 1, sequence: facts.checkpointed, membership };
        let term = self.term().max(1);
        let raft = &mut self.raw.raft;
        raft.become_follower(term, raft::INVALID_ID);
        raft.restore(point.to_snapshot());
        // No other node can campaign, so there is nothing to wait for.
        raft.election_elapsed = ELECTION_AT_MOST as usize;
    }
}
