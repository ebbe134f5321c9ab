//! Where the store goes when `dir` is Redis's working folder.

use std::path::{Path, PathBuf, absolute};

use crate::config::model::DEFAULT_STORE_NAME;

/// Whether `dir` has any of a store's own names. A store that has lost its manifest still counts,
/// so that it is reported as damaged and not passed over for an empty one.
pub fn holds_store(dir: &Path) -> bool {
    ["MANIFEST", "segments", "member"].iter().any(|name| dir.join(name).exists())
}

/// Redis shares its folder with anything, and a store needs one to itself. The answer stays the
/// same once the store has been made, in either place.
///
/// `default` is where the store is without a redis.conf. If that is in `dir` it is the subfolder,
/// so that adding or removing the file does not lead to another, empty store.
pub(super) fn store_in(dir: &Path, default: &Path) -> PathBuf {
    let has_default = matches!(
        (absolute(dir), absolute(default)),
        (Ok(dir), Ok(default)) if default.parent() == Some(&dir)
    );
    let subfolder = if has_default { default.to_owned() } else { dir.join(DEFAULT_STORE_NAME) };
    let is_in_dir = if holds_store(&subfolder) {
        // Another program's `segments` must not draw the daemon away from its store.
        dir.join("MANIFEST").exists() && dir.join("segments").exists()
    } else {
        let mut entries = dir.read_dir().into_iter().flatten().flatten();
        holds_store(dir) || (!has_default && entries.all(|it| it.file_name() == "lost+found"))
    };
    if is_in_dir { dir.to_owned() } else { subfolder }
}
