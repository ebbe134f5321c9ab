//! Erases the frames that the log no longer needs, while it goes on being written.
//!
//! Recovery needs only the positions from the manifest's replay position to the log's end. The
//! rest of the ring holds frames of its earlier turns, and perhaps torn writes. Zeros are written
//! over those in place, which needs no space and leaves the ring as if it were new. A crash midway
//! harms nothing, since recovery takes neither zeros nor stale frames for commits.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ring::{LogFile, Ring};
use crate::error::{Error, Result};
use crate::format::{FOLDERS, FileId};

/// This much is written and synced at a time. A commit may have to wait for one such step.
const STEP_BYTES: u64 = 256 << 10;

impl Ring {
    /// Durably erases every frame before the replay position, and all that lies past the log's end.
    /// `pause` is called before each step, and its error ends the work.
    ///
    /// After [`Error::Failed`] a sync has failed, and the log must stop.
    pub fn erase_stale_frames(&self, pause: impl Fn() -> Result<()>) -> Result<()> {
        // Files that are added from here on start as zeros.
        for LogFile { id, positions, file } in self.files() {
            let len = positions.end - positions.start;
            for start in (0..len).step_by(STEP_BYTES as usize) {
                pause()?;
                self.zero_stale(id, start..len.min(start + STEP_BYTES))?;
                // This is needed even where no zero was written. The frames there have replaced
                // stale ones, and under a lax fsync policy perhaps only in the page cache.
                self.sync_files([&*file]).map_err(|cause| Error::Failed(Arc::new(cause)))?;
            }
        }
        self.erase_unlisted_files()
    }

    /// Zeroes what recovery does not need of `part`, which counts from the file's first position.
    fn zero_stale(&self, id: FileId, part: Range<u64>) -> Result<()> {
        // While this is held, no frame is written where the zeros go. A checkpoint may still move
        // the file to the ring's end, but that only makes more of it stale.
        let written = self.written.lock();
        let files = self.files.lock();
        let Some(file) = files.iter().find(|it| it.id == id).cloned() else { return Ok(()) };
        let needed = self.replay_from.load(Relaxed)..*written;
        drop(files);

        let (start, end) = (file.positions.start + part.start, file.positions.start + part.end);
        let stale = [start..end.min(needed.start), start.max(needed.end)..end];
        let mut stale = stale.into_iter().filter(|it| !it.is_empty());
        stale.try_for_each(|it| file.file.zero(file.offset(it.start)..file.offset(it.end)))
    }

    /// Unlinks the files that have left the ring, in case that failed at the time.
    fn erase_unlisted_files(&self) -> Result<()> {
        let directory = self.directory();
        for id in directory.list_in(&[FOLDERS[0]])? {
            // A new file joins the ring before it leaves `adding`. Looking in the other order
            // could miss it in both.
            let is_new = self.adding.lock().contains(&id);
            if !is_new && self.files().iter().all(|it| it.id != id) {
                directory.erase(id)?;
            }
        }
        directory.sync_folder(FOLDERS[0])
    }
}
