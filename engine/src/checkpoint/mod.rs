//! Checkpoints move commits from the log to their final files.
//!
//! Effects are not idempotent, so a checkpoint must be the state at exactly one commit. It is
//! captured in turns, which are short holds of the state lock. It is then written without that
//! lock, and further turns tell the state where the blocks now are. Crash safety depends on the
//! order of the writing:
//!
//! 1. Sync the log up to that commit. Otherwise a power cut could lose commits whose results
//!    are already in the files of step 2.
//!
//! 2. Write and sync blocks and journals, then their folders.
//!
//! 3. Replace the manifest, which releases the log up to that commit. If this came before step
//!    2, a power cut could leave those commits in neither the log nor the files.
//!
//! 4. Unlink the files that the new manifest does not need. If this came before step 3, a crash
//!    would leave the old manifest without its files.

mod adoption;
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
mod value_journal;

pub(crate) use checkpointer::{Checkpointer, Need};
#[cfg(feature = "unstable")]
pub(crate) use rewrite::Rewriter;
pub(crate) use sizes::Sizes;
pub(crate) use turns::{Turn, Turns};
