//! Makes room for a write that does not fit, by growing the log or by running a checkpoint.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::core::Core;
use crate::error::{Error, Result};
use crate::format::FILE_HEADER_BYTES;
use crate::ops::Shortage;
use crate::state::State;

/// As the log nears its limit, writers are slowed so that what is left would last this long.
const THROTTLE_TIME: Duration = Duration::from_millis(50);

/// What a write may do when the log is at its size limit, or the disk is full.
pub(super) enum Remedy {
    /// An operation outside any transaction waits for a checkpoint.
    Checkpoint,
    /// A checkpoint waits for the open transaction, so the transaction would deadlock if it
    /// waited for a checkpoint. If it began within the log's limit it may grow the log past
    /// that limit, as may any commit that is too large to fit.
    PassLimit,
    /// The transaction began although there was no room. Its write fails with the error that
    /// was found then.
    Refuse(Error),
}

impl Core {
    #[inline]
    pub(super) fn is_log_filling(&self) -> bool {
        self.services.admission.replay_bytes(self.log()) > self.config.sizes.checkpoint_trigger(0)
    }

    #[inline]
    pub(super) fn wants_checkpoint(&self, state: &State) -> bool {
        let trigger = self.config.sizes.checkpoint_trigger(state.changes.dirty.len());
        self.services.admission.unstored_bytes(state, self.log()) > trigger
            || self.values_want_checkpoint(state)
    }

    /// The value journal's records wait in memory, where a log's worth of them would add a third
    /// to a million small values. They are written early, unless that would also cut the blocks of
    /// new entries short.
    #[inline]
    fn values_want_checkpoint(&self, state: &State) -> bool {
        let (waiting, sizes) = (state.changes.records.values.len() as u64, &self.config.sizes);
        waiting > sizes.log_file && state.changes.entry_bytes == 0
    }

    /// Whether the log has less than three quarters of a file left, and its size limit allows
    /// another file.
    #[inline]
    pub(super) fn log_should_grow(&self) -> bool {
        let (log, sizes) = (self.log(), &self.config.sizes);
        log.room() < sizes.log_file / 4 * 3 && log.ring.capacity() + sizes.log_file <= sizes.log_max
    }

    /// Tries to relieve the shortage. `Ok` means that the write is worth retrying, although
    /// other writers may take the room first.
    pub(super) fn make_room(&self, shortage: Shortage, remedy: Remedy) -> Result<()> {
        self.check_writable()?;
        self.blocked_writers.fetch_add(1, Relaxed);
        let made = match shortage {
            Shortage::Log(bytes) => self.make_log_room(bytes, remedy),
            Shortage::LogOverLimit => self.checkpoint_unless(|| {
                !self.services.admission.is_log_over_limit(&self.shared.lock().state, self.log())
            }),
            Shortage::Quota => {
                // Those who wait together share one checkpoint.
                let last = || self.shared.lock().checkpoints.last_attempt;
                let before = last();
                self.checkpoint_unless(|| last() != before)
            }
            Shortage::Overwrite(bytes) => self.find_space_to_overwrite(bytes),
            Shortage::Disk(bytes) => {
                self.make_disk_room(bytes, matches!(remedy, Remedy::Checkpoint))
            }
        };
        self.blocked_writers.fetch_sub(1, Relaxed);
        made.map_err(|error| if error.is_out_of_space() { Error::DiskFull } else { error })
    }

    /// Call after applying another store's commits, which are not held to the limit on entries in
    /// memory as appends are. It waits for a checkpoint if they have passed that limit. While
    /// checkpoints fail it does not, since a later commit may be the trim that gives them room.
    pub fn wait_for_entries_to_be_stored(&self) {
        let must_wait = {
            let shared = self.shared.lock();
            self.services.admission.has_too_many_entries(&shared.state)
                && !shared.checkpoints.is_failing
        };
        if must_wait {
            // The checkpoint logs its own failure, and the next commit meets any that stops the store.
            let _ = self.make_room(Shortage::LogOverLimit, Remedy::Checkpoint);
        }
    }

