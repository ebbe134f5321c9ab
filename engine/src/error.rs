//! Everything that can go wrong.

use std::fmt;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::types::{Id, Name};

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. It changed nothing, unless the error is [`Error::Failed`].
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No stream has this key.
    #[error("no stream has the key {0:?}")]
    NoSuchStream(Name),

    /// The key holds nothing. Calls on a [`Stream`](crate::Stream) give
    /// [`NoSuchStream`](Self::NoSuchStream) instead.
    #[error("no such key: {0:?}")]
    NoSuchKey(Name),

    /// The key holds a value of another [type](crate::KeyType) than the call needs.
    #[error("key {key:?} holds another type of value")]
    #[non_exhaustive]
    WrongType {
        /// The key.
        key: Name,
    },

    /// A string or a hash's field does not hold the kind of number that the call needs.
    #[error("the value at key {key:?} is not a valid number")]
    #[non_exhaustive]
    NotANumber {
        /// The key of the string or the hash.
        key: Name,
    },

    /// An increment would take a number out of its range.
    #[error("the increment at key {key:?} would overflow")]
    #[non_exhaustive]
    Overflow {
        /// The key of the string or the hash.
        key: Name,
    },

    /// The condition in a write's [`SetOptions`](crate::SetOptions) does not hold.
    #[error("key {key:?} does not meet the write's condition")]
    #[non_exhaustive]
    ConditionNotMet {
        /// The key.
        key: Name,
    },

    /// The stream exists, but not the group.
    #[error("stream {key:?} has no group {group:?}")]
    #[non_exhaustive]
    NoSuchGroup {
        /// The stream's key.
        key: Name,
        /// The missing group.
        group: Name,
    },

    /// The stream already has a group of this name.
    #[error("the group already exists")]
    GroupExists,

    /// The stream has no live entry with this ID.
    #[error("the stream has no entry {0}")]
    NoSuchEntry(Id),

    /// An entry lacks a field that a getter such as [`Entry::parse`](crate::Entry::parse) needs.
    #[error("entry {id} has no field {field:?}")]
    #[non_exhaustive]
    MissingField {
        /// The entry's ID.
        id: Id,
        /// The field's name.
        field: Name,
    },

    /// A field's value is not of the type that a getter asked for.
    #[error("field {field:?} of entry {id} is invalid: {reason}")]
    #[non_exhaustive]
    InvalidField {
        /// The entry's ID.
        id: Id,
        /// The field's name.
        field: Name,
        /// The type that was asked for, and what its parser said.
        reason: Box<str>,
    },

    /// An appended ID must be above the stream's last ID, and so above `0-0`.
    #[error("the ID must be above the stream's last ID")]
    IdTooSmall,

    /// The stream's last ID is [`Id::MAX`].
    #[error("the stream has used the last possible ID")]
    IdsExhausted,

    /// A last ID cannot be set below the highest deleted ID.
    #[error("the last ID cannot be below the highest deleted ID")]
    BelowMaxDeleted,

    /// A last ID cannot be set below the newest live entry.
    #[error("the last ID cannot be below the newest entry")]
    BelowNewestEntry,

    /// The count of entries ever added cannot be set below the stream's length.
    #[error("the count of added entries cannot be below the stream's length")]
    BelowLength,

    /// The producer's idempotency key already names another entry.
    #[error("the idempotency key already names another entry")]
    IdempotencyConflict,

    /// An argument or option makes no sense.
    #[error("{0}")]
    InvalidArgument(&'static str),

    /// An entry is over [`Options::max_entry_bytes`](crate::Options::max_entry_bytes).
    #[error("an entry of {bytes} bytes is over the limit of {limit}")]
    #[non_exhaustive]
    EntryTooLarge {
        /// The entry's encoded size.
        bytes: usize,
        /// The limit in force.
        limit: usize,
    },

    /// The stream is at its [quota](crate::StreamPolicy::quota). Trims and deletes make room.
    #[error("stream {key:?} is at its quota of {quota} bytes")]
    #[non_exhaustive]
    QuotaReached {
        /// The stream's key.
        key: Name,
        /// The limit in force.
        quota: u64,
    },

    /// The disk has no room for this change. Trims and deletes make room.
    #[error("the disk is full: trim or delete streams, or add space")]
    DiskFull,

    /// Strings and collections take more memory than
    /// [`Settings::max_value_bytes`](crate::Settings::max_value_bytes). Removing some makes room.
    #[error("strings and collections are over their limit of memory")]
    OutOfMemory,

    /// A [non-blocking](crate::Session::set_nonblocking) session would have had to wait.
    #[error("the operation would block")]
    WouldBlock,

    /// The store only serves reads: it was [opened so](crate::Options::read_only), it belongs to a
    /// member of a replica set that does not lead it, or it mirrors a Redis server.
    #[error(
        "the store is read-only: it was opened so, or follows a Redis server or its replica set's \
         leader"
    )]
    ReadOnly,

    /// A [watched](crate::Session::watch) key changed, so the transaction did not begin.
    #[error("a watched key changed")]
    Conflict,

    /// A subscriber fell behind and missed this many events.
    #[error("{0} events were missed")]
    Lagged(u64),

    /// The store has been closed.
    #[error("the store is closed")]
    Closed,

    /// The store cannot tell what reached the disk, and refuses all work until
    /// it is opened again. Changes not yet acknowledged may or may not survive.
    #[error("the store has stopped: {0}")]
    Failed(Arc<Error>),

    /// A fault in Thalweg itself.
    #[error("internal error: {0}")]
    Internal(&'static str),

    /// Another process, or another [`Store`](crate::Store), has the folder open.
    #[error("{} is in use: another process, or this one, has the store open", .0.display())]
    Locked(PathBuf),

    /// The folder holds something other than a store.
    #[error("{} is not empty and is not a Thalweg store: choose a new or empty folder", .0.display())]
    NotAStore(PathBuf),

    /// The folder is a member's of a replica set, and the set holds its newest commits.
    #[error(
        "{} belongs to a replica set: start it with its --replica-set, or make it a standalone \
         store with `thalweg-tool detach`",
        .0.display()
    )]
    InReplicaSet(PathBuf),

    /// The folder is that of a member at another address, or a copy of it.
    #[error(
        "{} belongs to the member at {address}: start it at that address, or give this node an \
         empty folder",
        path.display()
    )]
    #[non_exhaustive]
    #[cfg(feature = "replication")]
    OtherMember {
        /// The folder.
        path: PathBuf,
        /// Where the set has that member.
        address: Box<str>,
    },

    /// The folder has no store, but has this RDB or AOF file, or folder of them.
    #[error(
        "{} is Redis's data, which Thalweg cannot open: copy it to a new folder with \
         `thalweg-tool import NEW_DIR --from redis://HOST:PORT`, or `--from` an RDB file",
        .0.display()
    )]
    RedisData(PathBuf),

    /// A later release wrote this file.
    #[error("{} has format version {version}, which needs a newer Thalweg", path.display())]
    #[non_exhaustive]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The version in its header.
        version: u16,
    },

    /// Stored data is missing or fails its checks.
    #[error("{0}")]
    Damaged(Box<Damage>),

    /// The operating system refused a call.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried, such as `"write"`.
        action: &'static str,
        /// The file or folder.
        path: Arc<Path>,
        /// The system's reason.
        cause: Arc<io::Error>,
    },
}

