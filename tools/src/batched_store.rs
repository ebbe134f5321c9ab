//! A store that a command adds to, in batches.

use std::path::Path;

use thalweg::{Options, Result, Session, Store};

/// The engine's limit on an entry.
pub const MAX_ENTRY_BYTES: usize = 512 << 20;
/// How much is written between two waits for the disk.
const BATCH_BYTES: usize = 1 << 20;

pub struct BatchedStore {
    pub store: Store,
    pub session: Session,
    unsynced_bytes: usize,
}

impl BatchedStore {
    /// Opens the store without housekeeping. The tool does not know the daemon's policy rules, so
    /// retention could remove entries that those rules keep.
    pub fn open(dir: &Path) -> Result<Self> {
        let store =
            Options::new().without_housekeeping().max_entry_bytes(MAX_ENTRY_BYTES).open(dir)?;
        Ok(Self::over(store))
    }

    pub fn over(store: Store) -> Self {
        Self { session: store.session(), store, unsynced_bytes: 0 }
    }

    /// Counts what the session has written. If that fills a batch, it waits for the disk and
    /// returns true.
    pub fn wrote(&mut self, bytes: usize) -> Result<bool> {
        self.unsynced_bytes += bytes;
        let is_full = self.unsynced_bytes >= BATCH_BYTES;
        if is_full {
            self.flush()?;
        }
        Ok(is_full)
    }

    /// Waits until the session's work is durable.
    pub fn flush(&mut self) -> Result<()> {
        self.unsynced_bytes = 0;
        self.session.commit().wait()
    }
}
