//! Changes of membership: those that an operator asks for, and the replacement of a member that
//! has come back with a new ID.
//!
//! Each change adds or removes at most one voter, and the next waits until it is committed. Any
//! majority of the old voters then overlaps any majority of the new.

use raft::ProgressState;
use raft::eraftpb::ConfChange;

use super::Node;
use crate::replication::member::format::{Membership, Seat};
use crate::replication::member::limits::Ticks;
use crate::replication::options::{MAX_ADDRESSES, is_address};
use crate::replication::{Duty, Refusal};

/// An ID must have been the only one at its address for this long, so that a late message from
/// an earlier node there changes nothing.
const SETTLING: Ticks = 4;

impl Node {
    /// The membership, if this member may change it now.
    fn changeable(&self) -> Result<&Membership, Refusal> {
        let membership = self.membership().filter(|_| self.is_elected());
        // Until it has committed an entry of its term, a leader cannot know that an earlier
        // leader's change will not turn up beside its own.
        let raft = &self.raw.raft;
        let is_busy =
            raft.has_pending_conf() || !raft.apply_to_current_term() || self.handover.is_some();
        match membership {
            None => Err(Refusal::NotLeader),
            Some(_) if is_busy => Err(Refusal::Busy),
            Some(membership) => Ok(membership),
        }
    }

    /// Proposes a member at `address`, or gives the one there another duty.
    pub fn add(&mut self, address: &str, duty: Duty) -> Result<(), Refusal> {
        if !is_address(address) {
            return Err(Refusal::InvalidAddress);
        }
        let membership = self.changeable()?;
        let changed = match Vec::from_iter(membership.seats_at(address))[..] {
            [] if membership.addresses().len() >= MAX_ADDRESSES => return Err(Refusal::Full),
            [] => {
                let Some(peer) = self.reachable(address).filter(|it| it.greeting.is_some()) else {
                    self.greet(address);
                    return Err(Refusal::Silent(address.to_owned()));
                };
                if peer.set != 0 && peer.set != membership.set {
                    return Err(Refusal::OtherSet(address.to_owned()));
                }
                if let Some(seat) = membership.seat(peer.id) {
                    return Err(Refusal::AlreadyMember(seat.address.clone()));
                }
                let address = address.to_owned();
                membership.with(Seat { id: peer.id, address, duty, is_joining: true })
            }
            [seat, ..] if seat.duty == duty => {
                return Err(Refusal::AlreadyMember(address.to_owned()));
            }
            [seat] => {
                let is_joining = seat.is_joining || duty == Duty::Voter;
                membership.with(Seat { duty, is_joining, ..seat.clone() })
            }
            _ => return Err(Refusal::Busy),
        };
        self.propose_membership(changed)
    }

    pub fn remove(&mut self, address: &str) -> Result<(), Refusal> {
        let membership = self.changeable()?;
        if membership.seats_at(address).next().is_none() {
            return Err(Refusal::NoSuchMember(address.to_owned()));
        }
        self.propose_membership(membership.without(|it| it.address == address))
    }

    fn propose_membership(&mut self, membership: Membership) -> Result<(), Refusal> {
        let voters = membership.seats.iter().filter(|it| it.votes());
        let is_up = |it: &&Seat| it.id == self.id() || self.greeting_of(it).is_some();
        if voters.clone().filter(is_up).count() <= voters.count() / 2 {
            return Err(Refusal::NoMajority);
        }
        let mut context = Vec::new();
        membership.encode(&mut context);
        // What changes is worked out from the context when the entry is applied.
        self.raw.propose_conf_change(context, ConfChange::default()).map_err(|_| Refusal::Busy)
    }

    /// Takes the next step, if any, toward a seat for the node that is at each address.
    pub(super) fn reconcile_seats(&mut self) {
        let Ok(membership) = self.changeable() else { return };
        let step = self.other_seats().find_map(|it| self.next_step(membership, &it.address));
        if let Some((changed, news)) = step
            && self.propose_membership(changed).is_ok()
        {
            tracing::info!("{news}");
        }
    }

    /// The old seat stays until the new member has caught up. Were it removed first, a late or
    /// short-lived newcomer could cost the set a voter.
    fn next_step(&self, membership: &Membership, address: &str) -> Option<(Membership, String)> {
        let peer = self.reachable(address).filter(|it| self.now - it.since >= SETTLING)?;
        if peer.greeting.is_none() || (peer.set != 0 && peer.set != membership.set) {
            return None;
        }
        let mut former = membership.seats_at(address).filter(|it| it.id != peer.id);
        let (stale_joiner, holder) =
            (former.clone().find(|it| it.is_joining), former.clone().find(|it| !it.is_joining));
        let without = |seat: &Seat| {
            let news = format!("removing {:016x}, the former member at {address}", seat.id);
            Some((membership.without(|it| it.id == seat.id), news))
        };
        match membership.seat(peer.id) {
            // A seat is removed only while the address has another, or it would be forgotten.
            None if former.clone().count() > 2 => without(stale_joiner?),
            None => {
                let (id, duty) = (peer.id, former.next()?.duty);
                let seat = Seat { id, address: address.to_owned(), duty, is_joining: true };
                Some((membership.with(seat), format!("{address} is back, as member {id:016x}")))
            }
            Some(seat) if seat.address != address => None,
            Some(_) if stale_joiner.is_some() => without(stale_joiner?),
            Some(seat) if !seat.is_joining || !self.has_caught_up(seat) => None,
            Some(_) if holder.is_some() => without(holder?),
            Some(seat) => {
                let promoted = membership.with(Seat { is_joining: false, ..seat.clone() });
                Some((promoted, format!("{address} has caught up")))
            }
        }
    }

    fn has_caught_up(&self, seat: &Seat) -> bool {
        let has_store = self.greeting_of(seat).is_some_and(|it| it.store_set == self.set());
        let joined_at = self.index().seated_since(seat.id);
        has_store
            && self.raw.raft.prs().get(seat.id).is_some_and(|it| {
                it.state == ProgressState::Replicate
                    && it.matched >= self.recent_commit.max(joined_at)
            })
    }
}
