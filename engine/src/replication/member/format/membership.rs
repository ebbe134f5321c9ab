//! Who is in a set, and the places in its log from which a member can start.

use raft::eraftpb::{ConfChange, ConfChangeType, ConfState, Snapshot};

use crate::format::{Decoded, Decoder, Malformed, Put, StoreId};
use crate::replication::Duty;
use crate::replication::options::{MAX_ADDRESSES, is_address};

/// An address has a seat for its member, and up to two more while that one is replaced.
const MAX_SEATS: usize = 3 * MAX_ADDRESSES;

/// Every change of membership logs the whole of it, so no member needs the earlier ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Membership {
    /// Random, and never 0.
    pub set: u64,
    /// The ID of the store that the set began with. Every copy has it too.
    pub store: StoreId,
    pub seats: Vec<Seat>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seat {
    pub id: u64,
    pub address: String,
    pub duty: Duty,
    /// A member is one of Raft's learners until it has caught up.
    pub is_joining: bool,
}

impl Seat {
    pub fn votes(&self) -> bool {
        self.duty == Duty::Voter && !self.is_joining
    }
}

impl Membership {
    pub fn seat(&self, id: u64) -> Option<&Seat> {
        self.seats.iter().find(|it| it.id == id)
    }

    pub fn seats_at<'a>(&'a self, address: &'a str) -> impl Iterator<Item = &'a Seat> + Clone {
        self.seats.iter().filter(move |it| it.address == address)
    }

    /// Sorted, each once.
    pub fn addresses(&self) -> Vec<String> {
        let mut addresses = Vec::from_iter(self.seats.iter().map(|it| it.address.clone()));
        addresses.sort();
        addresses.dedup();
        addresses
    }

    /// With `seat` added, or in place of the one that has its ID.
    pub fn with(&self, seat: Seat) -> Self {
        let mut changed = self.without(|it| it.id == seat.id);
        changed.seats.push(seat);
        changed
    }

    pub fn without(&self, goes: impl Fn(&Seat) -> bool) -> Self {
        let seats = self.seats.iter().filter(|it| !goes(it)).cloned().collect();
        Self { seats, ..*self }
    }

    pub fn conf_state(&self) -> ConfState {
        let ids = |votes| self.seats.iter().filter(move |it| it.votes() == votes).map(|it| it.id);
        ConfState::from((ids(true), ids(false)))
    }

    /// What raft-rs must be told to get from `old` to this.
    pub fn changes_from(&self, old: &Self) -> Vec<ConfChange> {
        let changed = self.seats.iter().filter(|it| old.seat(it.id) != Some(it)).map(|it| {
            (
                it.id,
                if it.votes() { ConfChangeType::AddNode } else { ConfChangeType::AddLearnerNode },
            )
        });
        let gone = old.seats.iter().filter(|it| self.seat(it.id).is_none());
        changed
            .chain(gone.map(|it| (it.id, ConfChangeType::RemoveNode)))
            .map(|(node_id, change_type)| ConfChange { node_id, change_type, ..Default::default() })
            .collect()
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.set);
        out.extend_from_slice(&self.store.0);
        out.put_varint(self.seats.len() as u64);
        for seat in &self.seats {
            out.put_u64(seat.id);
            out.put_bytes(seat.address.as_bytes());
            out.put_varints([u64::from(seat.duty == Duty::Standby), u64::from(seat.is_joining)]);
        }
    }

    pub fn decode(input: &mut Decoder) -> Decoded<Self> {
        let mut decoded = Self { set: input.u64()?, store: StoreId(input.array()?), seats: vec![] };
        for _ in 0..input.varint()? {
            let (id, address) = (input.u64()?, decode_address(input)?);
            let duty = if input.flag()? { Duty::Standby } else { Duty::Voter };
            if id == 0 || decoded.seat(id).is_some() || decoded.seats.len() == MAX_SEATS {
                return Err(Malformed("a membership has an impossible seat"));
            }
            decoded.seats.push(Seat { id, address, duty, is_joining: input.flag()? });
        }
        if decoded.set == 0 || !decoded.seats.iter().any(Seat::votes) {
            return Err(Malformed("a membership lacks an ID or a voter"));
        }
        Ok(decoded)
    }
}

pub fn decode_address(input: &mut Decoder) -> Decoded<String> {
    let text = str::from_utf8(input.bytes()?).ok().filter(|it| is_address(it));
    text.map(str::to_owned).ok_or(Malformed("an address is not valid"))
}

/// A committed place in the log, with what a member needs in order to go on from there without
/// the entries before it. It is all that Raft's snapshot carries: the store travels apart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Point {
    pub index: u64,
    pub term: u64,
    /// The last commit in the entries up to here. The member's store must hold it.
    pub sequence: u64,
    pub membership: Membership,
}

impl Point {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varints([self.index, self.term, self.sequence]);
        self.membership.encode(out);
    }

    pub fn decode(input: &mut Decoder) -> Decoded<Self> {
        let (index, term, sequence) = (input.quantity()?, input.quantity()?, input.quantity()?);
        if index == 0 || term == 0 {
            return Err(Malformed("a snapshot is of no entry"));
        }
        Ok(Self { index, term, sequence, membership: Membership::decode(input)? })
    }

    pub fn to_snapshot(&self) -> Snapshot {
        let (mut snapshot, mut data) = (Snapshot::default(), Vec::new());
        self.encode(&mut data);
        snapshot.data = data.into();
        let metadata = snapshot.mut_metadata();
        (metadata.index, metadata.term) = (self.index, self.term);
        metadata.set_conf_state(self.membership.conf_state());
        snapshot
    }

    pub fn of_snapshot(snapshot: &Snapshot) -> Decoded<Self> {
        Self::decode(&mut Decoder::new(&snapshot.data))
    }
}
