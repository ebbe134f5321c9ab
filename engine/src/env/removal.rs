//! Removes files without holding up the disk.
//!
//! Freeing a large file at once can keep a device busy for tens of milliseconds,
//! above all where the file system discards blocks as it frees them, and the
//! log's syncs would wait behind it.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::mapping;

const STEP_BYTES: u64 = 2 << 20;
/// After each step the disk gets as long as the step took, within these bounds.
const PAUSES: (Duration, Duration) = (Duration::from_micros(300), Duration::from_millis(5));

/// Unlinks a file, and frees a large one in steps if nothing else has it.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    let is_large = fs::symlink_metadata(path).is_ok_and(|it| it.len() > STEP_BYTES);
    let file = is_large.then(|| fs::OpenOptions::new().write(true).open(path));
    fs::remove_file(path)?;
    if let Some(Ok(file)) = file {
        // Whatever this leaves is freed as the file closes.
        let _ = shrink(&file);
    }
    Ok(())
}

fn shrink(file: &fs::File) -> io::Result<()> {
    let metadata = file.metadata()?;
    // Another link is a backup's.
    if metadata.nlink() > 0 || !mapping::exclude_maps(file) {
        return Ok(());
    }
    // The header stays, so a file that a power cut brings back is still known as a leftover.
    for steps in (1..metadata.len().div_ceil(STEP_BYTES)).rev() {
        let started = Instant::now();
        file.set_len(steps * STEP_BYTES)?;
        sleep(started.elapsed().clamp(PAUSES.0, PAUSES.1));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::Mapping;

    const LEN: u64 = 3 * STEP_BYTES + 1;

    fn large_file() -> (tempfile::TempDir, std::path::PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("large");
        fs::write(&path, vec![7; LEN as usize]).unwrap();
        (folder, path)
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_that_nothing_else_has_shrinks() {
        let (_folder, path) = large_file();
        let witness = fs::File::open(&path).unwrap();
        remove(&path).unwrap();
        assert!(!path.exists());
        assert_eq!(witness.metadata().unwrap().len(), STEP_BYTES);
    }

    #[test]
    fn a_linked_file_stays_whole() {
        let (folder, path) = large_file();
        let backup = folder.path().join("backup");
        fs::hard_link(&path, &backup).unwrap();
        remove(&path).unwrap();
        assert_eq!(fs::read(&backup).unwrap(), vec![7; LEN as usize]);
    }

    #[test]
    fn a_mapped_file_stays_whole() {
        let (_folder, path) = large_file();
        let map = mapping::map(&fs::File::open(&path).unwrap(), LEN).unwrap();
        remove(&path).unwrap();
        assert_eq!(map.read(LEN - 1..LEN).unwrap(), [7]);
    }
}
