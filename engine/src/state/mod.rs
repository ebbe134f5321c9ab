//! A store's state in memory, and the one function that changes it.
//!
//! Its size follows the number of streams, segments, pending rows and tombstone
//! runs. Of the entries it holds only those since the last checkpoint.

mod apply;
mod extents;
mod group;
mod hints;
mod idempotency;
mod journaling;
mod keyspace;
mod limits;
mod policies;
mod prefetch;
mod rules;
mod sorted;
mod store;
mod stream;
mod timers;
mod tombstones;

pub(crate) use extents::{Extent, Place};
pub(crate) use group::{Census, Consumer, Group, PendingRow};
pub(crate) use keyspace::{DATABASES, DbKey, SYSTEM_DATABASE};
pub(crate) use policies::Undated;
pub(crate) use prefetch::PREFETCHED_KEYS;
pub(crate) use store::State;
pub(crate) use stream::{AckedScan, Stream};
