//! The I/O on a member's log: writing batches, adding files and releasing them.

use std::time::Instant;

use super::node::{Batch, Node};
use super::shared::Shared;
use crate::error::{Error, Result};

/// After a huge batch, the buffer shrinks to this.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

impl Shared {
    /// Writes and syncs a batch, and returns the next, if one has gathered meanwhile.
    pub fn write(&self, batch: Batch, buffer: &mut Vec<u8>) -> Option<Batch> {
        batch.records.iter().for_each(|record| record.encode(buffer));
        let started = Instant::now();
        let written = self.log.append(buffer);
        buffer.clear();
        buffer.shrink_to(KEPT_BUFFER_BYTES);
        self.with(|node| match written {
            Ok(positions) => node.finish_batch(batch, positions, started.elapsed()),
            // A sync that has failed may falsely succeed the next time, so there is no next time.
            Err(error) => node.stop(error),
        })?;
        self.with(Node::take_batch)?
    }

    /// Releases old files, and adds one if room is short. Says whether there may be more to do.
    /// `released` is the position up to which earlier calls have released the log.
    pub fn keep_log(&self, released: &mut u64) -> bool {
        let kept = self.release_or_grow(released);
        let is_cramped = kept.is_err();
        self.with(|node| match &kept {
            Err(error @ Error::Failed(_)) => node.stop(error.clone()),
            _ => node.set_log_size(self.log.limit(), self.log.capacity(), is_cramped),
        });
        kept.unwrap_or(false)
    }

    fn release_or_grow(&self, released: &mut u64) -> Result<bool> {
        let Some(upkeep) = self.with(|node| node.log_upkeep()) else { return Ok(false) };
        if upkeep.releasable > *released {
            self.log.release(upkeep.releasable, upkeep.kept_bytes)?;
            *released = upkeep.releasable;
            return Ok(true);
        }
        if !upkeep.should_grow {
            return Ok(false);
        }
        // The log must leave the store room for a checkpoint, without which nothing is released.
        let spare = if upkeep.is_below_least { 0 } else { self.limits.least_log };
        let free = self.log.directory().free_bytes();
        free.and_then(|bytes| self.with(|node| node.set_free_bytes(bytes)));
        match free {
            Some(free) if free < spare + 2 * self.limits.log_file => Err(Error::DiskFull),
            _ => self.log.grow().map(|()| true),
        }
    }
}
