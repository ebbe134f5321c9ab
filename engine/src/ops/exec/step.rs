//! The reasons why an attempt at an operation can stop before it completes.

use crate::error::{Error, Result};

pub(crate) type Step<T> = Result<T, Stop>;

#[derive(Debug)]
pub(crate) enum Stop {
    /// The operation failed, and this error goes to the caller.
    Refused(Error),
    /// It needs blocks that are not in memory. The reader has recorded which ones.
    Cold,
    /// It must wait for another session's transaction to end or, to begin a transaction, for a
    /// checkpoint that is holding transactions back.
    KeyLocked,
    /// It is about to write, but has only hidden the expired keys that it met. The next attempt
    /// removes them.
    DeferredExpiry,
    /// There is no room for its effects.
    NoSpace(Shortage),
    /// The state can no longer be trusted, for example because an effect did not fit it. The
    /// store must stop.
    Poisoned(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Shortage {
    /// The commit log needs this much room.
    Log(u64),
    /// A large commit has taken the log past its limit, or its entries take too much memory, and
    /// no checkpoint has followed.
    LogOverLimit,
    /// The disk needs this much free space beyond what a checkpoint may take.
    Disk(u64),
    /// A copy-on-write file system needs the free space to overwrite this many bytes of the
    /// log.
    Overwrite(u64),
    /// A stream's quota is taken up by dead entries that only a checkpoint drops.
    Quota,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Turns [`Stop::Cold`] into `None`, so that a loop can go on and request all the blocks that
/// it needs in one attempt. The loop must be followed by `Reader::check_all_fetched`.
pub(in crate::ops) fn unless_cold<T>(step: Step<T>) -> Step<Option<T>> {
    match step {
        Ok(found) => Ok(Some(found)),
        Err(Stop::Cold) => Ok(None),
        Err(stop) => Err(stop),
    }
}
