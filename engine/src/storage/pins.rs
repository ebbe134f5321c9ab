//! Keeps files from being unlinked while a read still needs them.

use std::sync::Arc;

use super::number_map::NumberMap;
use crate::format::FileId;
use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct PinTable(Mutex<NumberMap<FileId, usize>>);

impl PinTable {
    /// Call it under the state lock, while the state still refers to the files. After the lock
    /// is released, a checkpoint could unlink them before they were pinned.
    pub fn pin(self: &Arc<Self>, files: impl Iterator<Item = FileId>) -> Pins {
        let mut files: Vec<FileId> = files.collect();
        files.dedup();
        let mut counts = self.0.lock();
        files.iter().for_each(|file| *counts.entry(*file).or_default() += 1);
        Pins { table: self.clone(), files }
    }

    pub fn is_pinned(&self, file: FileId) -> bool {
        self.0.lock().contains_key(&file)
    }
}

/// Holds its files until it is dropped.
pub(crate) struct Pins {
    table: Arc<PinTable>,
    files: Vec<FileId>,
}

impl Drop for Pins {
    fn drop(&mut self) {
        let mut counts = self.table.0.lock();
        for file in &self.files {
            match counts.get_mut(file) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(counts.remove(file)),
            }
        }
    }
}
