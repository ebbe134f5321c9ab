//! A data folder, seen from outside.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

/// Allocated bytes, as `du` counts them: preallocation and partly filled blocks included.
pub fn disk_bytes(folder: &Path) -> Result<u64> {
    let mut bytes = 0;
    walk(folder, &mut |_, metadata| {
        bytes += metadata.blocks() * 512;
        Ok(())
    })?;
    Ok(bytes)
}

/// Drops the folder's files from the page cache. Mapped pages stay, so stop the server first.
pub fn evict(folder: &Path) -> Result<()> {
    flush_file_system(folder)?;
    Ok(walk(folder, &mut |path, _| {
        Ok(posix_fadvise(File::open(path)?, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
    })?)
}

/// Keeps one run's write-back and deletions out of the next run's syncs.
pub fn flush_file_system(folder: &Path) -> Result<()> {
    Ok(nix::unistd::syncfs(File::open(folder)?)?)
}

fn walk(path: &Path, visit: &mut impl FnMut(&Path, &Metadata) -> io::Result<()>) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    visit(path, &metadata)?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            match walk(&entry?.path(), visit) {
                // A running server unlinks files.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                outcome => outcome?,
            }
        }
    }
    Ok(())
}
