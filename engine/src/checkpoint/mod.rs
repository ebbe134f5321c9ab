//! Checkpoints move commits from the log to their final files.
//!
//! Effects are not idempotent, so a checkpoint is the state at exactly one commit. It is
//! captured in short turns at the state lock, written without that lock, and published in
//! turns again. The order of the writing is what a crash depends on:
//!
//! 1. sync the log up to that commit;
//! 2. write and sync blocks and journals, then their folders;
//! 3. replace the manifest;
//! 4. unlink what it no longer needs.

mod capture;
mod checkpointer;
mod compaction;
mod journals;
mod output;
mod packing;
mod placements;
mod plan;
#[cfg(feature = "unstable")]
mod rewrite;
mod segments;
mod sizes;
mod staging;
mod tail_compaction;
mod tails;
mod turns;

pub(crate) use checkpointer::Checkpointer;
#[cfg(feature = "unstable")]
pub(crate) use rewrite::Rewriter;
pub(crate) use sizes::Sizes;
pub(crate) use turns::{Turn, Turns};
