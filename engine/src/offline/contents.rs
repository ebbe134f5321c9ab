//! The files that a copy of a store is made of.

use std::path::PathBuf;

use super::snapshot::Snapshot;
use crate::format::FOLDERS;

impl Snapshot {
    /// The folders that every store has.
    pub const FOLDERS: [&str; 3] = FOLDERS;

    /// Every file that the store needs besides its manifest: its path inside the store, and how
    /// many of its bytes count.
    pub fn needed_files(&self) -> Vec<(PathBuf, u64)> {
        self.files().map(|(file, len)| (file.path(), len)).collect()
    }
}
