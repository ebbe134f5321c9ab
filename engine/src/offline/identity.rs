//! Which store a snapshot is of.

use super::snapshot::Snapshot;

impl Snapshot {
    /// The random ID that the store was given when it was made. Its backups have it too.
    pub fn store_id(&self) -> [u8; 16] {
        self.directory.store.0
    }
}
