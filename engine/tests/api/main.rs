//! The public API on a real file system.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod awaiting;
mod batches;
mod compaction;
mod copy_on_write;
mod cost;
mod failures;
mod fields;
mod folding;
mod group_stats;
#[path = "../support/hooked_disk.rs"]
mod hooked_disk;
mod keys;
mod limits;
mod many_streams;
mod needed;
mod opening;
mod pauses;
mod purge;
mod search;
#[path = "../support/secrets.rs"]
mod secrets;
mod sessions;
mod size_limits;
mod storage;
mod transactions;
mod upkeep;
mod values;
mod waiting;
mod wakers;
mod watermark;

use std::path::Path;
use std::time::{Duration, Instant};

use thalweg::{Entries, Fsync, Id, Options};

/// Sizes so small that every kind of file rolls within a few hundred entries.
fn tiny() -> Options {
    Options::new()
        .fsync(Fsync::No)
        .block_bytes(256)
        .segment_run_bytes(1024)
        .segment_max_bytes(4096)
        .log_file_bytes(16 << 10)
        .log_max_bytes(64 << 10)
        .cache_bytes(8 << 10)
}

fn ids(entries: Entries) -> Vec<Id> {
    entries.map(|entry| entry.unwrap().id()).collect()
}

fn files_in(folder: &Path) -> usize {
    folder.read_dir().unwrap().count()
}

fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(2));
    }
}
