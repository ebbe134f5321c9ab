//! Where a repair keeps every file that it replaces: `quarantine/1`, `quarantine/2` and so on.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FOLDERS, FileId, QUARANTINE_FOLDER};
use crate::storage::{Directory, StoreFile};

const COPY_BYTES: u64 = 1 << 20;

pub(super) struct Quarantine<'a> {
    store: &'a Directory,
    /// Laid out like a store.
    pub folder: Directory,
}

impl<'a> Quarantine<'a> {
    /// Makes a new folder, so that nothing from an earlier repair is overwritten.
    pub fn create(store: &'a Directory) -> Result<Self> {
        let parent = store.root.join(QUARANTINE_FOLDER);
        create_folder(store, &parent)?;
        let mut number = 1;
        while !create_folder(store, &parent.join(number.to_string()))? {
            number += 1;
        }
        let root = parent.join(number.to_string());
        for name in FOLDERS {
            create_folder(store, &root.join(name))?;
            create_folder(store, &store.root.join(name))?;
        }
        let folder = Directory { root, ..store.clone() };
        folder.sync_folder("")?;
        store.sync_folder(QUARANTINE_FOLDER)?;
        store.sync_folder("")?;
        Ok(Self { store, folder })
    }

    /// Links or copies each file into the quarantine, durably. This must be done before the
    /// manifest is replaced. After that, the next open would unlink the originals as leftovers,
    /// and a crash in between would leave no copy of them.
    pub fn keep(&self, files: &[FileId]) -> Result<()> {
        for &file in files {
            let (from, to) = (self.store.path(file), self.folder.path(file));
            if self.store.file_system.link(&from, &to).is_err() {
                self.copy(from, file)?;
            }
        }
        [""].into_iter().chain(FOLDERS).try_for_each(|it| self.folder.sync_folder(it))
    }

    fn copy(&self, from: PathBuf, file: FileId) -> Result<()> {
        let source = match StoreFile::open(&*self.store.file_system, from, Access::Read) {
            // It is missing, so there is nothing to keep.
            Err(Error::Damaged(_)) => return Ok(()),
            source => source?,
        };
        let (copy, size, mut buffer) = (self.folder.create(file)?, source.size()?, Vec::new());
        for offset in (0..size).step_by(COPY_BYTES as usize) {
            source.read(offset, COPY_BYTES.min(size - offset), &mut buffer)?;
            copy.write(&buffer, offset)?;
        }
        copy.sync()
    }

    /// Unlinks the store's own copy of a file that is already in the quarantine.
    pub fn remove_original(&self, file: FileId) -> Result<()> {
        let path = self.store.path(file);
        match self.store.file_system.remove(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::io("remove", &path, cause))
            }
            _ => Ok(()),
        }
    }
}

/// Creates a folder. Returns false if it already exists.
fn create_folder(store: &Directory, path: &Path) -> Result<bool> {
    match store.file_system.create_dir(path) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(cause) => Err(Error::io("create", path, cause)),
    }
}
