//! Stream semantics.
//!
//! An operation runs under the state lock. It checks its arguments, finds out all
//! that it needs to know, and only then emits effects. Until its first effect it
//! may stop with a [`Stop`], and is then run again from the start once the
//! obstacle is gone: so nothing waits for the disk while holding the lock.

mod admission;
mod aging;
mod append;
mod claim;
mod clock_watch;
mod dead_letters;
mod deferred;
mod delete;
mod deliver;
mod events;
mod groups;
mod holders;
mod housekeeping;
mod idempotency;
mod idle_consumers;
mod info;
mod keys;
mod live;
mod loaded;
mod mentions;
mod needed;
mod nodes;
mod op;
mod pending;
mod pending_limit;
mod policies;
mod progress;
mod read;
mod reader;
mod release;
mod results;
mod retention;
mod serve;
mod step;
mod transaction;
mod trim;
mod waiters;
mod watches;
mod wide_waits;

pub(crate) use admission::Admission;
pub(crate) use clock_watch::ClockWatch;
pub(crate) use events::Inbox;
pub(crate) use groups::GroupKey;
pub(crate) use idempotency::window_of;
pub(crate) use live::Live;
pub(crate) use loaded::Loaded;
pub(crate) use op::{Op, Services};
#[cfg(feature = "unstable")]
pub(crate) use pending::describe as describe_pending;
pub use results::{
    AutoClaimed, Claimed, Deliveries, Delivery, Released, StreamDetails, StreamInfo,
};
pub(crate) use step::{Shortage, Step, Stop};
pub(crate) use waiters::{GroupRead, Outcome, PlainRead, Served, Ticket};

pub(crate) use crate::state::Key;
