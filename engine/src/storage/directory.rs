//! The store's folder: creating, opening, listing and unlinking its files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::store_file::{StoreFile, ZEROS, read_error};
use crate::env::{Access, FileSystem, Mapping};
use crate::error::{Error, Result};
use crate::format::{FOLDERS, FileHeader, FileId, Malformed, StoreId};

/// How a file's space is freed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Pace {
    AtOnce,
    /// In steps with pauses between them, so that the log's syncs are hardly delayed.
    Gently,
}

/// A file is synced each time this much of it has been filled. One large sync would keep the
/// disk busy, and the commit log's syncs would wait behind it.
const FILL_STEP_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone)]
pub(crate) struct Directory {
    pub file_system: Arc<dyn FileSystem>,
    pub root: PathBuf,
    pub store: StoreId,
}

impl Directory {
    pub fn path(&self, file: FileId) -> PathBuf {
        self.root.join(file.path())
    }

    pub fn header(&self, file: FileId) -> FileHeader {
        FileHeader { store: self.store, file }
    }

    pub fn damaged(&self, file: FileId, offset: u64, problem: Malformed) -> Error {
        Error::damaged(&self.path(file), offset, problem.0)
    }

    /// Creates an empty file. Its name is not durable until its folder is synced.
    pub fn create(&self, file: FileId) -> Result<StoreFile> {
        StoreFile::open(&*self.file_system, self.path(file), Access::Create)
    }

    /// As [`create`](Self::create), under the file's [draft path](FileId::draft_path).
    pub fn create_draft(&self, file: FileId) -> Result<StoreFile> {
        StoreFile::open(&*self.file_system, self.root.join(file.draft_path()), Access::Create)
    }

    pub fn rename_draft(&self, file: FileId) -> Result<()> {
        let (draft, path) = (self.root.join(file.draft_path()), self.path(file));
        self.file_system.rename(&draft, &path).map_err(|cause| Error::io("rename", &draft, cause))
    }

    /// Unlinks the draft of this kind of file, if there is one.
    pub fn discard_draft(&self, file: FileId) {
        self.unlink(Pace::AtOnce, &self.root.join(file.draft_path()));
    }

    /// Creates a file of `len` bytes, a header and then zeros, and syncs it. Its
    /// blocks are then allocated, so overwriting them in place needs no space and syncs quickly.
    pub fn create_filled(&self, id: FileId, len: u64) -> Result<StoreFile> {
        let fill = |file: StoreFile| {
            for offset in (0..len).step_by(ZEROS.len()) {
                if offset > 0 && offset.is_multiple_of(FILL_STEP_BYTES) {
                    file.sync()?;
                }
                file.write_zeros(offset..len)?;
            }
            file.write(&self.header(id).encode(), 0)?;
            file.sync().map(|()| file)
        };
        self.create(id).and_then(fill).inspect_err(|_| self.discard(id))
    }

    /// Opens a file that must be this store's, and at least `len` bytes long.
    pub fn open(&self, id: FileId, len: u64, access: Access) -> Result<StoreFile> {
        let file = StoreFile::open(&*self.file_system, self.path(id), access)?;
        let header = file.header()?;
        if header.store != self.store {
            return Err(file.damaged(0, "the file belongs to another store"));
        }
        if header.file != id {
            return Err(file.damaged(0, "the file has another file's header"));
        }
        match file.size()? {
            size if size < len => Err(file.damaged(size, "the file has been cut short")),
            _ => Ok(file),
        }
    }

    pub fn map(&self, file: FileId, len: u64) -> Result<Box<dyn Mapping>> {
        let path = self.path(file);
        self.file_system.map(&path, len).map_err(|cause| read_error("map", &path, 0, cause))
    }

    /// Unlinks a file that nothing needs. If that fails, the next open tries again.
    pub fn discard(&self, file: FileId) {
        self.discard_at(Pace::AtOnce, file);
    }

    pub fn discard_at(&self, pace: Pace, file: FileId) {
        self.unlink(pace, &self.path(file));
    }

    /// Unlinks the drafts of compacted segments. No compaction may be under way.
    pub fn discard_segment_drafts(&self) {
        self.segment_drafts().unwrap_or_default().into_iter().for_each(|it| self.discard_draft(it));
    }

    /// The compacted segments that have a draft.
    pub fn segment_drafts(&self) -> Result<Vec<FileId>> {
        let (folder, path) = (FOLDERS[2], self.root.join(FOLDERS[2]));
        let names =
            self.file_system.list(&path).map_err(|cause| Error::io("list", &path, cause))?;
        let stems = names.iter().filter_map(|name| name.to_str()?.strip_suffix(".new"));
        Ok(stems.filter_map(|stem| FileId::parse(folder, &format!("{stem}.seg"))).collect())
    }

    fn unlink(&self, pace: Pace, path: &Path) {
        let removed = match pace {
            Pace::AtOnce => self.file_system.remove(path),
            Pace::Gently => self.file_system.remove_gently(path),
        };
        match removed {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                tracing::warn!("{}", Error::io("remove", path, cause));
            }
            _ => {}
        }
    }

    /// Syncs a folder inside the store; `""` is the store's own.
    pub fn sync_folder(&self, folder: &str) -> Result<()> {
        let path = if folder.is_empty() { self.root.clone() } else { self.root.join(folder) };
        self.file_system.sync_dir(&path).map_err(|cause| Error::io("sync", &path, cause))
    }

    /// The files in the store's folders that have a store file's name.
    pub fn list(&self) -> Result<Vec<FileId>> {
        self.list_in(&FOLDERS)
    }

    pub fn list_in(&self, folders: &[&str]) -> Result<Vec<FileId>> {
        let mut files = Vec::new();
        for folder in folders {
            let path = self.root.join(folder);
            let names =
                self.file_system.list(&path).map_err(|cause| Error::io("list", &path, cause))?;
            files.extend(names.iter().filter_map(|name| FileId::parse(folder, name.to_str()?)));
        }
        files.sort_unstable();
        Ok(files)
    }

    /// `None` if the file system does not say, which is not the same as full.
    pub fn free_bytes(&self) -> Option<u64> {
        self.file_system.free_bytes(&self.root).ok()
    }
}
