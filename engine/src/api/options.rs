//! How a store is opened.

use std::path::Path;
use std::time::Duration;

use super::Store;
use crate::error::Result;
use crate::runtime::{Config, OpenStore};
use crate::types::{Fsync, Settings};

/// Options for opening a [`Store`]. None of them is stored, so each may differ
/// from one open to the next.
///
/// ```
/// use thalweg::{Fsync, Options};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// let store = Options::new().fsync(Fsync::EverySecond).cache_bytes(256 << 20).open(&folder)?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) config: Config,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the store in `dir`, recovering it if it was not closed. A missing
    /// or empty folder becomes a new store. So does one that holds only hidden
    /// files, configuration files and what a new volume comes with (`lost+found`),
    /// all of which are left alone.
    pub fn open(&self, dir: impl AsRef<Path>) -> Result<Store> {
        OpenStore::open(dir.as_ref(), &self.config).map(Store::new)
    }

    /// Fails as [`open`](Self::open) would if an option is out of its range.
    pub fn check(&self) -> Result<()> {
        self.config.check()
    }

    /// Lets a new store be made in a folder that already has a file or folder called `name`.
    ///
    /// ```
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// std::fs::write(folder.path().join("notes.txt"), "mine")?;
    /// assert!(thalweg::Store::open(&folder).is_err());
    /// let store = thalweg::Options::new().beside("notes.txt").open(&folder)?;
    /// # Ok(())
    /// # }
    /// ```
    #[cfg(feature = "collections")]
    pub fn beside(mut self, name: impl Into<std::ffi::OsString>) -> Self {
        self.config.expected_names.push(name.into());
        self
    }

    /// Opens the store for reading, and changes no byte in its folder. This is the way to look
    /// into a backup, and it works on a read-only mount.
    ///
    /// Writes, checkpoints and backups fail with [`Error::ReadOnly`](crate::Error::ReadOnly). No
    /// policy acts and no key expires, so keys and entries whose time has passed can be read. Any
    /// number of readers can have the folder open, but not together with a writer. The folder of a
    /// member of a replica set is refused, as it is without this option.
    ///
    /// ```
    /// use thalweg::{Error, Options, Store};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// Store::open(&folder)?.stream("ticks").append([("price", "9530")])?;
    ///
    /// let ticks = Options::new().read_only().open(&folder)?.stream("ticks");
    /// assert_eq!(ticks.len()?, 1);
    /// assert!(matches!(ticks.remove(), Err(Error::ReadOnly)));
    /// # Ok(())
    /// # }
    /// ```
    pub fn read_only(mut self) -> Self {
        self.config.is_read_only = true;
        self
    }

    /// Sets when the commit log is synced.
    pub fn fsync(mut self, fsync: Fsync) -> Self {
        self.config.settings.fsync = fsync;
        self
    }

    /// Changes the settings that the store starts with, as [`Store::configure`] can later.
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.config.settings);
        self
    }

    /// Sets how many bytes of entries are compressed and read as one block: from
    /// 64 bytes to 16 MiB, by default 32 KiB.
    pub fn block_bytes(mut self, bytes: usize) -> Self {
        self.config.sizes.block = bytes;
        self
    }

    /// Sets the size at which the segments of a large stream are sealed: at
    /// least 256 bytes, by default 128 MiB. Smaller streams get smaller ones.
    pub fn segment_max_bytes(mut self, bytes: u64) -> Self {
        self.config.sizes.segment_max = bytes;
        self
    }

    /// Sets how many bytes of entries a stream gathers in the shared tail journal
    /// before they move to its own segment: at least 64, by default 256 KiB.
    pub fn segment_run_bytes(mut self, bytes: u64) -> Self {
        self.config.sizes.segment_run = bytes;
        self
    }

    /// Sets the size of each commit log file: from 1 KiB to 1 GiB, by default 4 MiB.
    pub fn log_file_bytes(mut self, bytes: u64) -> Self {
        self.config.sizes.log_file = bytes;
        self
    }

    /// Sets the size of the whole commit log, which bounds the work of a restart
    /// and the memory held by new entries: at least two files, by default 56 MiB.
    /// The log exceeds it only to take a commit that would not fit.
    pub fn log_max_bytes(mut self, bytes: u64) -> Self {
        self.config.sizes.log_max = bytes;
        self
    }

    /// Sets the memory for decoded blocks and segment indexes. The default is 32 MiB.
    pub fn cache_bytes(mut self, bytes: usize) -> Self {
        self.config.sizes.cache = bytes;
        self
    }

    /// Sets the largest entry, counting its fields' names and values: at most
    /// 512 MiB, by default 128 MiB. The system database always takes 1 MiB.
    pub fn max_entry_bytes(mut self, bytes: usize) -> Self {
        self.config.sizes.max_entry = bytes;
        self
    }

    /// Sets the longest time from a change to the checkpoint that covers it: at least a
    /// millisecond, by default 10 seconds. A checkpoint runs sooner if the log is filling up.
    pub fn checkpoint_interval(mut self, interval: Duration) -> Self {
        self.config.checkpoint_interval = interval;
        self
    }
}

/// For simulations. Any release may change these.
#[cfg(feature = "unstable")]
impl Options {
    /// Sends all file I/O through `file_system`.
    pub fn file_system(mut self, file_system: std::sync::Arc<dyn crate::env::FileSystem>) -> Self {
        self.config.file_system = file_system;
        self
    }

    /// Reads the time from `clock`.
    pub fn clock(mut self, clock: std::sync::Arc<dyn crate::env::Clock>) -> Self {
        self.config.clock = clock;
        self
    }

    /// Starts no background threads. The caller does their work by calling
    /// [`Store::checkpoint`], [`Store::keep_log`] and [`Store::keep_house`], and must block on
    /// commits rather than await them.
    pub fn without_threads(mut self) -> Self {
        self.config.threads = false;
        self
    }

    /// Starts every background thread but the one for timed work, such as retention.
    pub fn without_housekeeping(mut self) -> Self {
        self.config.housekeeping = false;
        self
    }
}
