//! What CLIENT LIST and INFO show of a connection.

use std::time::Instant;

use crate::acl::Source;
use crate::resp::Protocol;

/// The two ends of a connection, as CLIENT LIST shows them.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    pub address: String,
    pub local_address: String,
    pub descriptor: i32,
    pub is_unix: bool,
    pub source: Source,
}

/// A copy of a connection's state, which the connection updates after each batch of commands.
#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub library_name: String,
    pub library_version: String,
    pub user: Vec<u8>,
    pub protocol: Protocol,
    pub database: usize,
    pub channels: usize,
    pub patterns: usize,
    pub shard_channels: usize,
    pub is_monitor: bool,
    /// Whether CLIENT PAUSE is holding its next command.
    pub is_postponed: bool,
    /// What CLIENT NO-EVICT and NO-TOUCH have set. No client is evicted, so the first is only shown.
    pub no_evict: bool,
    pub no_touch: bool,
    /// How many commands wait for EXEC, if MULTI has been sent.
    pub queued: Option<usize>,
    pub queued_bytes: usize,
    pub watched: usize,
    /// Whether its bytes are passed on to the leader.
    pub is_relayed: bool,
    pub last_command: &'static str,
    pub last_active: Instant,
    pub commands: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub input_bytes: usize,
    pub input_capacity: usize,
    pub reply_bytes: usize,
    pub reply_capacity: usize,
}

impl Profile {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            name: String::new(),
            library_name: String::new(),
            library_version: String::new(),
            user: Vec::new(),
            protocol: Protocol::Resp2,
            database: 0,
            channels: 0,
            patterns: 0,
            shard_channels: 0,
            is_monitor: false,
            is_postponed: false,
            no_evict: false,
            no_touch: false,
            queued: None,
            queued_bytes: 0,
            watched: 0,
            is_relayed: false,
            last_command: "NULL",
            last_active: now,
            commands: 0,
            received_bytes: 0,
            sent_bytes: 0,
            input_bytes: 0,
            input_capacity: 0,
            reply_bytes: 0,
            reply_capacity: 0,
        }
    }

    pub fn is_subscribed(&self) -> bool {
        self.channels + self.patterns + self.shard_channels > 0
    }
}
