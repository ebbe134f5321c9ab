//! Redis Streams on disk: a durable, embedded stream engine.
//!
//! A [`Store`] is a folder of streams. A [`Stream`] is an append-only run of
//! entries, each with an [`Id`] and some fields. A [`Group`] shares a stream's
//! entries among its [`Consumer`]s and remembers each until it is acknowledged.
//!
//! ```
//! use thalweg::{Start, Store, Wait};
//!
//! # fn main() -> thalweg::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! let store = Store::open(&folder)?;
//! let ticks = store.stream("market:BBCA");
//! let id = ticks.append([("price", "9530")])?; // durable on return
//!
//! let alerts = ticks.ensure_group("alerts", Start::Beginning)?;
//! for entry in alerts.consumer("worker-1").read(100, Wait::No)? {
//!     assert_eq!((entry.id(), entry.get_str("price")), (id, Some("9530")));
//!     alerts.ack([entry.id()])?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # Durability
//!
//! Handles that come from a [`Store`] are durable on return: under the default
//! [`Fsync`] policy, no power cut loses anything that a call has done or shown.
//! Calls from many threads share one sync.
//!
//! Handles that come from a [`Session`] return at once, and one [`Commit`]
//! waits for them all. Sessions are also the way to run transactions.
//!
//! # Async code
//!
//! The crate has no runtime, and its futures work on any. Give each task a
//! session, and await its commit before acting on a result:
//!
//! ```
//! # async fn example(store: thalweg::Store) -> thalweg::Result<()> {
//! let session = store.session();
//! let worker = session.stream("jobs").group("workers").consumer("worker-1");
//! loop {
//!     let jobs = worker.read_async(100).await?;
//!     session.commit().await?; // the delivery is durable
//!     for job in jobs {
//!         session.stream("done").append([("job", job.id().to_string())])?;
//!         worker.group().ack([job.id()])?;
//!     }
//!     session.commit().await?; // one sync for the whole batch
//! #   break Ok(());
//! }
//! # }
//! ```
//!
//! A session's call still blocks if it needs entries that are not in memory, room
//! in the log or a key that a transaction holds; [`Session::set_nonblocking`] makes
//! that an error. Opening, closing, [`Store::transaction`], backups and long scans
//! belong on a thread that may block. In a task, [`Session::begin`] starts a transaction.
//!
//! # Stability
//!
//! Every public item is kept, except those that the `unstable` feature adds.
//! Types marked `#[non_exhaustive]` may gain variants and fields. The wording of
//! errors and of `Debug` output may change.

#![deny(missing_docs)]
#![warn(missing_debug_implementations, unnameable_types)]

// Top down: a module uses only those in the groups below its own.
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

mod checkpoint;
mod ops;

mod log;
mod state;

mod storage;

mod env;
mod format;
mod sync;

mod error;

pub mod glob;
mod types;

pub use api::{
    Attempt, Batch, BatchResults, BatchStep, Commit, Committing, Consumer, Database, Group,
    Options, Reading, Session, Store, Stream, Subscription, Waiting,
};
pub use error::{Damage, Error, Result};
pub use ops::{AutoClaimed, Claimed, Deliveries, Delivery, Released, StreamDetails, StreamInfo};
pub use storage::{Entries, Entry, Fields};
pub use types::{
    AppendOptions, Appended, AutoClaimOptions, BackupOptions, ClaimOptions, ConsumerDetails,
    ConsumerInfo, CursorOptions, DatabaseInfo, DeadLetterSource, Deletion, Event, EventKind,
    ExpireIf, Fsync, GroupDetails, GroupInfo, GroupLimits, GroupOptions, GroupPolicy,
    GroupReadFrom, GroupReadOptions, Id, IdempotencyInfo, IdempotencyOptions, LastIdOptions, Limit,
    Name, NewId, ParseIdError, PendingEntry, PendingQuery, PendingSummary, PolicyRule, ReadFrom,
    References, Release, ReleaseOptions, SegmentInfo, Settings, Start, Stats, StreamLimits,
    StreamPolicy, StreamStats, Timing, Trim, Wait,
};

/// What Thalweg's own tool, tests and benchmarks need. Any release may change it.
#[cfg(feature = "unstable")]
pub mod unstable {
    #[doc(hidden)]
    pub use crate::block_codec::BlockCodec;
    pub use crate::env::{Access, Clock, File, FileSystem, Mapping, OsFileSystem, SystemClock};
    pub use crate::offline::{
        FileView, Finding, GroupView, Holding, IndexEntry, Item, Part, PartState, Repair, Repaired,
        Snapshot, StreamView, Summary, Verification,
    };

    #[doc(hidden)]
    pub mod fuzzing {
        pub use crate::fuzzing::{append_commit, decode_as_everything};
    }
}
