//! What the daemon needs to scrub a store, and to keep a schedule of backups.

use std::path::Path;
use std::time::Duration;

use super::ScrubReport;
use crate::api::Store;
use crate::error::Result;

impl Store {
    /// Has a background thread read and check every file at this rate, and begin again once
    /// `interval` has passed since it last began. A rate of 0 turns that off, which it is when a
    /// store opens.
    pub fn set_scrubbing(&self, bytes_per_second: u64, interval: Duration) {
        self.core().set_scrubbing(bytes_per_second, interval);
    }

    /// What scrubbing has done and found. This never waits for the disk.
    pub fn scrub_report(&self) -> ScrubReport {
        self.core().scrub_report()
    }

    /// Does the work of the thread that scrubs, up to the end of a pass, for a store [without
    /// threads](crate::Options::without_threads). Scrubbing must be [on](Self::set_scrubbing).
    #[cfg(feature = "unstable")]
    pub fn scrub(&self) -> Result<()> {
        self.core().scrub_now()
    }

    /// Whether `path` is a backup of this store that has never been opened for writing.
    pub fn has_backup_at(&self, path: &Path) -> bool {
        self.core().has_backup_at(path)
    }

    /// Removes [such a backup](Self::has_backup_at), unless it is in use. A crash leaves it whole,
    /// or else leaves `.NAME.partial`.
    pub fn remove_backup(&self, path: &Path) -> Result<()> {
        self.core().remove_backup(path)
    }

    /// Removes the `.NAME.partial` that a crash has left of the backup `path`, unless that backup
    /// is still being written.
    pub fn remove_partial_backup(&self, path: &Path) -> Result<()> {
        self.core().remove_partial_backup(path)
    }
}
