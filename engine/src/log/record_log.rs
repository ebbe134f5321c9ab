//! A ring of log files for a caller that has records of its own: the log of a replica set.
//!
//! It has the commit log's frames and its rules of recovery. It differs in that one thread
//! appends, every batch is synced, and batches can be read back by position.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::checking::LogFiles;
use super::replay::{LogEnd, replay_batches};
use super::ring::Ring;
use crate::error::{Error, Result};
use crate::format::{Decoded, FileId, LOG_FRAME_BYTES, LogFrame, Malformed, Manifest};
use crate::storage::{Directory, ManifestFile};
use crate::sync::Mutex;

pub(crate) struct RecordLog {
    ring: Ring,
    manifest: Mutex<ManifestFile>,
    epoch: u64,
    file_bytes: u64,
    /// Held through an append: the log's end, and the buffer in which frames are assembled.
    tail: Mutex<(Result<u64>, Vec<u8>)>,
    /// A copy of the log's end, to read without waiting for an append.
    synced: AtomicU64,
    /// Where replay ended.
    end: LogEnd,
}

impl RecordLog {
    /// Passes each batch that has not been released to `apply`, with its position. Writes
    /// nothing: call [`resume`](Self::resume) before acting on what was read.
    pub fn replay(
        manifest: ManifestFile,
        file_bytes: u64,
        apply: impl FnMut(u64, &[u8]) -> Decoded<()>,
    ) -> Result<Self> {
        let ring = Ring::open(manifest.directory().clone(), manifest.current(), file_bytes)?;
        let end = replay_batches(&ring, manifest.current(), apply)?;
        Ok(Self {
            ring,
            manifest: Mutex::new(manifest),
            epoch: end.epoch.saturating_add(1),
            file_bytes,
            tail: Mutex::new((Ok(end.position), Vec::new())),
            synced: AtomicU64::new(end.position),
            end,
        })
    }

    /// Makes what was replayed durable, and starts a new epoch, as the commit log does.
    /// Returns the position at which the log ends.
    pub fn resume(&self) -> Result<u64> {
        if let Some(torn) = self.end.torn_write(&self.ring) {
            tracing::warn!("dropping {torn}");
        }
        self.ring.secure(self.end.synced..self.end.position)?;
        self.append(&[]).map(|positions| positions.end)
    }

    /// Writes and syncs a batch, and returns the positions that it takes. Once that has failed it
    /// always will, since a later frame would claim that the lost one had been synced.
    pub fn append(&self, batch: &[u8]) -> Result<Range<u64>> {
        let (end, buffer) = &mut *self.tail.lock();
        let start = end.clone()?;
        let whole = LogFrame::of_batch(batch, start, start, self.epoch);
        let written = self.ring.write_batch(whole, buffer, || self.grow());
        *end = written.and_then(|end| self.ring.sync(start..end).map(|()| end));
        let end = end.clone()?;
        self.synced.store(end, Ordering::Release);
        Ok(start..end)
    }

    pub fn files(&self) -> LogFiles<'_> {
        let synced = self.synced.load(Ordering::Acquire);
        LogFiles { ring: &self.ring, manifest: &self.manifest, synced }
    }

    /// Reads back the batch at `position`. If that has been released meanwhile, the result is
    /// an error or a later batch.
    pub fn read(&self, mut position: u64) -> Result<Vec<u8>> {
        let (mut batch, mut bytes) = (Vec::new(), Vec::new());
        loop {
            let Some(file) = self.ring.file_at(position) else {
                return Err(self.damaged(Malformed("a batch lies outside the log")));
            };
            position = position.max(file.positions.start);
            let (offset, room) = (file.offset(position), file.positions.end - position);
            file.file.read(offset, LOG_FRAME_BYTES, &mut bytes)?;
            let payload = LogFrame::stated_len(&bytes).unwrap_or(0).min(LogFrame::MAX_PAYLOAD);
            file.file.read(offset, room.min(LOG_FRAME_BYTES + payload), &mut bytes)?;
            let frame = LogFrame::decode(&self.directory().header(file.id), position, &bytes)
                .ok_or_else(|| file.file.damaged(offset, "a frame fails its checksum"))?;
            batch.extend_from_slice(frame.payload);
            if frame.ends_batch {
                return Ok(batch);
            }
            position += frame.stored_len();
        }
    }

    /// Adds a file.
    pub fn grow(&self) -> Result<()> {
        self.ring.grow(&self.manifest, self.file_bytes)
    }

    /// Lets the files before the batch at `position` be reused, or unlinks those that would
    /// take the ring past `max_bytes`.
    pub fn release(&self, position: u64, max_bytes: u64) -> Result<()> {
        let mut manifest = self.manifest.lock();
        // The manifest's epoch stays 0, since replay may start among an earlier run's frames.
        let next = Manifest { replay_from: position, ..manifest.current().clone() };
        self.ring.release(&mut manifest, next, max_bytes)
    }

    /// The position before which the log has been released.
    pub fn released(&self) -> u64 {
        self.ring.replay_from.load(Ordering::Relaxed)
    }

    /// Erases all that has been released. See [`Ring::erase_stale_frames`].
    pub fn erase_released(&self, pause: impl Fn() -> Result<()>) -> Result<()> {
        self.ring.erase_stale_frames(pause)
    }

    /// The position at which the files are full.
    pub fn limit(&self) -> u64 {
        self.ring.end()
    }

    pub fn listed_files(&self) -> Vec<FileId> {
        self.ring.files().iter().map(|it| it.id).collect()
    }

    pub fn capacity(&self) -> u64 {
        self.ring.capacity()
    }

    pub fn directory(&self) -> &Directory {
        self.ring.directory()
    }

    /// The error for records that pass their checksums and still make no sense.
    pub fn damaged(&self, problem: Malformed) -> Error {
        self.directory().damaged(FileId::Manifest, 0, problem)
    }
}
