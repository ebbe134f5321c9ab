//! A store's state in memory, and the one function that changes it: [`State::apply`].
//!
//! Its size grows with the number of keys, segments, pending rows and unfolded tombstone runs, and
//! with the values. The only entries that it holds are those appended since the last checkpoint,
//! and those that were redriven and are still pending.

mod acked_scan;
mod apply;
mod apply_group;
mod apply_stream;
mod budget;
mod cache;
mod catalog_copy;
mod changes;
mod dead_entries;
mod deleted;
mod discarding;
mod extent_records;
mod extents;
mod files;
mod folding;
mod group;
mod group_changes;
mod group_index;
mod group_timers;
mod group_writer;
mod hints;
mod idempotency;
mod key_orders;
mod keyspace;
mod lazy_extents;
mod limits;
mod listing;
mod node_count;
mod object;
mod objects;
mod packed_extents;
mod pel_copy;
mod pending_list;
mod pending_row;
mod pending_run;
mod policies;
mod prefetch;
mod ranks;
mod redriven;
mod retries;
mod rewinds;
mod rows;
mod rules;
mod scan;
mod sharded_table;
mod size_limits;
mod sorted;
mod store;
mod stream;
mod stream_copy;
mod tallies;
mod timers;
mod tombstones;
mod values;

pub(crate) use acked_scan::AckedProgress;
pub(crate) use budget::Budget;
pub(crate) use changes::{Garbage, Records};
pub(crate) use dead_entries::Liveness;
pub(crate) use extent_records::ExtentRecords;
#[cfg(feature = "unstable")]
pub(crate) use extents::Place;
pub(crate) use extents::{Extent, ExtentBytes};
pub(crate) use files::{FileUse, Measure};
pub(crate) use folding::{Compacted, Folding};
pub(crate) use group::{Consumer, DanglingScan, Group};
pub(crate) use keyspace::{DATABASES, DbKey, SYSTEM_DATABASE};
pub(crate) use listing::{Listed, with_values};
pub(crate) use object::Footprint;
pub(crate) use packed_extents::PackedExtents;
pub(crate) use pel_copy::PelCopy;
pub(crate) use pending_row::{Least, PendingRow};
pub(crate) use policies::FutureDated;
pub(crate) use prefetch::PREFETCHED_KEYS;
pub use prefetch::Upcoming;
pub(crate) use ranks::Ranks;
pub(crate) use redriven::{FIRST_REDRIVEN_ORDINAL, MAX_REDRIVEN_BYTES, redriven_size};
pub(crate) use retries::Retries;
pub(crate) use rows::ClosedRows;
pub(crate) use size_limits::{LEAST_WASTE, limited_segment_bytes};
pub(crate) use store::State;
pub(crate) use stream::Stream;
#[cfg(feature = "rdb")]
pub(crate) use values::Value;
#[cfg(feature = "unstable")]
pub(crate) use values::Values;
pub(crate) use values::{Held, List, Listing, Map, SortedSet, ValueCopy};
