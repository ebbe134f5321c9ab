//! What a member reports, and why it refuses things.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::Error;
use crate::types::Timing;

/// A member's view of itself and of its set.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Status {
    /// This member's ID. It belongs to the folder, and a member that may have forgotten
    /// anything gets a new one.
    pub id: u64,
    /// The set's ID, or 0 while the member is in none.
    pub set: u64,
    /// What this member does now.
    pub role: Role,
    /// Raft's term.
    pub term: u64,
    /// The address of the leader, if one has been heard from lately. It is this member's own
    /// only when its role is [`Role::Leader`].
    pub leader: Option<String>,
    /// Rises whenever [`Member::store`](super::Member::store) gives something else than before.
    pub generation: u64,
    /// Whether the store holds the set's data, although perhaps not the newest.
    pub is_readable: bool,
    /// The newest entry in this member's log.
    pub last_index: u64,
    /// The newest entry that this member knows to be committed.
    pub commit_index: u64,
    /// The newest entry that its store holds.
    pub applied_index: u64,
    /// The size of the log's files.
    pub log_bytes: u64,
    /// The log's writes, each with its sync.
    pub syncs: Timing,
    /// How long the write that is under way has taken.
    pub sync_running_for: Option<Duration>,
    /// How many times this member has seen a new leader.
    pub leader_changes: u64,
    /// How many copies of the store this member has installed.
    pub copies_installed: u64,
    /// The copies that this member has sent as the leader.
    pub copies_sent: CopiesSent,
    /// The copy that this member is fetching.
    pub copy: Option<CopyProgress>,
    /// Whether a change of membership waits to be committed.
    pub is_changing: bool,
    /// The address to which this member is handing its leadership.
    pub handing_over_to: Option<String>,
    /// Every member, this one included. Until this one is in a set, those that it has listed.
    /// While a member is being replaced, its address appears twice.
    pub members: Vec<PeerStatus>,
    /// Why the member has stopped. After [`Error::Damaged`] it can be closed and opened again,
    /// and then rejoins under a new ID.
    pub stopped: Option<Error>,
}

/// What a member does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// It is in no set yet.
    Outside(Obstacle),
    /// It applies the leader's commits, or waits for a leader.
    Follower,
    /// Its store takes writes.
    Leader,
    /// The set has removed it.
    Removed,
}

/// Why a member is in no set yet.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// A set forms only when every listed member answers.
    #[error("waiting to hear from {0}: a set forms only when all of its members answer")]
    Silent(String),
    /// That member was started with another list.
    #[error("{0} was started with a different list of members")]
    OtherList(String),
    /// Only one member's data can become the set's.
    #[error("both {0} and {1} hold data, and a set can start from only one store")]
    SeveralHoldData(String, String),
    /// A new, empty set would hide the loss of the old one.
    #[error("{0} has lost its data or its place in an earlier set, so no new set is formed")]
    Lost(String),
    /// A new node that lists only itself cannot be told from a wiped one whose set has grown.
    #[error(
        "this node lists only itself and holds no data, so it waits for its set to find it: to \
         form a new one, list the other members too, or start from a store that holds data"
    )]
    Alone,
    /// The node lists only itself, and will form a set unless one greets it soon.
    #[error("listening for a set that has this node already, before it forms one of its own")]
    Listening,
    /// That member forms the set, or is in it already.
    #[error("waiting to be added to the set of {0}, and for a copy of its store")]
    Unseeded(String),
}

/// What a member is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// It counts toward a majority, and may lead.
    Voter,
    /// It keeps a copy, and neither votes nor leads.
    Standby,
}

/// What one member knows of another, or of itself.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeerStatus {
    /// Its ID, or 0 if it has not been heard from and no set exists.
    pub id: u64,
    /// Where it is reached.
    pub address: String,
    /// What it is for.
    pub duty: Duty,
    /// Whether it is still catching up. It does not vote until it has.
    pub is_joining: bool,
    /// The time since its last message, or `None` if there has been none.
    pub silent_for: Option<Duration>,
    /// Whether it has been heard from lately.
    pub is_reachable: bool,
    /// Whether it could lead: its store is sound and up to date, and its disk works.
    pub is_fit: bool,
    /// Whether it is waiting for a copy of the store.
    pub needs_copy: bool,
    /// The newest entry that it is known to have on its disk. Only the leader knows this
    /// promptly.
    pub synced_index: u64,
    /// What it [says about itself](super::Member::set_about).
    pub about: Vec<u8>,
}

