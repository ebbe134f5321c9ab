//! One open file of a store, with errors that name it.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::env::{Access, File, FileSystem};
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, FileHeader, HeaderFault};

/// Zeros are written in pieces of this size. Large writes can put large folios in the page
/// cache, which make the sync after a small overwrite slower.
pub(super) static ZEROS: [u8; 64 << 10] = [0; _];

/// Converts an error from reading a file that the store needs. A missing file or missing bytes
/// count as damage, and anything else as an I/O error.
pub(super) fn read_error(
    action: &'static str,
    path: &Path,
    offset: u64,
    cause: io::Error,
) -> Error {
    match cause.kind() {
        ErrorKind::NotFound => Error::damaged(path, offset, "the file is missing"),
        ErrorKind::UnexpectedEof => {
            Error::damaged(path, offset, "the file is cut short or unreadable")
        }
        _ => Error::io(action, path, cause),
    }
}

pub(crate) struct StoreFile {
    file: Box<dyn File>,
    path: PathBuf,
}

impl StoreFile {
    pub fn open(file_system: &dyn FileSystem, path: PathBuf, access: Access) -> Result<Self> {
        match file_system.open(&path, access) {
            Ok(file) => Ok(Self { file, path }),
            Err(cause) if access == Access::Create => Err(Error::io("create", &path, cause)),
            Err(cause) => Err(read_error("open", &path, 0, cause)),
        }
    }

    #[cfg(feature = "unstable")]
    pub fn over(file: Box<dyn File>, path: PathBuf) -> Self {
        Self { file, path }
    }

    pub fn damaged(&self, offset: u64, problem: &'static str) -> Error {
        Error::damaged(&self.path, offset, problem)
    }

    pub fn size(&self) -> Result<u64> {
        self.file.size().map_err(|cause| Error::io("measure", &self.path, cause))
    }

    pub fn header(&self) -> Result<FileHeader> {
        let mut bytes = Vec::new();
        self.read(0, FILE_HEADER_BYTES, &mut bytes)?;
        FileHeader::decode(&bytes).map_err(|fault| match fault {
            HeaderFault::Malformed(problem) => self.damaged(0, problem.0),
            HeaderFault::NewerVersion(version) => {
                Error::NewerFormat { path: self.path.clone(), version }
            }
        })
    }

    /// Fills `buffer` with `len` bytes, which the caller has checked against the file's size.
    pub fn read(&self, offset: u64, len: u64, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.resize(len as usize, 0);
        let transfer = |done: usize| self.file.read_at(&mut buffer[done..], offset + done as u64);
        transfer_all(len as usize, ErrorKind::UnexpectedEof, transfer)
            .map_err(|cause| read_error("read", &self.path, offset, cause))
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let transfer = |done: usize| self.file.write_at(&bytes[done..], offset + done as u64);
        transfer_all(bytes.len(), ErrorKind::WriteZero, transfer)
            .map_err(|cause| Error::io("write", &self.path, cause))
    }

    pub fn truncate(&self, len: u64) -> Result<()> {
        self.file.truncate(len).map_err(|cause| Error::io("truncate", &self.path, cause))
    }

    /// Extends the file by `range`, and reserves disk space for it. Allocating is preferred to
    /// writing zeros: a compressing file system cannot shrink unwritten blocks, and XFS does
    /// not share them with a reflinked copy.
    pub fn allocate(&self, range: Range<u64>) -> Result<()> {
        match self.file.allocate(range.clone()) {
            Err(cause) if cause.kind() == ErrorKind::Unsupported => self.zero(range),
            allocated => allocated.map_err(|cause| Error::io("allocate", &self.path, cause)),
        }
    }

    pub fn zero(&self, range: Range<u64>) -> Result<()> {
        let end = range.end;
        range.step_by(ZEROS.len()).try_for_each(|offset| self.write_zeros(offset..end))
    }

    /// Writes zeros at the start of `range`, up to the length of [`ZEROS`].
    pub(super) fn write_zeros(&self, range: Range<u64>) -> Result<()> {
        self.write(&ZEROS[..ZEROS.len().min((range.end - range.start) as usize)], range.start)
    }

    pub fn punch_hole(&self, range: Range<u64>) -> Result<()> {
        self.file.punch_hole(range).map_err(|cause| Error::io("free part of", &self.path, cause))
    }

    /// Returns whether the disk is known to hold `bytes` at `offset`. It syncs the file, drops
    /// it from the page cache and reads it back, because after a failed sync the cache can hold
    /// bytes that the disk does not.
    pub fn is_on_disk(&self, bytes: &[u8], offset: u64) -> Result<bool> {
        self.sync()?;
        if self.file.drop_cache().is_err() {
            return Ok(false);
        }
        let mut stored = Vec::new();
        self.read(offset, bytes.len() as u64, &mut stored)?;
        Ok(stored == bytes)
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync().map_err(|cause| Error::io("sync", &self.path, cause))
    }
}

/// Repeats a read or write that may be short or interrupted.
fn transfer_all(
    len: usize,
    if_stuck: ErrorKind,
    mut transfer: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        match transfer(done) {
            Ok(0) => return Err(if_stuck.into()),
            Ok(bytes) => done += bytes,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}
