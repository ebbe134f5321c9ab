//! Entries: appending, reading, deleting and trimming them.

mod append;
mod append_times;
mod delete;
mod idempotency;
mod info;
#[cfg(feature = "collections")]
mod needed;
mod nodes;
mod quota;
mod read;
mod search;
mod trim;

pub(super) use append::{AppendPlan, EarlierAppends};
#[cfg(feature = "rdb")]
pub(super) use append_times::append_second;
pub(super) use append_times::is_future;
pub(crate) use idempotency::window_of;
#[cfg(feature = "rdb")]
pub(super) use idempotency::{check_names, content_key};
#[cfg(feature = "collections")]
pub(super) use quota::charged_bytes;
pub(super) use quota::{live_bytes, live_share, share};
pub(super) use read::MAX_KEY_REPEATS;
