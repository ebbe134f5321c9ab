//! What passes between a running script and its connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::script::Script;
use crate::protocol::reply::Reply;
use crate::resp::{OwnedArgs, Protocol};

/// A script to run, and its limits.
pub struct Job {
    pub script: Arc<Script>,
    /// How many of its arguments are keys.
    pub key_count: usize,
    /// The caller's protocol, which shapes the script's result.
    pub protocol: Protocol,
    pub memory_bytes: usize,
    /// What is left of the limit on the replies of the EXEC that the script is in.
    pub reply_bytes: usize,
}

/// The buffers of a script, which go back and forth with the control.
#[derive(Default)]
pub struct Exchange {
    /// The script's keys and arguments at first, then each command that it calls.
    pub request: OwnedArgs,
    /// The reply to that command, and at last the script's own.
    pub reply: Reply,
    /// When the script must next let other connections run.
    pub pause_at: Option<Instant>,
    pub stop: Option<Stop>,
}

pub enum Input {
    Start(Job, Exchange),
    Resume(Exchange),
    Quit,
}

/// Why a script has handed the control back.
pub enum Step {
    /// It wants the request run.
    Call,
    /// It wants to know whether its user may run the request.
    CheckAccess,
    Pause,
    Finished(Result<(), Failure>),
}

/// The error that a script has raised or returned.
pub struct Failure {
    pub line: Vec<u8>,
    /// Whether it is a command's error, which the statistics already have.
    pub is_counted: bool,
}

impl Failure {
    pub fn new(line: impl Into<Vec<u8>>) -> Self {
        Self { line: line.into(), is_counted: false }
    }
}

/// A reason to end a script that the script cannot catch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("ERR Script killed by user with SCRIPT KILL...")]
    Killed,
    #[error("ERR script ran too long: the limit is {} ms (max-script-time)", .0.as_millis())]
    Time(Duration),
    #[error("ERR script used too much memory: the limit is {0} bytes (max-script-memory)")]
    Memory(usize),
    #[error("ERR script wrote too much: the limit is {0} bytes (max-transaction-bytes)")]
    Writes(usize),
    #[error("ERR script's reply too large for what is left of max-transaction-reply-bytes")]
    Reply,
    #[error(
        "ERR script nested too deeply (stack overflow): the limits are 16000 calls, 190 of them \
         through pcall, coroutines or callbacks, and 1000 levels in a result"
    )]
    Nesting,
}
