//! A member's decisions. Everything here runs under one lock, and does no I/O and reads no
//! clock: the member's threads bring it messages, ticks and finished work, and take work away.

mod changes;
mod copies_sent;
mod formation;
mod holds;
mod leading;
mod local_store;
mod own_purge;
mod peers;
mod ready;
mod receiving;
mod report;
mod retention;
mod sending;
mod set_purge;
mod shedding;
mod ticks;
mod writing;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use raft::eraftpb::Message;
use raft::{RawNode, ReadOnlyOption, StateRole};

use self::holds::Hold;
use self::leading::{Handover, Leadership};
use self::local_store::LocalStore;
pub use self::local_store::{Entries, StoreFacts, StoreTask};
use self::own_purge::OwnPurge;
pub use self::own_purge::PurgeJob;
use self::peers::Peer;
use self::report::Outline;
pub use self::sending::Parcel;
use self::sending::Sending;
use self::set_purge::SetPurge;
pub use self::writing::Batch;
use self::writing::Writing;
use super::format::{CopyMessage, Membership};
use super::limits::{ELECTION, ELECTION_AT_MOST, HEARTBEAT, Limits, Ticks};
use super::log_index::LogIndex;
use super::random::Random;
use crate::error::{Error, Result};
use crate::log::{CommitLog, Round};
use crate::replication::{Host, MemberOptions};

/// How many messages of entries may be on their way to one follower.
const MESSAGES_IN_FLIGHT: usize = 64;

pub struct Node {
    raw: RawNode<LogIndex>,
    host: Arc<dyn Host>,
    address: String,
    /// The addresses that the member was started with, sorted.
    listed: Vec<String>,
    limits: Limits,
    about: Vec<u8>,
    now: Ticks,
    random: Random,
    election_timeout: Ticks,
    /// Whether this node had a log once, and lost it to damage.
    has_lost_log: bool,
    peers: BTreeMap<String, Peer>,
    sending: Sending,
    /// A large message of entries that the log could not take yet.
    parked: Option<Message>,
    writing: Writing,
    local: LocalStore,
    /// By the member that takes the copy, which may be this one.
    holds: BTreeMap<u64, Hold>,
    /// Set while the store takes writes.
    leadership: Option<Leadership>,
    handover: Option<Handover>,
    /// No handover begins by itself before this time, since each pauses writes.
    next_handover: Ticks,
    /// The commit index at the last round of greetings. A member that has it has caught up.
    recent_commit: u64,
    /// Messages for the thread that keeps the store.
    letters: VecDeque<Letter>,
    own_purge: Option<OwnPurge>,
    set_purge: Option<SetPurge>,
    outline: Outline,
    /// The newest term whose leader this member has seen.
    last_led_term: u64,
    leader_changes: u64,
    stopped: Option<Error>,
    /// Whether the log is known to lack something that this member has promised.
    has_amnesia: bool,
    chores: Chores,
}

/// A message about a copy of the store.
pub struct Letter {
    pub peer: u64,
    pub message: CopyMessage,
}

/// What must be done once the lock is released, because it runs other people's code.
#[derive(Default)]
pub struct Chores {
    pub confirm: Option<(Arc<CommitLog>, Round)>,
    pub close: Option<Arc<CommitLog>>,
    pub wake_sender: bool,
    pub wake_writer: bool,
    pub wake_log_keeper: bool,
    pub wake_store_keeper: bool,
    pub wake_purger: bool,
    pub has_changed: bool,
}

/// What recovery found.
pub struct Recovered {
    pub id: u64,
    pub index: LogIndex,
    /// The position at which the log's records end.
    pub end: u64,
    pub has_lost_log: bool,
}

impl Node {
    pub fn new(
        options: &MemberOptions,
        host: Arc<dyn Host>,
        random: Random,
        recovered: Recovered,
    ) -> Result<Self> {
        let Recovered { id, index, end, has_lost_log } = recovered;
        let limits = Limits::of(options);
        let config = raft::Config {
            id,
            applied: index.settled,
            heartbeat_tick: HEARTBEAT as usize,
            election_tick: ELECTION as usize,
            max_election_tick: ELECTION_AT_MOST as usize,
            // Together these keep a member that was cut off from deposing a working leader, and
            // make a leader that is cut off step down.
            pre_vote: true,
            check_quorum: true,
            // A lease would count ticks, and a paused process misses them.
            read_only_option: ReadOnlyOption::Safe,
            // Followers learn the commit index from the next entries or heartbeat. No reply
            // waits for that, and it saves half of the messages.
            skip_bcast_commit: true,
            max_size_per_msg: limits.message,
            max_inflight_msgs: MESSAGES_IN_FLIGHT,
            ..raft::Config::default()
        };
        let writing = Writing::new(index.initial_state.clone(), end);
        let raw = RawNode::new(&config, index, &slog::Logger::root(slog::Discard, slog::o!()))
            .map_err(|_| Error::Internal("Raft refuses the member's state"))?;
        let mut listed = options.addresses.clone();
        listed.sort();
        Ok(Self {
            raw,
            host,
            address: options.address.clone(),
            listed,
            limits,
            about: Vec::new(),
            now: 0,
            random,
            election_timeout: ELECTION,
            has_lost_log,
            peers: BTreeMap::new(),
            sending: Sending::default(),
            parked: None,
            writing,
            local: LocalStore::default(),
            holds: BTreeMap::new(),
            leadership: None,
            handover: None,
            next_handover: 0,
            recent_commit: 0,
            letters: VecDeque::new(),
            own_purge: None,
            set_purge: None,
            outline: Outline::default(),
            last_led_term: 0,
            leader_changes: 0,
            stopped: None,
            has_amnesia: false,
            chores: Chores::default(),
        })
    }

    fn id(&self) -> u64 {
        self.raw.raft.id
    }

    fn index(&self) -> &LogIndex {
        self.raw.store()
    }

    fn membership(&self) -> Option<&Membership> {
        self.index().membership()
    }

    fn set(&self) -> u64 {
        self.membership().map_or(0, |it| it.set)
    }

    /// Whether Raft has elected this member. Its store takes writes only a little later.
    fn is_elected(&self) -> bool {
        self.raw.raft.state == StateRole::Leader
    }

    pub fn now(&self) -> Ticks {
        self.now
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    pub fn has_amnesia(&self) -> bool {
        self.has_amnesia
    }

    /// Ends the member's part in the set. Its peers see it fall silent.
    pub fn stop(&mut self, reason: Error) {
        if self.stopped.is_none() {
            if !matches!(reason, Error::Closed) {
                tracing::error!("this member has stopped: {reason}");
            }
            self.stopped = Some(reason);
            self.end_leadership();
            self.chores.has_changed = true;
        }
    }

    /// Stops for good under this ID. A member that has forgotten a vote or an entry could help
    /// to elect a leader that lacks an acknowledged write.
    pub fn give_up_identity(&mut self, damage: Error) {
        self.has_amnesia = true;
        self.stop(damage);
    }

    pub fn take_chores(&mut self) -> Chores {
        std::mem::take(&mut self.chores)
    }
}
