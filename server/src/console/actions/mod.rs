//! The console's writes. Each is checked, done and recorded by a [`Write`](write::Write).

mod claim;
mod settle;
mod trim;

mod form;
mod outcomes;
mod write;

pub(super) use claim::{claim, sweep};
pub(super) use settle::{ack, ack_and_delete, release};
pub(super) use trim::trim;