/// Where stored data is damaged, and how.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The damaged or missing file.
    pub path: PathBuf,
    /// Where in the file the damaged record or block starts.
    pub offset: u64,
    /// What is wrong.
    pub problem: &'static str,
    /// The entries that cannot be read, where that is known.
    pub ids: Option<RangeInclusive<Id>>,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, offset, problem) = (self.path.display(), self.offset, self.problem);
        write!(f, "{path} is damaged at offset {offset}: {problem}")?;
        match &self.ids {
            Some(ids) => write!(f, " (entries {} to {})", ids.start(), ids.end()),
            None => Ok(()),
        }
    }
}

impl Error {
    pub(crate) const TOO_MUCH_REDRIVEN: Self = Self::InvalidArgument(
        "a store keeps at most 256 MiB of redriven entries: there is room again once they are \
         acknowledged",
    );

    pub(crate) fn damaged(path: &Path, offset: u64, problem: &'static str) -> Self {
        Self::Damaged(Box::new(Damage { path: path.to_owned(), offset, problem, ids: None }))
    }

    pub(crate) fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io { action, path: path.into(), cause: Arc::new(cause) }
    }

    /// Adds the entries that damage affects.
    pub(crate) fn affecting(mut self, ids: RangeInclusive<Id>) -> Self {
        if let Self::Damaged(damage) = &mut self {
            damage.ids = Some(ids);
        }
        self
    }

    pub(crate) fn is_out_of_space(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self {
            Self::Io { cause, .. } => matches!(cause.kind(), StorageFull | QuotaExceeded),
            other => matches!(other, Self::DiskFull),
        }
    }
}
