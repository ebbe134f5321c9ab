//! Redis Streams on disk: a durable, embedded stream engine.
//!
//! A [`Store`] is a folder of streams, and of the strings and hashes
//! [kept beside them](#state-beside-the-streams). A [`Stream`] is an append-only run of
//! entries, each with an [`Id`] and some fields. A [`Group`] shares a stream's
//! entries among its [`Consumer`]s and remembers each until it is acknowledged.
//!
//! ```
//! use thalweg::{Start, Store, Wait, fields};
//!
//! # fn main() -> thalweg::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let store = Store::open(&folder)?;
//! let (orders, invoices) = (store.stream("orders"), store.stream("invoices"));
//! orders.append(fields! { "item" => "tea", "quantity" => 2 })?; // durable on return
//!
//! let billing = orders.ensure_group("billing", Start::Beginning)?;
//! let mut batch = store.batch();
//! for order in billing.consumer("worker-1").read(100, Wait::No)? {
//!     let cents = 450 * order.parse::<u64>("quantity")?;
//!     batch.append(&invoices, fields! { "order" => order.id(), "cents" => cents });
//!     batch.ack(&billing, [order.id()]);
//! }
//! batch.commit()?; // the invoices and the acknowledgements, or neither
//! # assert_eq!((invoices.len()?, billing.pending_summary()?.count), (1, 0));
//! # Ok(())
//! # }
//! ```
//!
//! A [`Batch`] makes several writes as one commit, and changes nothing if one of them
//! is refused or if it is dropped. [`fields!`] writes values of mixed types, and
//! [`Entry::parse`] reads them.
//!
//! # State beside the streams
//!
//! A [`StringKey`] or a [`HashKey`] keeps a counter, a marker or a small record in the same
//! store. Unlike entries they must fit in memory, but they go through the same commits to disk.
//! So a worker can change its state and acknowledge the entry in one step, and no crash makes
//! it count an entry twice:
//!
//! ```
//! use thalweg::{Start, Store, Wait, fields};
//!
//! # fn main() -> thalweg::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let store = Store::open(&folder)?;
//! let (orders, sold) = (store.stream("orders"), store.hash("sold"));
//! orders.append(fields! { "item" => "tea", "quantity" => 2 })?;
//!
//! let counting = orders.ensure_group("counting", Start::Beginning)?;
//! let mut batch = store.batch();
//! for order in counting.consumer("worker-1").read(100, Wait::No)? {
//!     batch.increment_field(&sold, order.text("item")?, order.parse("quantity")?);
//!     batch.ack(&counting, [order.id()]);
//! }
//! batch.commit()?;
//! assert_eq!(sold.get_integer("tea")?, Some(2));
//! # Ok(())
//! # }
//! ```
//!
//! # Durability
//!
//! Handles and batches that come from a [`Store`] are durable on return: under the
//! default [`Fsync`] policy, no power cut loses anything that a call has done or shown.
//! Calls from many threads share one sync.
//!
//! Those that come from a [`Session`] return at once, and one [`Commit`] waits for
//! them all. Sessions also run [transactions](Store::transaction), for writes that
//! depend on what was just read.
//!
//! # Async code
//!
//! The crate has no runtime, and its futures work on any. Reads and batches can be
//! awaited, and are durable when they are ready:
//!
//! ```
//! use thalweg::fields;
//!
//! # async fn example(store: thalweg::Store) -> thalweg::Result<()> {
//! let (workers, done) = (store.stream("jobs").group("workers"), store.stream("done"));
//! let worker = workers.consumer("worker-1");
//! loop {
//!     let mut batch = store.batch();
//!     for job in worker.read_async(100).await? {
//!         batch.append(&done, fields! { "job" => job.id() });
//!         batch.ack(&workers, [job.id()]);
//!     }
//!     batch.commit_async().await?; // one sync for all of them
//! #   break Ok(());
//! }
//! # }
//! ```
//!
//! A store's other calls block until they are durable. In a task, make them on a
//! session's handles, and await its [commit](Session::commit) before acting on a result.
//!
//! Any call still blocks if it needs entries that are not in memory, room in the log
//! or a key that a transaction holds; [`Session::set_nonblocking`] makes that an error.
//! Opening, closing, [`Store::transaction`], backups and long scans belong on a thread
//! that may block. In a task, [`Session::begin`] starts a transaction.
//!
//! # Stability
//!
//! Later releases keep every item that the crate has by default. Types marked
//! `#[non_exhaustive]` may gain variants and fields. The wording of errors and of `Debug` output
//! may change.
//!
//! Leave the Cargo features off. They exist for Thalweg's own daemon and tool, and any release may
//! change what they add.

