//! Files that rot under a running daemon.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::Client;

/// Flags under which a small store is scrubbed many times a second.
pub const EAGER_SCRUBBING: &[&str] = &["--scrub-rate=1gb", "--scrub-interval=50ms"];

/// Appends entries that do not compress, with these IDs, and makes a checkpoint.
pub fn append_noise(client: &mut Client, key: &str, ids: std::ops::Range<u64>) {
    let noise = |id: u64| id.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_pow(3);
    let add =
        |id| format!("XADD {key} {id} v x{:x}{:x}{:x}", noise(id), noise(!id), noise(id << 20));
    assert!(client.pipeline(ids.map(add)).iter().all(|reply| !reply.is_error()));
    client.ok("SAVE");
}

/// The files in `folder` whose names have this ending, in order.
pub fn files_ending(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).expect("list the folder").flatten().map(|it| it.path());
    let mut paths = Vec::from_iter(paths.filter(|it| it.to_string_lossy().ends_with(ending)));
    paths.sort();
    paths
}

/// Flips a bit in place. A negative offset counts from the end.
pub fn flip_bit(path: &Path, offset: i64) {
    let file = fs::File::options().read(true).write(true).open(path).expect("open the file");
    let start = if offset < 0 { file.metadata().expect("measure the file").len() } else { 0 };
    let (offset, mut byte) = (start.strict_add_signed(offset), [0]);
    file.read_exact_at(&mut byte, offset).expect("read a byte");
    file.write_all_at(&[byte[0] ^ 4], offset).expect("write a byte");
}
