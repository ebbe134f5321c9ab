//! The file system and the clock, behind traits so that tests can simulate them.

mod mapping;
mod os;
mod read_only;
mod removal;
mod uncached;

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::path::Path;

#[cfg(feature = "collections")]
pub(crate) use mapping::EIO;
pub use os::{OsFileSystem, SystemClock};
pub(crate) use read_only::ReadOnlyFileSystem;
#[cfg(feature = "collections")]
pub(crate) use read_only::{Reads, refusal};

/// The wall clock.
pub trait Clock: Debug + Send + Sync {
    /// Milliseconds since the Unix epoch. It may step either way.
    fn now_ms(&self) -> u64;

    /// Milliseconds since some fixed moment, from a clock that never steps. The default
    /// implementation uses the wall clock, and so assumes that it does not step.
    fn monotonic_ms(&self) -> u64 {
        self.now_ms()
    }

    /// Lets other threads run for about this long.
    fn sleep(&self, time: std::time::Duration) {
        std::thread::sleep(time);
    }
}

/// How a file is opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// An existing file, for reading.
    Read,
    /// An existing file, for reading and writing.
    Write,
    /// A new or emptied file, private to its owner, for reading and writing.
    Create,
}

/// Every call that the engine makes on folders. Nothing is assumed to survive a
/// power cut until [`File::sync`], and no name until [`FileSystem::sync_dir`].
pub trait FileSystem: Debug + Send + Sync {
    /// Opens a file.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;
    /// Maps the first `len` bytes of a file, or all of a shorter one. The caller
    /// never changes or truncates those bytes.
    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>>;
    /// Reads some of a file from the device, where the file system can, and leaves the page cache
    /// as it is. The result is shorter than `range` only at the end of the file.
    fn read_uncached(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        uncached::read_plainly(&*self.open(path, Access::Read)?, range)
    }
    /// Whether two paths are names of one file.
    fn is_same_file(&self, _one: &Path, _other: &Path) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Renames a file, atomically replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a file a second name, where the file system can.
    fn link(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Unlinks a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Unlinks a file, and may free its space in steps with pauses, so that other I/O is not
    /// delayed.
    fn remove_gently(&self, path: &Path) -> io::Result<()> {
        self.remove(path)
    }
    /// Creates one folder, private to its owner.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// Removes an empty folder, where the file system can.
    fn remove_dir(&self, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Makes the creations, renames and unlinks in a folder durable.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    /// The names in a folder.
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>>;
    /// The space left on the folder's file system, or an error if that is unknown.
    fn free_bytes(&self, path: &Path) -> io::Result<u64>;
    /// Locks a folder or an existing file until the result is dropped, or fails
    /// with [`io::ErrorKind::WouldBlock`].
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>>;
    /// As [`lock`](Self::lock), but needs no right to write, and may be held by several at once.
    fn lock_shared(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.lock(path)
    }
}

/// An open file.
pub trait File: Send + Sync {
    /// The file's length.
    fn size(&self) -> io::Result<u64>;
    /// Reads some bytes; none at the end of the file.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// Writes some of `bytes`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;
    /// Cuts the file to `len` bytes.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes the file's bytes and length durable. After a failure, bytes that
    /// were not written may still read back, and a second sync may succeed.
    fn sync(&self) -> io::Result<()>;
    /// Extends the file by `range`, with zeros that take up space without being written.
    fn allocate(&self, _range: Range<u64>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Frees the space of some bytes, which then read as zeros. The length stays.
    fn punch_hole(&self, _range: Range<u64>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Drops the file's synced pages from the cache, so that the next reads come from the disk.
    fn drop_cache(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// A read-only map of the start of a file, or a reader where maps cannot report errors.
pub trait Mapping: Send + Sync {
    /// The number of bytes mapped.
    fn size(&self) -> u64;
    /// Bytes of the file, or [`io::ErrorKind::UnexpectedEof`] if they are missing or unreadable.
    fn read(&self, range: Range<u64>) -> io::Result<Cow<'_, [u8]>>;
    /// Whether it keeps the file open.
    fn holds_descriptor(&self) -> bool {
        false
    }
}
