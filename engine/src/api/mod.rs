//! The public handles. They only turn arguments into operations: what each call means is
//! defined in `ops`.

mod audit_trail;
mod batch;
mod batch_results;
mod batch_values;
#[cfg(feature = "collections")]
pub mod collections;
mod commit;
mod consumer;
mod database;
#[cfg(feature = "unstable")]
mod elements;
mod group;
mod hash_key;
mod import_ledger;
mod key;
#[cfg(feature = "rdb")]
pub mod mirror;
mod options;
mod purging;
mod reading;
mod redrive;
#[cfg(feature = "rdb")]
mod restoring;
mod search;
mod session;
mod store;
mod stream;
mod string_key;
mod subscription;
#[cfg(feature = "rdb")]
mod verbatim;
mod waiting;

pub use batch::Batch;
pub use batch_results::{BatchResults, BatchStep, Committing};
pub use commit::Commit;
pub use consumer::Consumer;
pub use database::Database;
pub use group::Group;
pub use hash_key::HashKey;
pub use key::Key;
pub use options::Options;
#[cfg(feature = "rdb")]
pub(crate) use purging::{LOAD_DRAFT, Load};
pub use reading::{GroupReading, Reading};
pub use session::Session;
pub use store::Store;
pub use stream::Stream;
pub use string_key::StringKey;
pub use subscription::Subscription;
pub use waiting::{Attempt, Waiting};
