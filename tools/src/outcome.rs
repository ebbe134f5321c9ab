//! How a command ends, and the exit code for each way.

use std::io;
use std::path::PathBuf;

use thalweg::Name;
use thalweg::rdb::{self, Problem};
use thalweg::unstable::Finding;

use crate::connection_errors::in_plain_words;

pub const DAMAGE_FOUND: u8 = 1;
/// clap exits with the same code on bad arguments.
pub const COULD_NOT_RUN: u8 = 2;

pub type Outcome = Result<Verdict, Failure>;

/// What a command that ran to its end found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    Damaged,
}

impl Verdict {
    pub fn damaged_if(is_damaged: bool) -> Self {
        if is_damaged { Self::Damaged } else { Self::Fine }
    }
}

/// Why a command stopped.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Store(thalweg::Error),

    #[error("a daemon (or another process) holds the store {}: stop it first", .0.display())]
    Held(PathBuf),

    #[error("database {database} has no stream {key:?}")]
    NoSuchStream { database: u8, key: Name },

    #[error("{key:?} holds a {key_type}, not a stream")]
    NotAStream { key: Name, key_type: &'static str },

    #[error("no stream {key:?} was found, but {finding}")]
    MaybeLost { key: Name, finding: Box<Finding> },

    #[error("stream {key:?} has no group {group:?}")]
    NoSuchGroup { key: Name, group: Name },

    #[error("{} is not a Thalweg store", .0.display())]
    NotAStore(PathBuf),

    #[error("{} is not one of a Thalweg store's files", .0.display())]
    NotAStoreFile(PathBuf),

    #[error("{} is not the folder of a member of a replica set", .0.display())]
    NotAMember(PathBuf),

    #[error(
        "{} belongs to a replica set: send the data to the set over the network, or fill a \
         standalone store and start a new set from it",
        .0.display()
    )]
    WriteToMember(PathBuf),

    #[error("{} follows a Redis server, and has not loaded all of its snapshot", .0.display())]
    PartlyLoaded(PathBuf),

    #[error(
        "{} belongs to a replica set, and is mended from the others: stop it, empty the folder and \
         start it again. If the others are gone for good, run `thalweg-tool detach` first",
        .0.display()
    )]
    RepairOfMember(PathBuf),

    #[error(
        "{cause}; detach another survivor, or move {} elsewhere, which leaves a standalone \
         store of the last checkpoint that `thalweg-tool repair` can work on",
        .dir.join("member").display()
    )]
    DamagedMember { dir: PathBuf, cause: thalweg::Error },

    #[error("{0}")]
    Usage(String),

    #[error("cannot read {source_name}: {cause}")]
    Input { source_name: String, cause: io::Error },

    #[error("cannot read {}: {cause}", .file.display())]
    Rdb { file: PathBuf, cause: rdb::Error },

    #[error("{source_name}, line {line}: {problem}; nothing was loaded")]
    Line { source_name: String, line: u64, problem: String },

    #[error("cannot keep a copy of the input in the temporary folder (set TMPDIR): {0}")]
    Spool(io::Error),

    #[error("{address}: {}", in_plain_words(.cause))]
    Server { address: String, cause: io::Error },

    #[error("{address}: {message}")]
    Rejected { address: String, message: String },

    #[error("cannot handle signals: {0}")]
    Signals(io::Error),

    #[error("the server's reply is not {0}")]
    Reply(&'static str),

    #[error("{0}; repair the store first")]
    Unreadable(Box<Finding>),

    #[error("cannot {action} {}: {cause}", .path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },

    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

impl Failure {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Store(thalweg::Error::Damaged(_))
            | Self::DamagedMember { .. }
            | Self::MaybeLost { .. }
            | Self::Unreadable(_) => DAMAGE_FOUND,
            Self::Rdb { cause, .. } => match cause.problem {
                Problem::Truncated | Problem::Checksum | Problem::Malformed(_) => DAMAGE_FOUND,
                _ => COULD_NOT_RUN,
            },
            _ => COULD_NOT_RUN,
        }
    }
}

impl From<thalweg::Error> for Failure {
    fn from(error: thalweg::Error) -> Self {
        match error {
            thalweg::Error::Locked(dir) => Self::Held(dir),
            thalweg::Error::NotAStore(dir) => Self::NotAStore(dir),
            other => Self::Store(other),
        }
    }
}