/// How far a copy of the store has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyProgress {
    /// The bytes that have arrived.
    pub fetched_bytes: u64,
    /// The bytes that are known to be needed. It rises once the journals have arrived.
    pub total_bytes: u64,
}

/// What a member has sent to others that needed a copy of the store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopiesSent {
    /// The copies that another member has installed.
    pub finished: u64,
    /// The copies that have begun, and that a member which is in touch still needs.
    pub under_way: u64,
    /// The bytes of all copies, finished or not.
    pub bytes: u64,
}

/// Why a member did not do what an operator asked. Nothing has changed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Only the leader changes the set.
    #[error("this member does not lead the set")]
    NotLeader,
    /// Another change or a handover is under way. Try again shortly.
    #[error("another change of the set is under way")]
    Busy,
    /// The address has not answered. It has now been greeted, so try again shortly.
    #[error("{0} does not answer")]
    Silent(String),
    /// The text cannot be an address.
    #[error("the address is not valid")]
    InvalidAddress,
    /// The node at the address belongs to another set.
    #[error("{0} belongs to another replica set")]
    OtherSet(String),
    /// The address is a member's with that duty.
    #[error("{0} is a member already")]
    AlreadyMember(String),
    /// No member has the address.
    #[error("{0} is not a member")]
    NoSuchMember(String),
    /// The set has as many members as it can.
    #[error("a replica set has at most 15 members")]
    Full,
    /// The set could not go on after the change.
    #[error("the voters that would be left have no reachable majority")]
    NoMajority,
    /// The member that was named, or every one, is unfit to lead.
    #[error("no such voter is reachable, up to date and fit to lead")]
    NoSuccessor,
}

/// A member that a [purge](super::Member::purge) has not covered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{address} {fault}")]
#[non_exhaustive]
pub struct Unpurged {
    /// Where it is reached.
    pub address: String,
    /// What kept it from finishing.
    pub fault: PurgeFault,
}

/// Why a member has not finished a purge. Its own log has the details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PurgeFault {
    /// It has not answered for five seconds.
    #[error("could not be reached")]
    Unreachable,
    /// It has not caught up, or installed its copy of the store, within a minute.
    #[error("is still catching up")]
    Behind,
    /// A file that had to be rewritten cannot be read.
    #[error("has a damaged file")]
    Damaged,
    /// There is no room to rewrite its files.
    #[error("has a full disk")]
    DiskFull,
    /// A file that has been replaced is still in use.
    #[error("has a reader or a backup that still uses an old file")]
    InUse,
    /// Anything else.
    #[error("has failed, and its log says why")]
    Failed,
}

/// Why a message was dropped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadMessage {
    /// The sender speaks a version of the protocol that this release does not.
    #[error("the peer speaks version {0} of the replication protocol, which this release does not")]
    Version(u8),
    /// The sender, at this address, belongs to another set.
    #[error("{0} belongs to another replica set")]
    OtherSet(String),
    /// The message cannot be decoded, or makes no sense.
    #[error("a peer's message is malformed: {0}")]
    Malformed(&'static str),
}

/// What [`detach`](super::detach) keeps of a member's log.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Detachment {
    /// The addresses of the set, as this member last knew them. Empty if it never joined one.
    pub addresses: Vec<String>,
    /// The term of the last entry that is kept, or of the store's copy if that is later. Of
    /// several survivors, the best has the highest of these, and then the highest last commit.
    pub last_term: u64,
    /// The standalone store's last commit. Any that the set acknowledged after it are lost.
    pub last_commit: u64,
    /// How many of its last commits this member did not know to be committed. They are kept,
    /// since they may have been acknowledged.
    pub doubtful_commits: u64,
    /// Where the member's own files are moved. The standalone store does not need them.
    pub leftovers: PathBuf,
}
