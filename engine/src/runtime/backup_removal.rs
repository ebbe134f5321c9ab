//! Removes backups, so that no crash leaves part of one under a whole one's name.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::core::Core;
use super::creation::sync_ancestors;
use crate::env::FileSystem;
use crate::error::{Error, Result};
use crate::format::{FOLDERS, MEMBER_FOLDER};
use crate::storage::ManifestFile;

impl Core {
    /// Whether `path` is a backup of this store that has never been opened for writing. Such an
    /// open gives it a log or a member's folder, and it may then hold the only copy of something.
    pub fn has_backup_at(&self, path: &Path) -> bool {
        let own = self.log().ring.directory();
        let is_backup =
            |it: ManifestFile| it.directory().store == own.store && it.current().logs.is_empty();
        ManifestFile::read(own.file_system.clone(), path).is_ok_and(is_backup)
            && own.file_system.list(path).is_ok_and(|it| !it.contains(&MEMBER_FOLDER.into()))
    }

    pub fn remove_backup(&self, path: &Path) -> Result<()> {
        self.check_writable()?;
        let (file_system, draft) = (&*self.config.file_system, draft_path(path)?);
        let _lock = lock(file_system, path)?;
        if !self.has_backup_at(path) {
            return Err(Error::InvalidArgument("the folder is no untouched backup of this store"));
        }
        file_system.rename(path, &draft).map_err(|cause| Error::io("rename", path, cause))?;
        // If the unlinks survived a power cut and the rename did not, the backup would be back
        // with files missing.
        sync_ancestors(file_system, path)?;
        remove_draft(file_system, &draft)
    }

    pub fn remove_partial_backup(&self, path: &Path) -> Result<()> {
        self.check_writable()?;
        let (file_system, draft) = (&*self.config.file_system, draft_path(path)?);
        let _lock = lock(file_system, &draft)?;
        // A removal may have been killed before it synced its rename.
        sync_ancestors(file_system, path)?;
        remove_draft(file_system, &draft)
    }
}

/// `.NAME.partial` beside `path`: where a backup is while it is written, and while it is removed.
pub(super) fn draft_path(path: &Path) -> Result<PathBuf> {
    let name = path.file_name();
    let name = name.ok_or(Error::InvalidArgument("a backup's path must end in a name"))?;
    Ok(path.with_file_name(OsString::from_iter([".".as_ref(), name, ".partial".as_ref()])))
}

/// Fails if the folder is in use. Where folders cannot be locked, no one else has locked it.
fn lock(file_system: &dyn FileSystem, folder: &Path) -> Result<Option<Box<dyn Send + Sync>>> {
    match file_system.lock(folder) {
        Err(cause) if cause.kind() == ErrorKind::WouldBlock => Err(Error::Locked(folder.into())),
        locked => Ok(locked.ok()),
    }
}

/// Deletes as much of a draft as it can. Files are only ever unlinked, since other backups may
/// share them.
pub(super) fn remove_draft(file_system: &dyn FileSystem, draft: &Path) -> Result<()> {
    // The manifest is in the root, so the root is emptied first. If this is interrupted, no
    // manifest is left that lists a deleted file.
    for folder in [""].into_iter().chain(FOLDERS) {
        let path = draft.join(folder);
        for name in file_system.list(&path).unwrap_or_default() {
            let _ = file_system.remove(&path.join(name));
        }
        if !folder.is_empty() {
            let _ = file_system.remove_dir(&path);
        }
    }
    file_system.remove_dir(draft).map_err(|cause| Error::io("remove", draft, cause))
}
