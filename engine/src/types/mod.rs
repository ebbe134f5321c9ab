//! Plain values that cross the public API.

mod dead_letter;
mod event;
mod id;
mod info;
mod name;
mod policy;
mod request;
mod settings;
mod stats;
pub(crate) mod time;

pub use dead_letter::DeadLetterSource;
pub use event::{Event, EventKind};
pub use id::{Id, ParseIdError};
pub use info::{
    Appended, ConsumerDetails, ConsumerInfo, DatabaseInfo, Deletion, GroupDetails, GroupInfo,
    IdempotencyInfo, PendingEntry, PendingSummary, SegmentInfo,
};
pub use name::Name;
pub use policy::{GroupLimits, GroupPolicy, Limit, PolicyRule, StreamLimits, StreamPolicy};
pub use request::{
    AppendOptions, AutoClaimOptions, ClaimOptions, ExpireIf, GroupOptions, GroupReadFrom,
    GroupReadOptions, LastIdOptions, NewId, PendingQuery, ReadFrom, References, Release,
    ReleaseOptions, Start, Trim, Wait,
};
pub(crate) use request::{IdRange, Threshold};
pub use settings::{Fsync, Settings};
pub use stats::{Stats, Timing};
