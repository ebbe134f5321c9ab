//! Read-only memory maps.
//!
//! Touching a mapped page that cannot be read raises SIGBUS. Linux 5.14 and later
//! can fault pages in beforehand and return an error instead. Where the system
//! cannot, files are read with `pread` and nothing is mapped.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::LazyLock;

use memmap2::{Mmap, MmapMut, MmapOptions};

use super::Mapping;

/// What `pread` and `madvise` return for a sector that the device cannot read, or that fails the
/// file system's own checksum.
pub(crate) const EIO: i32 = 5;
const EFAULT: i32 = 14;

static CAN_POPULATE: LazyLock<bool> = LazyLock::new(|| {
    let page = MmapMut::map_anon(1).and_then(MmapMut::make_read_only);
    page.and_then(|page| populate(&page, 0..1)).is_ok()
});

/// Gives access to the first `len` bytes of `file`, or all of a shorter one.
pub(super) fn map(file: fs::File, len: u64) -> io::Result<Box<dyn Mapping>> {
    // The shared lock tells `exclude_maps` that the file is in use. A map keeps the lock even
    // after the descriptor is closed.
    let is_excluded =
        fs2::FileExt::try_lock_shared(&file).is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
    let metadata = file.metadata()?;
    // A file that has been unlinked may be shrinking. It is reported as missing, so that the
    // caller does not take its short length for damage.
    if metadata.nlink() == 0 && (is_excluded || metadata.len() < len) {
        return Err(ErrorKind::NotFound.into());
    }
    let len = len.min(metadata.len());
    if !*CAN_POPULATE {
        return Ok(Box::new(FileReader { file, len }));
    }
    let len = usize::try_from(len).map_err(io::Error::other)?;
    // SAFETY: a map is sound while its bytes neither change nor are truncated.
    // The engine maps only a file's checkpointed length, and writes and truncates
    // only beyond it; an unlinked file is shrunk only after `exclude_maps`; and
    // the store's lock keeps other writers out. A program that edits the files
    // regardless breaks the stated terms of use.
    let map = unsafe { MmapOptions::new().len(len).map(&file) }?;
    Ok(Box::new(FileMap(map)))
}

/// Whether no process has mapped the unlinked `file`, and none can until it is closed.
///
/// The test is an exclusive lock, which fails while any map holds its shared lock. But on some
/// file systems, such as overlayfs, a map does not keep its lock. So this first checks that
/// `probe`, a map of the same file, does block the exclusive lock.
pub(super) fn exclude_maps(file: &fs::File, probe: Box<dyn Mapping>) -> bool {
    let locks = || fs2::FileExt::try_lock_exclusive(file).is_ok();
    let maps_keep_locks = !locks();
    drop(probe);
    maps_keep_locks && locks()
}

#[cfg(target_os = "linux")]
fn populate(map: &Mmap, range: Range<usize>) -> io::Result<()> {
    map.advise_range(memmap2::Advice::PopulateRead, range.start, range.len())
}

#[cfg(not(target_os = "linux"))]
fn populate(_map: &Mmap, _range: Range<usize>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// The length of `range`, which must lie within `size` bytes.
fn checked_len(range: &Range<u64>, size: u64) -> io::Result<usize> {
    if range.start > range.end || range.end > size {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    usize::try_from(range.end - range.start).map_err(io::Error::other)
}

/// Reports an unreadable page as missing bytes, which callers treat as damage.
fn as_missing_bytes(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(EIO | EFAULT) => ErrorKind::UnexpectedEof.into(),
        _ => error,
    }
}

struct FileMap(Mmap);

impl Mapping for FileMap {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Cow<'_, [u8]>> {
        let (len, start) = (checked_len(&range, self.size())?, range.start as usize);
        if len > 0 {
            populate(&self.0, start..start + len).map_err(as_missing_bytes)?;
        }
        Ok(Cow::Borrowed(&self.0[start..start + len]))
    }
}

struct FileReader {
    file: fs::File,
    len: u64,
}

impl Mapping for FileReader {
    fn size(&self) -> u64 {
        self.len
    }

    fn read(&self, range: Range<u64>) -> io::Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; checked_len(&range, self.len)?];
        self.file.read_exact_at(&mut bytes, range.start).map_err(as_missing_bytes)?;
        Ok(Cow::Owned(bytes))
    }

    fn holds_descriptor(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_are_gone_are_an_error_whether_mapped_or_read() {
        const LEN: u64 = 256 << 10;
        let contents: Vec<u8> = (0..LEN + 9).map(|it| (it % 251) as u8).collect();
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&contents, 0).unwrap();
        let reader = FileReader { file: file.try_clone().unwrap(), len: LEN };
        let both = [map(file.try_clone().unwrap(), LEN).unwrap(), Box::new(reader)];
        let refusal = |it: &dyn Mapping, range| it.read(range).unwrap_err().kind();
        for it in &both {
            assert_eq!(it.size(), LEN);
            assert_eq!(*it.read(5000..LEN).unwrap(), contents[5000..LEN as usize]);
            assert!(it.read(LEN..LEN).unwrap().is_empty());
            assert_eq!(refusal(&**it, LEN..LEN + 1), ErrorKind::UnexpectedEof);
        }
        file.set_len(100).unwrap();
        for it in &both {
            assert_eq!(*it.read(0..100).unwrap(), contents[..100]);
            assert_eq!(refusal(&**it, LEN - 1..LEN), ErrorKind::UnexpectedEof);
        }
    }
}
