//! Files that hold disk space back, to be given up when the disk is full.
//!
//! Checkpoints, compaction and the commit log have a reserve each. If they shared one, a checkpoint
//! that cannot finish would use up the space that a trim needs for its commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::directory::Directory;
use super::store_file::StoreFile;
use crate::env::Access;
use crate::error::Result;
use crate::format::FileId;

const LOG_RESERVE: &str = "LOG-RESERVE";
const COMPACTION_RESERVE: &str = "COMPACTION-RESERVE";
/// The log's reserve is released in this many steps, because whatever filled the disk may also
/// take the space that is freed. Admission keeps the last quarter of the reserve for trims, so
/// a step must be much smaller than a quarter.
const STEPS: u64 = 16;
/// A reserve is made only while the disk has this many times its size to spare.
const PLENTY: u64 = 4;

/// Nothing here is locked: the files hold no data, so a race costs only some of their space.
pub(crate) struct Reserves {
    directory: Arc<Directory>,
    checkpoint_bytes: u64,
    has_checkpoint_reserve: AtomicBool,
    compaction_bytes: AtomicU64,
    log_bytes: u64,
    log_bytes_left: AtomicU64,
    /// Whether this process created the log's reserve, and has released none of it. A reserve
    /// from an earlier run may hold no space of its own: it may be a sparse copy, or share its
    /// blocks with a snapshot.
    is_log_reserve_whole: AtomicBool,
}

impl Reserves {
    /// Finds the reserves that exist. Writes nothing.
    pub fn open(directory: Arc<Directory>, log_file_bytes: u64) -> Self {
        let checkpoint_bytes = log_file_bytes / 4;
        let found = directory.open(FileId::Reserve, checkpoint_bytes, Access::Read);
        let size = |name| open(&directory, name, Access::Read).and_then(|file| file.size());
        Self {
            checkpoint_bytes,
            has_checkpoint_reserve: AtomicBool::new(found.is_ok()),
            // Twice the room that admission keeps in the log for acknowledgements and trims.
            log_bytes: (log_file_bytes / 2).next_multiple_of(STEPS),
            log_bytes_left: AtomicU64::new(size(LOG_RESERVE).unwrap_or(0)),
            compaction_bytes: AtomicU64::new(size(COMPACTION_RESERVE).unwrap_or(0)),
            ..Self::none(directory)
        }
    }

    /// For a store that is only read.
    pub fn none(directory: Arc<Directory>) -> Self {
        Self {
            directory,
            checkpoint_bytes: 0,
            has_checkpoint_reserve: AtomicBool::new(false),
            compaction_bytes: AtomicU64::new(0),
            log_bytes: 0,
            log_bytes_left: AtomicU64::new(0),
            is_log_reserve_whole: AtomicBool::new(false),
        }
    }

    pub fn checkpoint_bytes(&self) -> u64 {
        self.checkpoint_bytes
    }

    pub fn log_bytes_left(&self) -> u64 {
        self.log_bytes_left.load(Relaxed)
    }

    #[inline]
    pub fn compaction_bytes(&self) -> u64 {
        self.compaction_bytes.load(Relaxed)
    }

    /// Extends the reserve for compaction to `bytes`, if there is space.
    pub fn hold_for_compaction(&self, bytes: u64) {
        let held = self.compaction_bytes();
        let access = if held == 0 { Access::Create } else { Access::Write };
        let Ok(file) = open(&self.directory, COMPACTION_RESERVE, access) else {
            return self.compaction_bytes.store(0, Relaxed);
        };
        // What a failure has allocated is held too.
        let _ = file.allocate(held..bytes);
        self.compaction_bytes.store(file.size().unwrap_or(held), Relaxed);
    }

    pub fn release_for_compaction(&self) {
        if self.compaction_bytes.swap(0, Relaxed) > 0 {
            // A file that stays is emptied when the reserve is next made.
            let path = self.directory.root.join(COMPACTION_RESERVE);
            let _ = self.directory.file_system.remove(&path);
        }
    }

    /// Gives up the reserve for checkpoints, and says whether there was one.
    pub fn release_for_checkpoint(&self) -> bool {
        let had_reserve = self.has_checkpoint_reserve.swap(false, Relaxed);
        if had_reserve {
            self.directory.discard(FileId::Reserve);
        }
        had_reserve
    }

    /// Gives up one step of the log's reserve or, once that is gone, the reserve for
    /// checkpoints. Says whether there was anything to give up.
    pub fn release_for_log(&self) -> bool {
        if self.log_bytes_left() == 0 {
            return self.release_for_checkpoint();
        }
        let left = self.log_bytes_left().saturating_sub(self.log_bytes / STEPS);
        let cut =
            open(&self.directory, LOG_RESERVE, Access::Write).and_then(|it| it.truncate(left));
        self.is_log_reserve_whole.store(false, Relaxed);
        self.log_bytes_left.store(if cut.is_ok() { left } else { 0 }, Relaxed);
        true
    }

    /// Makes the reserves that are missing, if there is plenty of space to spare.
    pub fn restore(&self, spare_bytes: u64) {
        if !self.is_log_reserve_whole.load(Relaxed) && spare_bytes > PLENTY * self.log_bytes {
            let made = self.create_log_reserve().is_ok();
            self.log_bytes_left.store(if made { self.log_bytes } else { 0 }, Relaxed);
            self.is_log_reserve_whole.store(made, Relaxed);
        }
        if !self.has_checkpoint_reserve.load(Relaxed)
            && spare_bytes > PLENTY * self.checkpoint_bytes
        {
            let made = self.create_checkpoint_reserve();
            let made = made.inspect_err(|_| self.directory.discard(FileId::Reserve));
            self.has_checkpoint_reserve.store(made.is_ok(), Relaxed);
        }
    }

    fn create_log_reserve(&self) -> Result<()> {
        let file = open(&self.directory, LOG_RESERVE, Access::Create)?;
        // btrfs frees an extent only once all of it is unused, so each step gets its own.
        let step = self.log_bytes / STEPS;
        (0..STEPS).try_for_each(|number| file.allocate(number * step..(number + 1) * step))
    }

    fn create_checkpoint_reserve(&self) -> Result<()> {
        let file = self.directory.create(FileId::Reserve)?;
        file.allocate(0..self.checkpoint_bytes)?;
        file.write(&self.directory.header(FileId::Reserve).encode(), 0)?;
        file.sync()
    }
}

fn open(directory: &Directory, name: &str, access: Access) -> Result<StoreFile> {
    StoreFile::open(&*directory.file_system, directory.root.join(name), access)
}
