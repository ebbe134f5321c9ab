//! A member's folder: a store, and beside it what is the member's own.
//!
//! | In `member/` | Is |
//! |---|---|
//! | `raft` | the log, and with it the member's ID |
//! | `incoming` | a copy of the leader's store, while it arrives |
//! | `installing` | that copy, once it is whole, while it takes the store's place |
//! | `stand-in` | an empty store for the host, while the real one cannot be opened |
//! | `set-aside-N` | a damaged log, or a damaged or foreign store. Only an operator deletes these. |

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::env::FileSystem;
use crate::error::{Error, Result};
use crate::format::{MEMBER_FOLDER, SET_ASIDE_FOLDER};
use crate::runtime::create_folders;

#[derive(Clone)]
pub struct Folder {
    pub file_system: Arc<dyn FileSystem>,
    /// The store's folder.
    pub root: PathBuf,
}

impl Folder {
    pub fn member(&self) -> PathBuf {
        self.root.join(MEMBER_FOLDER)
    }

    pub fn log(&self) -> PathBuf {
        self.member().join("raft")
    }

    pub fn incoming(&self) -> PathBuf {
        self.member().join("incoming")
    }

    pub fn installing(&self) -> PathBuf {
        self.member().join("installing")
    }

    pub fn stand_in(&self) -> PathBuf {
        self.member().join("stand-in")
    }

    /// Keeps other processes from being this member. The store has a lock of its own, but that
    /// is let go whenever the store is opened again.
    pub fn lock(&self) -> Result<Box<dyn Send + Sync>> {
        self.file_system.lock(&self.member()).map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => Error::Locked(self.root.clone()),
            _ => Error::io("lock", &self.member(), cause),
        })
    }

    /// The paths in a folder. A missing folder has none.
    fn list(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        match self.file_system.list(folder) {
            Ok(names) => Ok(names.iter().map(|name| folder.join(name)).collect()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(Error::io("list", folder, cause)),
        }
    }

    pub fn has(&self, path: &Path) -> Result<bool> {
        Ok(self.list(parent(path))?.iter().any(|it| it == path))
    }

    pub fn has_set_aside(&self) -> Result<bool> {
        let is_set_aside = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|it| it.as_encoded_bytes().starts_with(SET_ASIDE_FOLDER.as_bytes()))
        };
        Ok(self.list(&self.member())?.iter().any(is_set_aside))
    }

    pub fn sync(&self, folder: &Path) -> Result<()> {
        self.file_system.sync_dir(folder).map_err(|cause| Error::io("sync", folder, cause))
    }

    /// Makes a folder durably, unless it exists.
    pub fn create(&self, path: &Path) -> Result<()> {
        create_folders(&*self.file_system, path)?;
        self.sync(parent(path))
    }

    /// Renames a file or a folder durably.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.file_system.rename(from, to).map_err(|cause| Error::io("rename", from, cause))?;
        self.sync(parent(to))?;
        if parent(from) == parent(to) { Ok(()) } else { self.sync(parent(from)) }
    }

    /// The first path in `folder` of the form `prefix-N` that is not taken.
    pub fn unused(&self, folder: &Path, prefix: &str) -> Result<PathBuf> {
        let taken = self.list(folder)?;
        let mut paths = (1..).map(|number| folder.join(format!("{prefix}-{number}")));
        Ok(paths.find(|it| !taken.contains(it)).unwrap_or_default())
    }

    /// Moves a folder out of the way, and keeps it for an operator. `what` is for the log.
    pub fn set_aside(&self, path: &Path, what: &str) -> Result<()> {
        let target = self.unused(&self.member(), SET_ASIDE_FOLDER)?;
        self.rename(path, &target)?;
        tracing::warn!(
            "{what} is kept in {}, where no purge reaches: delete it once the set is well",
            target.display()
        );
        Ok(())
    }

    /// Deletes a folder with all that is in it, if it exists.
    pub fn remove_tree(&self, folder: &Path) -> Result<()> {
        if !self.has(folder)? {
            return Ok(());
        }
        for path in self.list(folder)? {
            // Unlinking comes first, so that a symbolic link is never followed.
            if self.file_system.remove(&path).is_err() {
                self.remove_tree(&path)?;
            }
        }
        self.file_system.remove_dir(folder).map_err(|cause| Error::io("remove", folder, cause))?;
        self.sync(parent(folder))
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|it| *it != "").unwrap_or(Path::new("."))
}
