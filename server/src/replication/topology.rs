//! The set as Redis clients think of it: a master and its replicas, at the addresses for clients.

use std::time::Duration;

use thalweg::replication::{Duty, PeerStatus};

use super::about::About;
use super::condition::current_members;
use super::handle::ReplicaSet;
use crate::config::Address;

/// One member's view.
#[derive(Default)]
pub struct Topology {
    /// Whether this daemon takes writes.
    pub leads: bool,
    pub id: u64,
    pub term: u64,
    /// The newest entry of the set's log that this member's store holds.
    pub offset: u64,
    pub is_being_seeded: bool,
    pub is_handing_over: bool,
    /// How many voters make a majority.
    pub quorum: usize,
    /// `None` unless this member is in touch with a leader, or is one.
    pub leader: Option<Endpoint>,
    /// The other members that have said where they take clients.
    pub followers: Vec<Endpoint>,
}

/// A member, and where clients find it.
pub struct Endpoint {
    pub id: u64,
    pub address: Address,
    pub sentinel_address: Option<Address>,
    /// The newest entry that it is known to have synced.
    pub offset: u64,
    pub silent_for: Option<Duration>,
    pub is_reachable: bool,
    pub is_being_seeded: bool,
    pub is_voter: bool,
}

impl Endpoint {
    fn of(member: &PeerStatus) -> Option<Self> {
        let about = About::of(member)?;
        Some(Self {
            id: member.id,
            address: Address::parse(&about.client_address?)?,
            sentinel_address: about.sentinel_address.as_deref().and_then(Address::parse),
            offset: member.synced_index,
            silent_for: member.silent_for,
            is_reachable: member.is_reachable,
            is_being_seeded: member.needs_copy,
            is_voter: is_voter(member),
        })
    }
}

fn is_voter(member: &PeerStatus) -> bool {
    member.duty == Duty::Voter && !member.is_joining
}

impl Topology {
    /// That of a daemon in no set.
    pub fn standalone() -> Self {
        Self { leads: true, ..Self::default() }
    }

    pub fn of(set: &ReplicaSet) -> Self {
        let status = set.status();
        let members = current_members(&status).into_iter();
        let is_leader = |it: &&PeerStatus| status.leader.as_ref() == Some(&it.address);
        Self {
            leads: set.leads(),
            id: status.id,
            term: status.term,
            offset: status.applied_index,
            is_being_seeded: !status.is_readable || status.copy.is_some(),
            is_handing_over: status.handing_over_to.is_some(),
            quorum: status.members.iter().filter(|it| is_voter(it)).count() / 2 + 1,
            leader: members.clone().filter(is_leader).find_map(Endpoint::of),
            followers: members.filter(|it| !is_leader(it)).filter_map(Endpoint::of).collect(),
        }
    }

    /// The word that ROLE and INFO have for a role.
    pub fn role(leads: bool) -> &'static str {
        if leads { "master" } else { "slave" }
    }

    pub fn reachable_followers(&self) -> impl Iterator<Item = &Endpoint> {
        self.followers.iter().filter(|it| it.is_reachable)
    }

    /// For replies that must have them even when there is no leader.
    pub fn leader_host_and_port(&self) -> (&str, u16) {
        self.leader.as_ref().map_or(("?", 0), |it| (&it.address.host, it.address.port))
    }
}
