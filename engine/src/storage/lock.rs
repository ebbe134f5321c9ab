//! The lock that gives a store one writer.
//!
//! It has two parts. Network and FUSE file systems forward a lock on a regular file
//! to the server, but keep one on a folder local to the mount, so the file `LOCK` is
//! locked. The first release locks only the folder, so that is locked as well.
//!
//! Read-only stores share the lock with each other, and so keep every writer out.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::env::{Access, FileSystem};
use crate::error::{Error, Result};
use crate::format::MEMBER_FOLDER;

type Guard = Box<dyn Send + Sync>;

/// Held until it is dropped.
pub(crate) struct StoreLock {
    file_system: Arc<dyn FileSystem>,
    root: PathBuf,
    // Fields are dropped in order, so this is released before the folder's lock. A process that
    // then gets the folder's lock will not find the file still locked.
    file: Option<Guard>,
    _folder: Guard,
    _member: Option<Guard>,
}

impl StoreLock {
    /// An empty file. It is never unlinked, or two processes could each lock a file of this name.
    pub const FILE: &str = "LOCK";

    /// Locks the folder, and the lock file if there is one. Creates nothing, since
    /// the folder may turn out not to be a store. Call [`Self::complete`] before writing.
    pub fn acquire(file_system: &Arc<dyn FileSystem>, root: &Path) -> Result<Self> {
        let folder = file_system.lock(root).map_err(|cause| refusal(root, root, cause))?;
        let path = root.join(Self::FILE);
        let file = match file_system.lock(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            locked => Some(locked.map_err(|cause| refusal(root, &path, cause))?),
        };
        let (file_system, root) = (file_system.clone(), root.to_owned());
        Ok(Self { file_system, root, file, _folder: folder, _member: None })
    }

    /// Takes the lock for reading. Creates nothing.
    pub fn share(file_system: &Arc<dyn FileSystem>, root: &Path) -> Result<Self> {
        let share_if_there = |name: &str| {
            let path = root.join(name);
            match file_system.lock_shared(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
                locked => locked.map(Some).map_err(|cause| refusal(root, &path, cause)),
            }
        };
        Ok(Self {
            _folder: file_system.lock_shared(root).map_err(|cause| refusal(root, root, cause))?,
            file: share_if_there(Self::FILE)?,
            // A running member lets the store's lock go whenever it opens the store again.
            _member: share_if_there(MEMBER_FOLDER)?,
            file_system: file_system.clone(),
            root: root.to_owned(),
        })
    }

    /// Whether the lock file is there, which shows that the store has had a writer.
    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    /// Creates and locks the lock file, if there was none.
    pub fn complete(&mut self) -> Result<()> {
        if self.file.is_some() {
            return Ok(());
        }
        let path = self.root.join(Self::FILE);
        let created = self.file_system.open(&path, Access::Create).map(drop);
        match created.map_err(|cause| Error::io("create", &path, cause)) {
            // A store must open on a full disk, so that it can be trimmed.
            Err(error) if error.is_out_of_space() => {
                tracing::warn!(
                    "{error}; until the store is reopened, it is locked only on this machine and mount"
                );
            }
            created => {
                created?;
                let locked = self.file_system.lock(&path);
                self.file = Some(locked.map_err(|cause| refusal(&self.root, &path, cause))?);
            }
        }
        Ok(())
    }
}

fn refusal(root: &Path, path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::WouldBlock => Error::Locked(root.to_owned()),
        _ => Error::io("lock", path, cause),
    }
}
