//! Compaction gives back the disk space of deleted entries.
//!
//! | Step | Where |
//! |---|---|
//! | A delete puts its stream in a queue. | `state/files.rs` |
//! | Its segments are measured, reading as little as will do. | `survey` |
//! | Those worth rewriting are chosen, with their small neighbours. | `plan` |
//! | The live entries of each run are copied to a draft, without any lock. | `rewrite` |
//! | A checkpoint adopts the drafts, and what they replace is unlinked. | `checkpoint/adoption.rs` |
//! | The tombstones of the entries that were left out leave memory. | `state/folding.rs` |
//!
//! Entries keep their ordinals, so nothing that refers to one changes, and no commit is made. An
//! entry that is deleted while it is being copied keeps its tombstone. Tail blocks are left to a
//! checkpoint, which drops dead entries from whatever it writes.

mod compactor;
mod listing;
mod plan;
mod rewrite;
mod survey;
mod worker;

pub(crate) use compactor::Compactor;
pub(crate) use plan::{Goal, Job};
pub(crate) use worker::Worker;