#![deny(missing_docs)]
#![cfg_attr(
    not(all(feature = "rdb", feature = "replication", target_env = "gnu")),
    allow(dead_code, reason = "the daemon uses the rest")
)]
#![warn(missing_debug_implementations, unnameable_types)]

// The modules are listed in layers, from the top down. Each uses only the layers below its own.
#[cfg(feature = "rdb")]
pub mod rdb;
#[cfg(feature = "replication")]
pub mod replication;

mod api;
#[cfg(feature = "unstable")]
#[allow(missing_debug_implementations, reason = "not promised")]
mod block_codec;
#[cfg(feature = "unstable")]
#[allow(missing_debug_implementations, reason = "not promised")]
mod offline;

#[cfg(feature = "unstable")]
mod fuzzing;
mod runtime;

mod compaction;

mod checkpoint;
mod ops;

mod log;
mod state;

mod storage;
mod watermark;

mod env;
mod format;
mod sync;

mod error;

pub mod glob;
mod types;

#[cfg(feature = "collections")]
pub use api::collections;
#[cfg(feature = "rdb")]
pub use api::mirror;
pub use api::{
    Attempt, Batch, BatchResults, BatchStep, Commit, Committing, Consumer, Database, Group,
    GroupReading, HashKey, Key, Options, Reading, Session, Store, Stream, StringKey, Subscription,
    Waiting,
};
pub use error::{Damage, Error, Result};
pub use ops::{AutoClaimed, Claimed, Deliveries, Delivery, Released, StreamDetails, StreamInfo};
pub use storage::{Entries, Entry, Fields, SearchPage};
pub use types::{
    AppendOptions, Appended, AutoClaimOptions, Backoff, BackupOptions, ClaimOptions,
    ConsumerDetails, ConsumerInfo, CursorOptions, DatabaseInfo, DeadLetterSource, Deletion, Event,
    EventKind, ExpireIf, FieldValue, Fsync, GroupDetails, GroupInfo, GroupLimits, GroupOptions,
    GroupPolicy, GroupReadFrom, GroupReadOptions, GroupStats, Id, IdempotencyInfo,
    IdempotencyOptions, KeyType, LastIdOptions, Limit, Name, NewId, ParseIdError, PendingEntry,
    PendingQuery, PendingSummary, PolicyRule, ReadFrom, Redrive, References, Release,
    ReleaseOptions, SearchOptions, SegmentInfo, SetOptions, Settings, Start, Stats, StreamLimits,
    StreamPolicy, StreamStats, Timing, Trim, Wait,
};

/// What Thalweg's own tool, tests and benchmarks need. Any release may change it.
#[cfg(feature = "unstable")]
pub mod unstable {
    #[doc(hidden)]
    pub use crate::block_codec::BlockCodec;
    pub use crate::env::{Access, Clock, File, FileSystem, Mapping, OsFileSystem, SystemClock};
    pub use crate::format::ledger::{DRAFT_SUFFIX, IMPORT_LEDGER, NOTES_FIELD, RawNote};
    pub use crate::offline::{
        Doubt, Element, FileView, Finding, GroupView, Holding, IndexEntry, Item, Part, PartState,
        Repair, Repaired, Snapshot, StreamView, Summary, ValueView, Verification, holds_trace,
    };

    #[doc(hidden)]
    pub mod fuzzing {
        pub use crate::fuzzing::{append_commit, decode_as_everything, round_trip_block};
    }
}
