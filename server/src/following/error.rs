//! Why a link to the source has ended, or an order has been refused.

use std::io;

use thalweg::rdb;

use crate::config::{Address, ConfigError};

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the daemon has other orders")]
    Interrupted,
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it has closed the connection")]
    Closed,
    #[error("it has closed the connection without an answer; if it uses TLS, set tls-replication")]
    Unanswered,
    #[error("it has been silent for {0} s")]
    Silent(u64),
    #[error("it does not answer as Redis does; check the port, and tls-replication")]
    NotRedis,
    #[error("it refuses masteruser and masterauth: {0}")]
    SignIn(&'static str),
    #[error("it answers {command} with \"{reply}\"{}", advice(.reply))]
    Refused { command: &'static str, reply: String },
    #[error("it has sent what no Redis master would: {0}")]
    Protocol(String),
    #[error("its snapshot cannot be read: {0}")]
    Snapshot(rdb::Error),
    #[error(
        "it has another history than the one copied here, as after a restart, and may have lost \
         data; send REPLICAOF with its address to replace this copy, or REPLICAOF NO ONE to keep it"
    )]
    OtherHistory,
    #[error(
        "this copy has been repaired, and may lack data; send REPLICAOF with the source's address \
         to replace it, or REPLICAOF NO ONE to keep it"
    )]
    Repaired,
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] thalweg::Error),
}

impl LinkError {
    /// For an error reply, or any other that was not expected.
    pub fn refused(command: &'static str, line: &[u8]) -> Self {
        match line.strip_prefix(b"-") {
            Some(reply) => {
                let reply = String::from_utf8_lossy(reply).replace(char::is_control, " ");
                Self::Refused { command, reply }
            }
            None => Self::NotRedis,
        }
    }

    /// Whether trying again would only make the source write another snapshot in vain.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Snapshot(error) => matches!(error.problem, rdb::Problem::NewerVersion(_)),
            other => matches!(other, Self::OtherHistory | Self::Repaired),
        }
    }
}

fn advice(reply: &str) -> &'static str {
    match reply.split(' ').next() {
        Some("NOAUTH") => "; set masterauth",
        Some("NOPERM") => "; its user needs +ping +replconf +psync",
        Some("NOMASTERLINK" | "MASTERDOWN") => "; it is a replica that is cut off from its master",
        _ if reply.starts_with("ERR unknown command") => {
            "; Thalweg and Sentinels cannot be followed, and for a managed Redis set psync-command \
             or use `thalweg-tool import --follow`"
        }
        _ => "",
    }
}

/// Why the daemon has not begun or ceased to follow.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "this store has keys of its own, which following {0} would discard; remove them with \
         FLUSHALL first, or use a new folder"
    )]
    HasKeys(Address),
    #[error("only part of the snapshot has been loaded")]
    PartlyLoaded,
    #[error("the snapshot has been loaded meanwhile, and nothing was discarded")]
    Loaded,
    #[error("cannot start a thread: {0}")]
    Thread(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] thalweg::Error),
}
