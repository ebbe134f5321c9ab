//! Overwrites the log's files on a full disk.
//!
//! An overwrite usually needs no space. It does on a copy-on-write file system, and
//! in a file that shares its blocks with a reflinked copy or a snapshot. The log
//! learns this from the first write that is refused. It frees what it can and writes
//! again, and from then on admits only the commits that it has space for.
//!
//! Unlike a failed sync, a write that is refused for lack of space may be repeated:
//! it leaves earlier writes alone, and the second attempt covers the same bytes.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::ring::{LogFile, Ring};
use crate::error::Result;

/// Holes start at a multiple of this, so that none shares a block with a frame.
const HOLE_ALIGNMENT: u64 = 64 << 10;
/// A file system cannot use the very last of the space that it reports as free.
const UNUSABLE_BYTES: u64 = 64 << 10;
const UNLIMITED: u64 = u64::MAX;

/// The position up to which the disk has space for the log's writes.
pub(super) struct OverwriteLimit(AtomicU64);

impl Default for OverwriteLimit {
    fn default() -> Self {
        Self(AtomicU64::new(UNLIMITED))
    }
}

impl Ring {
    /// The position up to which writes can be expected to find the space that they need.
    #[inline]
    pub(super) fn overwrite_limit(&self) -> u64 {
        self.overwrite_limit.0.load(Relaxed)
    }

    /// Takes a new measurement of free space into account. `written` gives the log's end.
    pub(super) fn set_free_bytes(&self, free_bytes: u64, written: impl FnOnce() -> u64) {
        if self.overwrite_limit() != UNLIMITED {
            self.limit_overwrites(written(), free_bytes.saturating_sub(UNUSABLE_BYTES));
        }
    }

    fn limit_overwrites(&self, position: u64, free_bytes: u64) {
        let space = self.reserves.log_bytes_left().saturating_add(free_bytes);
        let limit = position.saturating_add(space).min(UNLIMITED - 1);
        if self.overwrite_limit.0.swap(limit, Relaxed) == UNLIMITED {
            tracing::warn!(
                "the disk that holds {} is full, and needs space even to overwrite the commit log",
                self.directory().root.display()
            );
        }
    }

    /// Writes `bytes` at the log's end, `position`. Only the leader may call it.
    pub(super) fn overwrite(&self, file: &LogFile, bytes: &[u8], position: u64) -> Result<()> {
        let write = || file.file.write(bytes, file.offset(position));
        let is_refusal = |it: &Result<()>| it.as_ref().is_err_and(|it| it.is_out_of_space());
        let mut outcome = write();
        if !is_refusal(&outcome) {
            return outcome;
        }
        // The rest of the ring was written in advance only so that overwriting it would
        // need no space. That does not work on this disk, so its blocks are freed first.
        let mut unused = self.parts(position + bytes.len() as u64..self.end());
        while is_refusal(&outcome) {
            let has_freed = std::iter::from_fn(|| unused.pop()).any(|(it, at)| punch_hole(&it, at));
            if !has_freed && !self.reserves.release_for_log() {
                break;
            }
            outcome = write();
        }
        self.limit_overwrites(position, 0);
        outcome
    }

    /// Writes the bytes at `positions` again. After a failed sync they may be in the
    /// page cache, marked clean, and not on the disk. Where there is no space for that,
    /// it checks instead that the disk has them. The reserved space is not used for this,
    /// because trims need it to free the disk.
    pub(super) fn rewrite(&self, positions: Range<u64>) -> Result<()> {
        let mut bytes = Vec::new();
        for (it, share) in self.parts(positions.clone()) {
            let offset = it.offset(share.start);
            it.file.read(offset, share.end - share.start, &mut bytes)?;
            match it.file.write(&bytes, offset) {
                Err(refusal) if refusal.is_out_of_space() => {
                    self.limit_overwrites(positions.end, 0);
                    if !it.file.is_on_disk(&bytes, offset)? {
                        return Err(refusal);
                    }
                }
                written => written?,
            }
        }
        Ok(())
    }
}

/// Frees the blocks at `positions`, which reach to the end of `file`. They then read
/// as zeros, as in a new file. Says whether the file system did it.
fn punch_hole(file: &LogFile, positions: Range<u64>) -> bool {
    let start = file.offset(positions.start).next_multiple_of(HOLE_ALIGNMENT);
    let end = file.offset(positions.end);
    start < end && file.file.punch_hole(start..end).is_ok()
}
