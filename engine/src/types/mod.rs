//! Plain values that cross the public API.

mod append;
mod backup;
mod counter;
mod dead_letter;
mod event;
mod expiry;
mod field;
mod group;
mod id;
mod info;
mod key_type;
#[cfg(feature = "collections")]
mod long_double;
pub(crate) mod mirror;
mod name;
mod pending;
mod policy;
#[cfg(feature = "collections")]
pub(crate) mod pop;
mod read;
mod search;
mod settings;
mod stats;
pub(crate) mod strings;
#[cfg(feature = "collections")]
pub(crate) mod subsequence;
pub(crate) mod time;
mod trim;

pub use append::{AppendOptions, IdempotencyOptions, LastIdOptions, NewId};
pub use backup::BackupOptions;
pub use counter::{BoundedIncrement, Number};
pub use dead_letter::{DeadLetterSource, Redrive};
pub use event::{Event, EventKind};
pub use expiry::ExpireIf;
pub use field::FieldValue;
pub use group::{CursorOptions, GroupOptions, Start};
pub(crate) use id::IdRange;
pub use id::{Id, ParseIdError};
pub use info::{
    Appended, ConsumerDetails, ConsumerInfo, DatabaseInfo, Deletion, GroupDetails, GroupInfo,
    IdempotencyInfo, PendingEntry, PendingSummary, SegmentInfo,
};
pub use key_type::KeyType;
#[cfg(feature = "collections")]
pub use long_double::LongDouble;
pub use name::Name;
pub use pending::{AutoClaimOptions, ClaimOptions, PendingQuery, Release, ReleaseOptions};
pub use policy::{
    Backoff, GroupLimits, GroupPolicy, Limit, PolicyRule, StreamLimits, StreamPolicy,
};
pub use read::{GroupReadFrom, GroupReadOptions, ReadFrom, Wait};
pub use search::SearchOptions;
pub use settings::{Fsync, Settings};
pub use stats::{GroupStats, Stats, StreamStats, Timing};
pub use strings::{Comparison, NewExpiry, SetOptions, StringWrite};
pub(crate) use trim::Threshold;
pub use trim::{References, Trim};
