//! Opens a store for the commands that add to it.

use std::path::Path;

use thalweg::{Options, Store};

/// There is no housekeeping: without the daemon's policy rules, retention could
/// remove entries that those hold back.
pub fn open(dir: &Path, max_entry_bytes: usize) -> thalweg::Result<Store> {
    Options::new().without_threads().max_entry_bytes(max_entry_bytes).open(dir)
}
