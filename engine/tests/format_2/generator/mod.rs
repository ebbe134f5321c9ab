//! Writes the stores.

mod causes;
mod lone;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod members;
mod mirror;
mod upgraded;
mod values;

use std::path::Path;
use std::sync::Arc;

use thalweg::{Options, Result};

use crate::formats::machine::{Kill, ManualClock};

const START_MS: u64 = 1_700_000_000_000;
/// No earlier than the last change to any store.
pub const END_MS: u64 = START_MS + 105_100_000;

/// Writes each store into a folder of its own in `folder`.
pub fn generate(folder: &Path) -> Result<()> {
    lone::generate(&folder.join("lone"))?;
    mirror::generate(&folder.join("mirror"))?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    members::generate(&folder.join("leader"), &folder.join("follower"))?;
    upgraded::generate(&folder.join("upgraded"))
}

/// A place to write a store, with files so small that a few entries fill them.
struct Workshop {
    folder: tempfile::TempDir,
    clock: Arc<ManualClock>,
    kill: Kill,
}

impl Workshop {
    fn at(ms: u64) -> Self {
        let clock = Arc::new(ManualClock::at(ms));
        Self { folder: tempfile::tempdir().unwrap(), clock, kill: Kill::default() }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn options(&self) -> Options {
        Options::new()
            .block_bytes(1024)
            .segment_run_bytes(400)
            .segment_max_bytes(500)
            .log_file_bytes(2 << 10)
            .log_max_bytes(32 << 10)
            .clock(self.clock.clone())
            .file_system(self.kill.file_system())
            .without_threads()
    }
}
