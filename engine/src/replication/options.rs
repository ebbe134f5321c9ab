//! What a member is opened with, and what it needs from its host.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use crate::api::Options;
use crate::error::{Error, Result};

/// A member measures time in steps of this length. No guarantee depends on their accuracy.
pub const TICK: Duration = Duration::from_millis(50);
/// No message between members is larger. It is enough for the largest commit that a set takes.
pub const MAX_MESSAGE_BYTES: usize = (1 << 30) + (64 << 20);
/// The most that a member can [say about itself](super::Member::set_about).
pub const MAX_ABOUT_BYTES: usize = 16 << 10;

pub(super) const MAX_ADDRESSES: usize = 15;
const MAX_ADDRESS_BYTES: usize = 300;

/// Carries a member's messages, and hears of its changes.
pub trait Host: Send + Sync {
    /// Queues `message` for the member at `address`, which gets it through
    /// [`Member::receive`](super::Member::receive). Messages may be lost, repeated or reordered,
    /// although that costs time within a lane.
    ///
    /// This may be called under the member's lock. It must not block, or call the member.
    fn send(&self, address: &str, lane: Lane, message: Vec<u8>);

    /// Says that the role, the leader, the membership or the store in the member's
    /// [`Status`](super::Status) has changed, or that it has stopped.
    fn changed(&self);
}

/// Messages in different lanes should not wait for each other. Otherwise a large one could
/// delay heartbeats for long enough to cause an election.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    /// Small messages: heartbeats, votes and acknowledgements.
    Control,
    /// The log's entries.
    Entries,
    /// A store's files, for a member that needs a copy.
    Files,
}

/// How a [`Member`](super::Member) is opened.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MemberOptions {
    /// The options of its store.
    pub store: Options,
    /// Where the other members reach this one. It must be one of `addresses`.
    pub address: String,
    /// The members that form the set. Once it exists, they are only where to look for it.
    pub addresses: Vec<String>,
    /// How much of the log is kept for a member that is behind. One that needs more gets a copy
    /// of the store. The default is 1 GiB.
    pub retained_log_bytes: u64,
    /// Decides the member's ID and its election timeouts. The default is random, and only a
    /// simulation should change it. It must then differ for every open.
    pub seed: u64,
}

impl MemberOptions {
    /// The defaults, for the member at `address`.
    pub fn new(store: Options, address: String, addresses: Vec<String>) -> Self {
        // The standard library seeds `RandomState` from the operating system.
        let seed = RandomState::new().hash_one(SystemTime::now());
        Self { store, address, addresses, retained_log_bytes: 1 << 30, seed }
    }

    /// Fails as [`Member::open`](super::Member::open) would if an option is wrong.
    pub fn check(&self) -> Result<()> {
        let addresses = &self.addresses;
        let is_repeated = |(at, it): (usize, &String)| addresses[..at].contains(it);
        let rules = [
            (addresses.len() <= MAX_ADDRESSES, "a replica set has at most 15 members"),
            (addresses.iter().all(|it| is_address(it)), "a member's address is not valid"),
            (!addresses.iter().enumerate().any(is_repeated), "a member is listed twice"),
            (addresses.contains(&self.address), "the replica set does not list this member"),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(Error::InvalidArgument(rule)),
            None => self.store.check(),
        }
    }
}

/// Addresses mean nothing to a member, but they reach logs and terminals.
pub(super) fn is_address(text: &str) -> bool {
    (1..=MAX_ADDRESS_BYTES).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_graphic())
}
