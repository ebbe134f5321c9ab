//! The commit log: one for the whole store, written a batch at a time.

#[cfg(feature = "collections")]
mod checking;
mod commit_log;
mod erasing;
mod group_commit;
mod overwriting;
#[cfg(feature = "collections")]
mod record_log;
mod replay;
mod replica;
mod ring;
mod waiting;
mod write_queue;

#[cfg(feature = "collections")]
pub(crate) use checking::{LogFault, LogFiles};
pub(crate) use commit_log::CommitLog;
#[cfg(feature = "collections")]
pub(crate) use record_log::RecordLog;
pub(crate) use replay::{LogEnd, replay};
pub(crate) use replica::Proposer;
#[allow(unused_imports, reason = "only replica sets use them")]
pub(crate) use replica::Round;
#[cfg(feature = "unstable")]
pub(crate) use ring::MAX_FILE_BYTES;
pub(crate) use ring::Ring;
pub(crate) use write_queue::{BatchBoundary, FailureNotice};
