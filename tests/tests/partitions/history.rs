//! What clients asked of one object, and what they were told.

use std::time::Duration;

/// One write, as an object shows it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version {
    /// No two writes have the same value.
    pub value: u64,
    /// What the server gave the write: an entry's ID, or a count. A register gives nothing.
    pub mark: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Read,
    /// Replaces a register's value, or adds to a log.
    Write(u64),
    /// Replaces a register's value, and shows the one before.
    Swap(u64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// A read or a swap shows the newest version, if there is one. A write shows its own.
    Done(Option<Version>),
    /// An error reply, which promises that nothing happened.
    Refused(String),
    /// The connection closed or the client gave up. It may happen at any later time, or never.
    Unknown,
}

#[derive(Debug, Clone)]
pub struct Operation {
    pub member: usize,
    /// From before the request was sent to after its outcome was known, on the test's clock.
    pub start: Duration,
    pub end: Duration,
    pub call: Call,
    pub outcome: Outcome,
}

impl Call {
    pub fn written(self) -> Option<u64> {
        match self {
            Self::Read => None,
            Self::Write(value) | Self::Swap(value) => Some(value),
        }
    }
}
