//! Checkpoints move commits from the log to their final files.
//!
//! Effects are not idempotent, so a checkpoint is the state at exactly one commit.
//! It is captured under the state lock, written without it, and published under
//! it again. The order of the writing is what a crash depends on:
//!
//! 1. sync the log up to that commit;
//! 2. write and sync blocks and journals, then their folders;
//! 3. replace the manifest;
//! 4. unlink what it no longer needs.

mod checkpointer;
mod cut;
mod journals;
mod output;
mod packing;
#[cfg(feature = "unstable")]
mod rewrite;
mod segments;
mod sizes;
mod tails;

pub(crate) use checkpointer::Checkpointer;
#[cfg(feature = "unstable")]
pub(crate) use rewrite::Rewriter;
pub(crate) use sizes::Sizes;
