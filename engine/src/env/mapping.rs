//! Read-only memory maps: the only `unsafe` code in Thalweg.

#![allow(unsafe_code)]

use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use memmap2::{Mmap, MmapOptions};

use super::Mapping;

pub(super) struct FileMap(Mmap);

/// Maps the first `len` bytes of `file`, or all of a shorter one.
pub(super) fn map(file: &fs::File, len: u64) -> io::Result<FileMap> {
    // The map keeps this lock after the descriptor is closed: see `exclude_maps`.
    let is_excluded =
        fs2::FileExt::try_lock_shared(file).is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock);
    let metadata = file.metadata()?;
    if metadata.nlink() == 0 && (is_excluded || metadata.len() < len) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let len = usize::try_from(len.min(metadata.len())).map_err(io::Error::other)?;
    // SAFETY: a map is sound while its bytes neither change nor are truncated.
    // The engine maps only a file's checkpointed length, and writes and truncates
    // only beyond it; an unlinked file is shrunk only after `exclude_maps`; and
    // the folder lock keeps other stores out. A program that edits the files
    // regardless breaks the stated terms of use.
    unsafe { MmapOptions::new().len(len).map(file) }.map(FileMap)
}

/// Whether no process has mapped the unlinked `file`, and none can until it is closed.
///
/// On some file systems, overlayfs for one, a map does not keep its lock. So
/// `probe`, a map of the same file, must first be seen to keep this one out.
pub(super) fn exclude_maps(file: &fs::File, probe: FileMap) -> bool {
    let locks = || fs2::FileExt::try_lock_exclusive(file).is_ok();
    let maps_keep_locks = !locks();
    drop(probe);
    maps_keep_locks && locks()
}

impl FileMap {
    /// Faults the pages in, so that a failing disk or a truncated file is an
    /// error here rather than a SIGBUS later.
    #[cfg(target_os = "linux")]
    fn populate(&self, start: usize, len: usize) -> io::Result<()> {
        const EFAULT: i32 = 14;
        match self.0.advise_range(memmap2::Advice::PopulateRead, start, len) {
            Err(error) if error.raw_os_error() == Some(EFAULT) => {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
            // Linux before 5.14 lacks the advice; the read then faults as usual.
            _ => Ok(()),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn populate(&self, _start: usize, _len: usize) -> io::Result<()> {
        Ok(())
    }
}

impl Mapping for FileMap {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<&[u8]> {
        if range.start > range.end || range.end > self.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let (start, end) = (range.start as usize, range.end as usize);
        if start < end {
            self.populate(start, end - start)?;
        }
        Ok(&self.0[start..end])
    }
}
