//! The commit log: one for the whole store, written a batch at a time.

mod commit_log;
mod overwriting;
mod queue;
mod replay;
mod ring;

pub(crate) use commit_log::CommitLog;
pub(crate) use queue::{FailureNotice, Mark};
pub(crate) use replay::{LogEnd, replay};
#[cfg(feature = "unstable")]
pub(crate) use ring::MAX_FILE_BYTES;
pub(crate) use ring::Ring;
