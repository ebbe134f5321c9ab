//! Entries: appending, reading, deleting and trimming them.

mod append;
mod append_times;
mod delete;
mod head;
mod idempotency;
mod info;
#[cfg(feature = "collections")]
mod needed;
mod nodes;
mod quota;
mod read;
mod search;
mod sizes;
mod trim;

#[cfg(feature = "collections")]
pub(super) use append::KnownStream;
pub(super) use append::{AppendPlan, EarlierAppends};
#[cfg(feature = "rdb")]
pub(super) use append_times::append_second;
pub(super) use append_times::is_future;
pub(super) use head::Reach;
pub(crate) use idempotency::window_of;
#[cfg(feature = "rdb")]
pub(super) use idempotency::{check_names, content_key};
pub(super) use read::MAX_KEY_REPEATS;
pub(super) use sizes::{Weight, share};
