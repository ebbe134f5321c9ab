//! Restores chosen keys from a backup, into a stopped store or a running daemon.
//!
//! As in a migration, each key is built as a draft and read back. One commit then gives the draft
//! its policies and its name, so an interruption leaves every key as it was or wholly restored. The
//! next run discards the drafts that it finds. Nothing is remembered between runs.

// The modules are listed in layers, from the top down.
mod holes;
mod keys;
mod prepend;

mod daemon;
mod stopped;

mod destination;

mod backup;
mod outcome;
mod retention;

pub use backup::Backup;
pub use daemon::connect;
pub use destination::Destination;
pub use keys::{Existing, Restoration};
pub use outcome::{Fate, Results};
pub use retention::removed_at_once;
