//! A file system through which nothing can be changed.

use std::ffi::OsString;
use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use super::{Access, File, FileSystem, Mapping};

/// A read-only store and the scrubber do all their I/O through this, so that no fault above it can
/// alter a file.
#[derive(Debug)]
pub(crate) struct ReadOnlyFileSystem<R>(pub R);

/// A way to read the files of a file system.
pub(crate) trait Reads: Debug + Send + Sync {
    fn real(&self) -> &dyn FileSystem;

    fn open_to_read(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.real().open(path, Access::Read)
    }

    fn map_to_read(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        self.real().map(path, len)
    }
}

impl Reads for Arc<dyn FileSystem> {
    fn real(&self) -> &dyn FileSystem {
        &**self
    }
}

pub(crate) fn refusal<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}

impl<R: Reads> FileSystem for ReadOnlyFileSystem<R> {
    /// Replay opens the log's files for the writes that usually follow it. Here they are opened
    /// for reading, so it is a write that fails.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        match access {
            Access::Read | Access::Write => self.0.open_to_read(path),
            Access::Create => refusal(),
        }
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        self.0.map_to_read(path, len)
    }

    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        refusal()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        refusal()
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        refusal()
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        refusal()
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.0.real().list(path)
    }

    fn free_bytes(&self, path: &Path) -> io::Result<u64> {
        self.0.real().free_bytes(path)
    }

    fn lock(&self, _: &Path) -> io::Result<Box<dyn Send + Sync>> {
        refusal()
    }

    fn lock_shared(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.0.real().lock_shared(path)
    }
}
