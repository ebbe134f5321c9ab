//! The machinery that runs an operation. It contains no logic for any particular command.
//!
//! An operation is a method of [`Op`], and runs under the state lock in three steps:
//!
//! 1. It looks up its keys, and asks the reader for every block that it will need.
//! 2. It calls `admit` with the size of its effects.
//! 3. It calls `emit` for each effect.
//!
//! In the first two steps it may stop with a [`Stop`]. The runtime then releases the state
//! lock, deals with the cause, such as by reading a block, and runs the operation again from
//! the start. Each run is an *attempt*. This is why nothing waits for the disk under the lock.
//! Effects cannot be undone, so after its first effect an operation must run to its end.

mod admission;
mod clock_watch;
mod deferred;
mod events;
mod fetched_blocks;
mod foreign_commits;
mod gaps;
mod lookup;
mod mirroring;
mod op;
mod reader;
mod step;
mod subscribers;
mod timers;
mod transaction;
mod value_events;
mod view;
mod volatile;
mod waiter;
mod waiters;
mod wakeups;
mod watches;

pub(crate) use admission::Admission;
pub(super) use admission::Change;
pub(crate) use clock_watch::ClockWatch;
pub(crate) use fetched_blocks::FetchedBlocks;
pub(super) use lookup::EXPIRIES_AT_ONCE;
pub(crate) use lookup::{Found, GroupKey};
#[cfg(feature = "rdb")]
pub(crate) use mirroring::MIRROR_KEY;
pub(crate) use mirroring::{SharedPhase, mirror_record};
pub(super) use op::EFFECT_BYTES;
pub(crate) use op::{Op, Services};
pub(super) use reader::Reader;
pub(super) use step::unless_cold;
pub(crate) use step::{Shortage, Step, Stop};
pub(crate) use subscribers::Inbox;
pub(super) use timers::aged_at;
pub(crate) use volatile::Volatile;
#[cfg(feature = "collections")]
pub(crate) use waiter::PopRequest;
pub(super) use waiter::{FEW_KEYS, LowestIds, Slot, WaitQueue, Waiter};
pub(crate) use waiter::{GroupRead, Outcome, PlainRead, Served, Ticket};
pub(super) use waiters::Wake;
