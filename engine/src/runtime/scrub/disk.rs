//! The file system as the scrubber sees it: read-only, past the page cache, and slow. The store's
//! usual decoders run over it.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use super::control::ScrubControl;
use crate::env::{Access, EIO, File, FileSystem, Mapping, ReadOnlyFileSystem, Reads, refusal};
use crate::storage::Directory;
use crate::sync::Mutex;

/// The most that is read at once, and so the most that a commit's sync can find ahead of it.
const WINDOW_BYTES: u64 = 256 << 10;
/// A smaller read counts as this much, so that the rate also bounds the number of reads.
const LEAST_CHARGE_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub(super) struct ScrubDisk {
    real: Arc<dyn FileSystem>,
    control: Arc<ScrubControl>,
}

impl ScrubDisk {
    pub fn under(directory: &Directory, control: &Arc<ScrubControl>) -> Arc<Directory> {
        let disk = Self { real: directory.file_system.clone(), control: control.clone() };
        Arc::new(Directory { file_system: Arc::new(ReadOnlyFileSystem(disk)), ..directory.clone() })
    }

    fn reader(&self, path: &Path, len: u64) -> io::Result<Reader> {
        let len = len.min(self.real.open(path, Access::Read)?.size()?);
        Ok(Reader { disk: self.clone(), path: path.to_owned(), len, window: Mutex::default() })
    }

    fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        if !self.control.wait_for(LEAST_CHARGE_BYTES.max(range.end - range.start)) {
            return Err(io::Error::other("scrubbing has stopped"));
        }
        let bytes = self.real.read_uncached(path, range).map_err(|cause| {
            // Callers take missing bytes for damage.
            if cause.raw_os_error() == Some(EIO) { ErrorKind::UnexpectedEof.into() } else { cause }
        })?;
        self.control.report.lock().read_bytes += bytes.len() as u64;
        Ok(bytes)
    }
}

/// It holds no descriptor, which would keep an unlinked file's space through the pauses.
struct Reader {
    disk: ScrubDisk,
    path: PathBuf,
    len: u64,
    /// The offset and the bytes of the last read.
    window: Mutex<(u64, Vec<u8>)>,
}

impl Reader {
    /// Reads a window that starts with `wanted`, or with its first part.
    fn read_window(&self, wanted: Range<u64>) -> io::Result<Vec<u8>> {
        let ahead = wanted.start..self.len.min(wanted.start + WINDOW_BYTES);
        let exact = wanted.start..wanted.end.min(ahead.end);
        // What follows a header, or a block in a tail file, is not what will be read next.
        let is_alone = wanted.start == 0 || self.path.extension().is_some_and(|it| it == "tail");
        if is_alone {
            return self.disk.read(&self.path, exact);
        }
        // A bad sector further on must not be blamed on the bytes that are wanted now.
        self.disk.read(&self.path, ahead).or_else(|_| self.disk.read(&self.path, exact))
    }
}

impl File for Reader {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.len {
            return Ok(0);
        }
        let (mut start, mut bytes) = mem::take(&mut *self.window.lock());
        if !(start..start + bytes.len() as u64).contains(&offset) {
            (start, bytes) = (offset, self.read_window(offset..offset + buffer.len() as u64)?);
        }
        let rest = &bytes[(offset - start) as usize..];
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        *self.window.lock() = (start, bytes);
        Ok(len)
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<usize> {
        refusal()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        refusal()
    }

    fn sync(&self) -> io::Result<()> {
        refusal()
    }
}

impl Mapping for Reader {
    fn size(&self) -> u64 {
        self.len
    }

    fn read(&self, range: Range<u64>) -> io::Result<Cow<'_, [u8]>> {
        if range.start > range.end || range.end > self.len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let (mut bytes, mut done) = (vec![0; (range.end - range.start) as usize], 0);
        while done < bytes.len() {
            match self.read_at(&mut bytes[done..], range.start + done as u64)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                len => done += len,
            }
        }
        Ok(Cow::Owned(bytes))
    }
}

impl Reads for ScrubDisk {
    fn real(&self) -> &dyn FileSystem {
        &*self.real
    }

    fn open_to_read(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.reader(path, u64::MAX)?))
    }

    fn map_to_read(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        Ok(Box::new(self.reader(path, len)?))
    }
}

impl fmt::Debug for ScrubDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ScrubDisk").field(&self.real).finish()
    }
}
