//! The commit log: one for the whole store, written a batch at a time.

mod checking;
mod commit_log;
mod erasing;
mod group_commit;
mod overwriting;
mod record_log;
mod replay;
mod replica;
mod ring;
mod waiting;
mod write_queue;

pub(crate) use checking::{LogFault, LogFiles};
pub(crate) use commit_log::CommitLog;
pub(crate) use replay::{LogEnd, replay};
pub(crate) use replica::Proposer;
#[cfg(feature = "unstable")]
pub(crate) use ring::MAX_FILE_BYTES;
pub(crate) use ring::Ring;
pub(crate) use write_queue::{BatchBoundary, FailureNotice};
#[allow(unused_imports, reason = "only replica sets use them")]
pub(crate) use {record_log::RecordLog, replica::Round};
