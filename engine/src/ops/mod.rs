//! Operations: what each call on a store means.
//!
//! The modules below are listed in layers, and each imports only from the layers under its own.
//! To add an operation, read [`exec`], then put the operation in the module for the kind of
//! thing that it changes.

#[cfg(feature = "rdb")]
mod mirror;
#[cfg(feature = "collections")]
mod run;

mod scheduler;

mod batch;

mod batch_values;
mod policies;
#[cfg(feature = "rdb")]
pub(crate) mod verbatim;

mod groups;

mod streams;
pub(crate) mod values;

mod keys;

mod exec;

mod results;

pub(crate) use batch::BatchOp;
pub(crate) use batch_values::ValueOp;
#[cfg(feature = "unstable")]
pub(crate) use exec::MIRROR_KEY;
#[cfg(feature = "collections")]
pub(crate) use exec::PopRequest;
pub(crate) use exec::{
    Admission, ClockWatch, FetchedBlocks, GroupKey, GroupRead, Inbox, Op, Outcome, PlainRead,
    Served, Services, SharedPhase, Shortage, Step, Stop, Ticket, Volatile, mirror_record,
};
pub(crate) use groups::Permits;
#[cfg(feature = "unstable")]
pub(crate) use groups::describe_pending;
#[cfg(feature = "collections")]
pub use keys::{Clipped, Contents, Element, Excerpt, KeySummary, Window};
pub(crate) use results::BatchOutput;
pub use results::{
    AutoClaimed, Claimed, Deliveries, Delivery, Released, StreamDetails, StreamInfo,
};
#[cfg(feature = "collections")]
pub use run::{Run, Written};
pub(crate) use streams::window_of;

pub(crate) use crate::state::DbKey;