    fn make_log_room(&self, needed: u64, remedy: Remedy) -> Result<()> {
        let (log, sizes) = (self.log(), &self.config.sizes);
        let has_room = || log.room() >= needed;
        let is_at_limit = || log.ring.capacity() + sizes.log_file > sizes.log_max;
        // All the files at once, because each retry repeats the checks of a large operation.
        let is_grown = || has_room() || is_at_limit();
        let mut grown = Ok(());
        while grown.is_ok() && !is_grown() {
            grown = self.grow_log_unless(sizes.log_file, is_grown);
        }
        match grown {
            Ok(()) if has_room() || !is_at_limit() => return Ok(()),
            Err(error @ (Error::Failed(_) | Error::Closed)) => return Err(error),
            _ => {}
        }
        match remedy {
            Remedy::Checkpoint => {
                let before = self.shared.lock().volatile.sequence;
                self.checkpoint_unless(has_room)?;
                let others_took_it = self.shared.lock().volatile.sequence != before
                    && needed < log.ring.capacity() / 4;
                if others_took_it {
                    return Ok(());
                }
            }
            Remedy::PassLimit => {}
            Remedy::Refuse(reason) => return Err(reason),
        }
        self.grow_log_unless(
            sizes.log_file.max(needed.saturating_sub(log.room()) + FILE_HEADER_BYTES),
            has_room,
        )
    }

    pub(super) fn grow_log_unless(
        &self,
        bytes: u64,
        is_needless: impl FnOnce() -> bool,
    ) -> Result<()> {
        let _growing = self.growing.lock();
        if is_needless() {
            return Ok(());
        }
        self.check_running()?;
        if self.spare_bytes() < bytes + self.services.admission.disk_margin() {
            return Err(Error::DiskFull);
        }
        let grown = self.log().ring.grow(&self.log().manifest, bytes);
        self.measure_free_space();
        grown.map_err(|error| {
            if matches!(error, Error::Failed(_)) { self.log().fail(error) } else { error }
        })
    }

    fn make_disk_room(&self, needed: u64, may_checkpoint: bool) -> Result<()> {
        self.measure_free_space();
        let has_room = || self.spare_bytes() >= needed;
        // A checkpoint can free space in two ways: it unlinks dead segments, and it usually
        // writes less than the admission check has set aside for it.
        let might_help = || {
            let shared = self.shared.lock();
            let changes = &shared.state.changes;
            !shared.state.files.dead_segments.is_empty()
                || shared.state.has_hidden_streams()
                || ((changes.entry_bytes > 0 || !changes.garbage.is_empty())
                    && !shared.checkpoints.is_failing)
        };
        if may_checkpoint && !has_room() {
            self.checkpoint_unless(|| has_room() || !might_help())?;
            while !has_room() && self.unlink_obsolete(&mut self.checkpointer.lock()) {}
        }
        if has_room() { Ok(()) } else { Err(Error::DiskFull) }
    }

    fn find_space_to_overwrite(&self, needed: u64) -> Result<()> {
        self.log().start_epoch()?;
        self.measure_free_space();
        if self.log().overwritable_bytes() >= needed { Ok(()) } else { Err(Error::DiskFull) }
    }

    fn spare_bytes(&self) -> u64 {
        self.services.admission.spare_bytes(&self.shared.lock().state, self.log())
    }

    /// If the free space cannot be measured, the previous figure is kept. A full disk then
    /// shows up as a failed write.
    pub fn measure_free_space(&self) {
        let free_bytes = &self.services.admission.free_bytes;
        if let Some(bytes) = self.log().ring.directory().free_bytes() {
            free_bytes.store(bytes, Relaxed);
        }
        self.log().set_free_bytes(free_bytes.load(Relaxed));
    }

    /// How long the writer pauses before a batch, so that a checkpoint that has
    /// fallen behind slows writers down rather than stopping them.
    pub(super) fn throttle(&self, batch_bytes: usize) -> Duration {
        let (log, limit) = (self.log(), self.config.sizes.log_max);
        let left = log.room() + limit.saturating_sub(log.ring.capacity());
        if left >= limit / 8 || !self.is_log_filling() {
            return Duration::ZERO;
        }
        THROTTLE_TIME.mul_f64((batch_bytes as f64 / left.max(1) as f64).min(0.2))
    }
}
