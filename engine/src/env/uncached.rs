//! Reads that go past the page cache.
//!
//! The cache can hold a sound copy of a page long after the device's has rotted. Dropping it first
//! would not do: the kernel keeps pages that are mapped, and readers need the others.

use std::io::{self, ErrorKind};
use std::ops::Range;

use super::File;

/// Reads with `O_DIRECT`, or plainly where the file system refuses that.
#[cfg(target_os = "linux")]
pub(super) fn read(path: &std::path::Path, range: Range<u64>) -> io::Result<Vec<u8>> {
    use std::fs;
    use std::os::unix::fs::OpenOptionsExt;

    /// The offset, the length and the buffer's address must be multiples of the sector's size.
    const SECTOR: usize = 4096;

    let skipped = range.start as usize % SECTOR;
    let wanted = skipped..skipped + (range.end - range.start) as usize;
    let len = wanted.end.next_multiple_of(SECTOR);
    let mut buffer = vec![0; len + SECTOR];
    let start = buffer.as_ptr().addr().wrapping_neg() % SECTOR;
    let sectors = &mut buffer[start..start + len];
    let flags = rustix::fs::OFlags::DIRECT.bits().cast_signed();
    let file = fs::OpenOptions::new().read(true).custom_flags(flags).open(path);
    match file.and_then(|file| fill(&file, sectors, range.start - skipped as u64, SECTOR)) {
        Ok(len) => Ok(sectors[wanted.start.min(len)..wanted.end.min(len)].to_vec()),
        Err(cause) if cause.kind() == ErrorKind::InvalidInput => {
            read_plainly(&fs::File::open(path)?, range)
        }
        Err(cause) => Err(cause),
    }
}

pub(super) fn read_plainly(file: &dyn File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let len = fill(file, &mut bytes, range.start, 1)?;
    bytes.truncate(len);
    Ok(bytes)
}

/// Reads until the buffer is full or the file ends, and returns how much that was. A part of a
/// `sector` comes only at the end.
fn fill(file: &dyn File, buffer: &mut [u8], offset: u64, sector: usize) -> io::Result<usize> {
    let mut done = 0;
    while done < buffer.len() && done.is_multiple_of(sector) {
        match file.read_at(&mut buffer[done..], offset + done as u64) {
            Ok(0) => break,
            Ok(bytes) => done += bytes,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(done)
}

#[cfg(test)]
mod tests {
    use crate::env::{FileSystem, OsFileSystem};

    #[test]
    fn any_range_reads_as_it_was_written() {
        let contents: Vec<u8> = (0..10_000).map(|it| (it % 251) as u8).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &contents).unwrap();
        for (start, end) in [(0, 0), (0, 4096), (1, 4097), (4095, 9000), (9000, 20_000)] {
            let read = OsFileSystem.read_uncached(file.path(), start as u64..end as u64).unwrap();
            assert_eq!(read, contents[start..contents.len().min(end)]);
        }
        assert_eq!(OsFileSystem.read_uncached(file.path(), 10_001..30_000).unwrap(), []);
    }
}
