//! Where the store goes when `dir` is Redis's working folder.

use std::path::{Path, PathBuf};

use crate::config::model::DEFAULT_STORE_NAME;

/// Whether `dir` has any of a store's own names. A store that has lost its manifest still counts,
/// so that it is reported as damaged and not passed over for an empty one.
pub fn holds_store(dir: &Path) -> bool {
    ["MANIFEST", "segments", "member"].iter().any(|name| dir.join(name).exists())
}

/// Redis shares its folder with anything, and a store needs one to itself. The answer stays the
/// same once the store has been made, in either place.
pub(super) fn store_in(dir: &Path) -> PathBuf {
    let mut entries = dir.read_dir().into_iter().flatten().flatten();
    let is_shared = !holds_store(dir) && entries.any(|it| it.file_name() != "lost+found");
    if is_shared { dir.join(DEFAULT_STORE_NAME) } else { dir.to_owned() }
}
