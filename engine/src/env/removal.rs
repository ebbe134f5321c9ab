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

use super::{Mapping, mapping};

const STEP_BYTES: u64 = 2 << 20;
/// After each step the disk gets as long as the step took, within these bounds.
const PAUSES: (Duration, Duration) = (Duration::from_micros(300), Duration::from_millis(5));

/// Unlinks a file. A large one is freed in steps, unless it has another link or is mapped.
pub(super) fn remove_gently(path: &Path) -> io::Result<()> {
    // A file with a second link is shared, as with a backup. Truncating it would destroy that
    // copy.
    let is_large_and_ours =
        fs::symlink_metadata(path).is_ok_and(|it| it.len() > STEP_BYTES && it.nlink() == 1);
    let held = is_large_and_ours.then(|| hold(path));
    fs::remove_file(path)?;
    if let Some(Ok((file, probe))) = held {
        // An error can be ignored: whatever space is left is freed when the file is closed.
        let _ = shrink(&file, probe);
    }
    Ok(())
}

fn hold(path: &Path) -> io::Result<(fs::File, Box<dyn Mapping>)> {
    let probe = mapping::map(fs::File::open(path)?, 1)?;
    Ok((fs::OpenOptions::new().write(true).open(path)?, probe))
}

fn shrink(file: &fs::File, probe: Box<dyn Mapping>) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.nlink() > 0 || !mapping::exclude_maps(file, probe) {
        return Ok(());
    }
    // The first step's worth of the file is kept, and with it the header. The unlink has not
    // been synced, so a power cut can bring the file back. Recovery then recognizes it by that
    // header as a leftover, and unlinks it again.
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

    const LEN: u64 = 3 * STEP_BYTES + 1;

    fn large_file() -> (tempfile::TempDir, std::path::PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("large");
        fs::write(&path, vec![7; LEN as usize]).unwrap();
        (folder, path)
    }

    #[test]
    fn a_file_that_nothing_else_has_shrinks_where_maps_keep_their_locks() {
        let (_folder, path) = large_file();
        let witness = fs::File::open(&path).unwrap();
        let map = mapping::map(fs::File::open(&path).unwrap(), LEN).unwrap();
        let keeps_lock = fs2::FileExt::try_lock_exclusive(&fs::File::open(&path).unwrap()).is_err();
        drop(map);
        remove_gently(&path).unwrap();
        assert!(!path.exists());
        assert_eq!(witness.metadata().unwrap().len(), if keeps_lock { STEP_BYTES } else { LEN });
        // A reader that had opened the file must not take the stub for damage.
        let refusal = mapping::map(witness, LEN).err().map(|it| it.kind());
        assert_eq!(refusal, keeps_lock.then_some(io::ErrorKind::NotFound));
    }

    #[test]
    fn a_linked_file_stays_whole() {
        let (folder, path) = large_file();
        let backup = folder.path().join("backup");
        fs::hard_link(&path, &backup).unwrap();
        remove_gently(&path).unwrap();
        assert_eq!(fs::read(&backup).unwrap(), vec![7; LEN as usize]);
    }

    #[test]
    fn a_mapped_file_stays_whole() {
        let (_folder, path) = large_file();
        let map = mapping::map(fs::File::open(&path).unwrap(), LEN).unwrap();
        remove_gently(&path).unwrap();
        assert_eq!(*map.read(LEN - 1..LEN).unwrap(), [7]);
    }
}
