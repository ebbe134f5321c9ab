//! Why a file or a payload cannot be read, and why a key that can be read cannot be carried.

use std::{fmt, io};

use crate::format::Malformed;
use crate::types::Name;

pub(super) type Parsed<T> = Result<T, Problem>;

/// What stopped the reading, and where.
#[derive(Debug)]
pub struct Error {
    /// What is wrong.
    pub problem: Problem,
    /// How many bytes had been read.
    pub offset: u64,
    /// The key that was being read.
    pub key: Option<Name>,
}

/// What is wrong with a file or a payload.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The input could not be read.
    #[error("{0}")]
    Io(io::Error),
    /// The input is something else, which this describes.
    #[error("it is not an RDB file: {0}")]
    NotRdb(&'static str),
    /// A later release wrote it, in this version of the format.
    #[error("it has {0}, and the newest that Thalweg reads are Redis's 14 and Valkey's 80")]
    NewerVersion(String),
    /// The input ends too soon.
    #[error("it is truncated")]
    Truncated,
    /// The bytes are not those that were written.
    #[error("it is damaged: its checksum is wrong")]
    Checksum,
    /// The bytes break a rule of the format.
    #[error("it is damaged: {0}")]
    Malformed(&'static str),
    /// Values have no length, so nothing after one of an unknown type can be read.
    #[error("it has a value or record of the unknown type {0}")]
    UnknownType(u8),
    /// A payload's value cannot be carried, or a file's cannot even be passed over.
    #[error("{0}")]
    Unsupported(Unsupported),
    /// A payload's contents are over the limit.
    #[error("it is too large")]
    TooLarge,
}

/// Why something that is intact was not carried.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    /// A module's value, with the name of its type.
    #[error("it holds the module type {0}, and Thalweg has no modules")]
    Module(String),
    /// An array.
    #[error("it holds an array, and Thalweg has no arrays")]
    Array,
    /// A hash with a field that expires.
    #[error("it holds a hash with fields that expire, which Thalweg's cannot")]
    FieldExpiry,
    /// A library of functions.
    #[error("Thalweg has no functions")]
    Function,
    /// A key of this database.
    #[error("Thalweg's last database is 15")]
    Database(u64),
    /// A key that the store refuses, for this reason.
    #[error("{0}")]
    Limit(String),
    /// A key that the store already has.
    #[error("the store has other contents under this key, which were not overwritten")]
    Taken,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { problem, offset, key } = self;
        match (problem, key) {
            (Problem::NotRdb(_) | Problem::NewerVersion(_) | Problem::Checksum, _) => {
                problem.fmt(f)
            }
            (_, Some(key)) => write!(f, "{problem} (at byte {offset}, in key {key:?})"),
            (_, None) => write!(f, "{problem} (at byte {offset})"),
        }
    }
}

impl std::error::Error for Error {}

impl From<Malformed> for Problem {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed.0)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Truncated } else { Self::Io(error) }
    }
}
