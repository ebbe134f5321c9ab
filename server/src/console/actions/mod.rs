//! The console's writes. Each is checked, done and recorded by a [`Write`](write::Write).
//!
//! Each also has a [`Preview`](preview::Preview), which its dialog shows before it can be confirmed.

pub(super) mod claim;
pub(super) mod cursor;
pub(super) mod dead_letters;
pub(super) mod delete;
pub(super) mod group_policy;
pub(super) mod settle;
pub(super) mod stream_policy;
pub(super) mod trim;

mod agreed;
mod changes;
mod fates;
mod impact;
mod outcomes;
mod preview;
mod write;

mod form;
