//! Puts a copy in the store's place, so that a crash leaves one or the other.
//!
//! Renaming the copy's folder to `installing` is the moment that decides. The steps after it
//! can be repeated, and every open finishes them before it looks at the store.

use super::folder::Folder;
use crate::error::Result;
use crate::format::{FOLDERS, FileId};

/// Where the old store goes, inside the copy's folder. The name says what becomes of it.
const KEPT: &str = "kept";
const DISCARDED: &str = "discarded";

/// The store must be closed, and the copy whole and synced.
pub fn install(folder: &Folder, keeps_old: bool) -> Result<()> {
    folder.create(&folder.incoming().join(if keeps_old { KEPT } else { DISCARDED }))?;
    folder.rename(&folder.incoming(), &folder.installing())?;
    finish_install(folder)
}

pub fn finish_install(folder: &Folder) -> Result<()> {
    let installing = folder.installing();
    if !folder.has(&installing)? {
        return Ok(());
    }
    // A process that was killed may not have synced the rename that decided.
    folder.sync(&folder.member())?;
    let kept = installing.join(KEPT);
    let keeps_old = folder.has(&kept)?;
    let old = if keeps_old { kept } else { installing.join(DISCARDED) };
    for name in FOLDERS.map(str::to_owned).into_iter().chain([FileId::Manifest.name()]) {
        let (new, place) = (installing.join(&name), folder.root.join(&name));
        if folder.has(&new)? {
            if folder.has(&place)? {
                folder.rename(&place, &old.join(&name))?;
            }
            folder.rename(&new, &place)?;
        }
    }
    folder.sync(&folder.root)?;
    if keeps_old {
        folder.set_aside(&old, "the store that this member had before")?;
    }
    folder.remove_tree(&installing)
}
