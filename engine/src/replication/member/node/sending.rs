//! Sending messages, and keeping large ones from delaying heartbeats.
//!
//! A message is normally encoded where it arises, under the lock. To copy and checksum a large
//! entry for each follower can take longer than an election timeout, so a thread does that.

use std::collections::VecDeque;

use raft::eraftpb::{Message, MessageType};

use super::{Letter, Node};
use crate::replication::member::format::{Body, Envelope, entry_bytes};
use crate::replication::member::limits::{BYTES_PER_TICK, HEARTBEAT, Ticks};

/// Raft sends again what is lost, so parcels beyond this can be dropped.
const MAX_PARCELS: usize = 256;

/// A message that is yet to be encoded.
pub struct Parcel {
    pub address: String,
    pub envelope: Envelope,
}

#[derive(Default)]
pub(super) struct Sending {
    parcels: VecDeque<Parcel>,
    /// The receiver of the parcel that has been taken.
    encoding_for: Option<u64>,
    in_transit: Vec<Transit>,
}

/// A large message that may still be on its way. Until it is acknowledged, raft-rs wants to send
/// it again after every heartbeat.
struct Transit {
    to: u64,
    term: u64,
    first_index: u64,
    until: Ticks,
}

impl Node {
    fn envelope(&self, to: u64, body: Body) -> Envelope {
        Envelope { set: self.set(), from: self.id(), address: self.address.clone(), to, body }
    }

    pub(super) fn route_to(&self, id: u64) -> Option<&String> {
        // A member that is behind may have to answer one that it does not know to be in the set.
        let seated = self.membership().and_then(|it| it.seat(id)).map(|it| &it.address);
        seated.or_else(|| self.peers.iter().find(|(_, it)| it.id == id).map(|(address, _)| address))
    }

    pub(super) fn send_to(&self, address: &str, to: u64, body: Body) {
        self.host.send(address, body.lane(), self.envelope(to, body).encode());
    }

    pub(super) fn send(&self, to: u64, body: Body) {
        if let Some(address) = self.route_to(to) {
            self.send_to(address, to, body);
        }
    }

    pub fn send_letter(&self, letter: Letter) {
        self.send(letter.peer, Body::Copy(letter.message));
    }

    pub(super) fn send_raft(&mut self, message: Message) {
        let (to, first_index, bytes) = (message.to, message.index + 1, entry_bytes(&message));
        if bytes > self.limits.large_message {
            if self.is_in_transit(to, first_index) {
                return;
            }
            let until = self.now + 2 * HEARTBEAT + bytes / (4 * BYTES_PER_TICK);
            self.sending.in_transit.retain(|it| self.now < it.until);
            self.sending.in_transit.push(Transit { to, term: message.term, first_index, until });
        } else if message.msg_type != MessageType::MsgAppend || !self.has_parcel_for(to) {
            // Entries that overtook a parcel would be rejected, so those wait behind it.
            return self.send(to, Body::Raft(message));
        }
        if self.sending.parcels.len() < MAX_PARCELS
            && let Some(address) = self.route_to(to).cloned()
        {
            let envelope = self.envelope(to, Body::Raft(message));
            self.sending.parcels.push_back(Parcel { address, envelope });
            self.chores.wake_sender = true;
        }
    }

    fn has_parcel_for(&self, to: u64) -> bool {
        let Sending { parcels, encoding_for, .. } = &self.sending;
        *encoding_for == Some(to) || parcels.iter().any(|it| it.envelope.to == to)
    }

    /// Whether a large message that starts with this entry has lately gone to member `to`.
    pub(super) fn is_in_transit(&self, to: u64, first_index: u64) -> bool {
        self.sending.in_transit.iter().any(|it| {
            (it.to, it.term, it.first_index) == (to, self.term(), first_index)
                && self.now < it.until
        })
    }

    /// Takes the next parcel. The caller must have sent the one that it took before.
    pub fn take_parcel(&mut self) -> Option<Parcel> {
        let parcel = self.sending.parcels.pop_front().filter(|_| !self.is_stopped());
        self.sending.encoding_for = parcel.as_ref().map(|it| it.envelope.to);
        parcel
    }
}
