//! Scrubbing: reading every file from the disk, slowly, to find rot before a reader, a restart or
//! a restore does.
//!
//! It pins no file and holds no lock while it reads, so files are appended to, replaced and
//! unlinked under it. A file goes only after the store has stopped referring to it. So every check
//! reads first and asks afterwards: a failure is damage only if the store *still* needs those
//! bytes.

#[cfg(feature = "collections")]
mod blocks;
mod control;
#[cfg(feature = "collections")]
mod disk;
#[cfg(feature = "collections")]
mod findings;
#[cfg(feature = "collections")]
mod parts;
#[cfg(feature = "collections")]
mod scrubber;

pub(super) use control::ScrubControl;
#[cfg(feature = "collections")]
pub use control::ScrubReport;
#[cfg(feature = "collections")]
pub(super) use scrubber::run_scrubber;
