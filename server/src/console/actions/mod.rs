//! The console's writes. Each is checked, done and recorded by a [`Write`](write::Write).
//!
//! Each also has a [`Preview`](preview::Preview), which its dialog shows before it can be confirmed.

pub(super) mod claim;
pub(super) mod delete;
pub(super) mod settle;
pub(super) mod trim;

mod fates;
mod outcomes;
mod preview;
mod write;

mod form;
