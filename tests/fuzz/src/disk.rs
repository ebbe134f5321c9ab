//! A file system in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{ErrorKind, Result};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use thalweg::unstable::{Access, File, FileSystem, Mapping};

/// A write past this fails as on a full disk, so that the allocation limit catches only the engine.
const MAX_FILE_BYTES: u64 = 8 << 20;

/// Clones share their files. Folders are implied by the files' paths.
#[derive(Debug, Clone, Default)]
pub struct Disk(Arc<Mutex<BTreeMap<PathBuf, Bytes>>>);

#[derive(Debug, Clone, Default)]
pub struct Bytes(Arc<Mutex<Vec<u8>>>);

impl Bytes {
    pub fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap()
    }
}

impl Disk {
    /// The files as a kill would leave them.
    pub fn copy(&self) -> Self {
        let copy = |bytes: &Bytes| Bytes(Arc::new(Mutex::new(bytes.lock().clone())));
        let files = self.files().iter().map(|(path, it)| (path.clone(), copy(it))).collect();
        Self(Arc::new(Mutex::new(files)))
    }

    pub fn files(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Bytes>> {
        self.0.lock().unwrap()
    }

    fn file(&self, path: &Path) -> Result<Bytes> {
        Ok(self.files().get(path).ok_or(ErrorKind::NotFound)?.clone())
    }
}

impl FileSystem for Disk {
    fn open(&self, path: &Path, access: Access) -> Result<Box<dyn File>> {
        if access == Access::Create {
            self.files().insert(path.to_owned(), Bytes::default());
        }
        Ok(Box::new(self.file(path)?))
    }

    fn map(&self, path: &Path, len: u64) -> Result<Box<dyn Mapping>> {
        let mut bytes = self.file(path)?.lock().clone();
        bytes.truncate(len as usize);
        Ok(Box::new(Map(bytes)))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let mut files = self.files();
        let moved = Vec::from_iter(files.extract_if(.., |path, _| path.starts_with(from)));
        if moved.is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        for (path, bytes) in moved {
            let inside = path.iter().skip(from.iter().count());
            files.insert(to.iter().chain(inside).collect(), bytes);
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> Result<()> {
        self.files().remove(path).ok_or(ErrorKind::NotFound)?;
        Ok(())
    }

    fn create_dir(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn remove_dir(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn sync_dir(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn list(&self, folder: &Path) -> Result<Vec<OsString>> {
        let name = |path: &PathBuf| Some(path.strip_prefix(folder).ok()?.iter().next()?.to_owned());
        let mut names: Vec<_> = self.files().keys().filter_map(name).collect();
        names.dedup();
        Ok(names)
    }

    fn free_bytes(&self, _: &Path) -> Result<u64> {
        Ok(1 << 30)
    }

    fn lock(&self, _: &Path) -> Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }
}

impl File for Bytes {
    fn size(&self) -> Result<u64> {
        Ok(self.lock().len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let bytes = self.lock();
        std::io::Read::read(&mut bytes.get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn write_at(&self, new: &[u8], offset: u64) -> Result<usize> {
        let end = offset + new.len() as u64;
        if end > self.size()? {
            self.truncate(end)?;
        }
        self.lock()[offset as usize..end as usize].copy_from_slice(new);
        Ok(new.len())
    }

    fn truncate(&self, len: u64) -> Result<()> {
        if len > MAX_FILE_BYTES {
            return Err(ErrorKind::StorageFull.into());
        }
        self.lock().resize(len as usize, 0);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}

struct Map(Vec<u8>);

impl Mapping for Map {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let bytes = self.0.get(range.start as usize..range.end as usize);
        Ok(bytes.ok_or(ErrorKind::UnexpectedEof)?.into())
    }
}
