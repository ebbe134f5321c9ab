//! Replica sets, for the daemon. Any release may change this module.
//!
//! A [`Member`] is one node of a set: a store, and its share in a Raft log. It opens no socket.
//! Its [`Host`] carries its messages, and must make sure that they come from a peer.
//! `docs/internals/replication.md` explains how the parts fit together.

mod options;
mod status;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod member;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
#[path = "unsupported.rs"]
mod member;

pub use member::{Member, check_log, detach, open_read_only};
pub use options::{Host, Lane, MAX_ABOUT_BYTES, MAX_MESSAGE_BYTES, MemberOptions, TICK};
pub use status::{
    BadMessage, CopiesSent, CopyProgress, Detachment, Duty, Obstacle, PeerStatus, PurgeFault,
    Refusal, Role, Status, Unpurged,
};

/// Whether a member has closed `store`, or it has failed. Its [`Host`] hears of that only later.
pub fn is_closed(store: &crate::Store) -> bool {
    store.core().log().check_failure().is_err()
}

/// Whether `dir` is a member's folder, so that its store is only a checkpoint.
pub fn is_member(dir: &std::path::Path) -> bool {
    dir.join(crate::format::MEMBER_FOLDER).is_dir()
}
