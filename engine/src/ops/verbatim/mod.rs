//! Keys that come from elsewhere or go there, with every counter and time as it is.
//!
//! Other operations decide IDs, times and counts by Redis's rules. These take them as given, and
//! check only what the store's own invariants and limits need.

mod capture;
#[cfg(feature = "unstable")]
mod groups_copy;
mod prepend;
mod restore;
mod restore_stream;

mod checks;

mod model;
mod page;
mod value;

#[cfg(feature = "unstable")]
pub(crate) use capture::Captured;
pub use checks::{MAX_DUMP_BYTES, MAX_NAME_BYTES, is_refusal};
pub use model::{
    ConsumerState, Counters, Dump, GroupState, Idempotency, IdempotencyRecord, Pending,
    RestoreOptions, StreamState,
};
pub use page::Page;
pub(crate) use restore_stream::Part;
pub use value::{Items, Value};
