//! What a load tells its caller.

use std::fmt;

use super::error::{Error, Unsupported};
use crate::types::Name;

/// The most omissions that a report lists.
const MAX_LISTED: usize = 1000;

/// How far a load has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// The bytes that have been read.
    pub bytes: u64,
    /// The keys that are whole.
    pub keys: u64,
    /// The stream entries that have been read, those of the current key too.
    pub entries: u64,
}

/// What became of the keys that were selected.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    /// The keys that were loaded.
    pub keys: u64,
    /// The entries of the streams among them.
    pub entries: u64,
    /// The keys that the store had already, with the same contents.
    pub already_there: u64,
    /// The keys that were left out because they had expired.
    pub expired: u64,
    /// The first thousand things that could not be carried.
    pub omitted: Vec<Omission>,
    /// How many there were in all.
    pub omitted_count: u64,
}

/// A key, or a library of functions, that could not be carried.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Omission {
    /// The key's database in the file.
    pub database: u64,
    /// The key, or the library's name.
    pub key: Name,
    /// Why it was left out.
    pub reason: Unsupported,
}

/// Why a load stopped. The keys that were whole by then stay in the store.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file cannot be read.
    #[error(transparent)]
    Read(#[from] Error),
    /// The store cannot be written.
    #[error(transparent)]
    Store(#[from] crate::Error),
    /// The progress hook asked for it.
    #[error("the load was cancelled")]
    Cancelled,
}

impl Report {
    pub(super) fn omit(&mut self, omission: Omission) {
        self.omitted_count += 1;
        if self.omitted.len() < MAX_LISTED {
            self.omitted.push(omission);
        }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { database, key, reason } = self;
        match reason {
            Unsupported::Function => write!(f, "the function library {key:?}: {reason}"),
            _ => write!(f, "key {key:?} of database {database}: {reason}"),
        }
    }
}
