//! Why an operation stops short.

use crate::error::{Error, Result};

pub(crate) type Step<T> = Result<T, Stop>;

#[derive(Debug)]
pub(crate) enum Stop {
    /// The operation's answer.
    Refused(Error),
    /// It needs blocks that are not in memory; the reader has noted which.
    Cold,
    /// It must wait for a transaction or a checkpoint to have had its turn.
    KeyLocked,
    /// There is no room for its effects.
    NoSpace(Shortage),
    /// An effect did not fit the state, so the store must stop.
    Poisoned(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shortage {
    /// The commit log needs this much room.
    Log(u64),
    /// A large commit has taken the log past its limit, and no checkpoint has followed.
    LogOverLimit,
    /// The disk needs this much free space beyond what a checkpoint may take.
    Disk(u64),
    /// The disk needs the space to overwrite this much of the log, as a copy-on-write one does.
    Overwrite(u64),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Lets a loop go on past a cold block, so that one trip to the disk fetches all
/// that it needs. The loop must end with `Reader::check_all_fetched`.
pub(in crate::ops) fn unless_cold<T>(step: Step<T>) -> Step<Option<T>> {
    match step {
        Ok(found) => Ok(Some(found)),
        Err(Stop::Cold) => Ok(None),
        Err(stop) => Err(stop),
    }
}
