//! When checkpoints run, and what follows each.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::core::Core;
use super::failure::FailOnPanic;
use super::shared::Requester;
use super::turns::CheckpointTurns;
use crate::checkpoint::Checkpointer;
use crate::error::{Error, Result};
use crate::storage::Pace;
use crate::types::time::from_millis;

/// When a checkpoint is waiting, unlinking still gets this much time first. Without it,
/// obsolete files would pile up under constant load.
const UNLINK_SLICE_MS: u64 = 50;
/// The least time after a failed checkpoint before the next. It also spaces the checkpoints
/// that run early in order to free space or to continue a compaction.
pub(super) const CHECKPOINT_PAUSE: Duration = Duration::from_secs(1);

impl Core {
    pub fn checkpoint(&self) -> Result<()> {
        self.checkpoint_unless(|| false)
    }

    /// Waits for any checkpoint under way, and then makes one unless `is_needless` returns
    /// true.
    pub(super) fn checkpoint_unless(&self, is_needless: impl FnOnce() -> bool) -> Result<()> {
        // This is checked before taking the checkpointer's lock. If this thread has a
        // transaction open, the lock's holder may be waiting for it, and the two would
        // deadlock.
        self.shared.lock().check_usable(Requester::default())?;
        let mut checkpointer = self.checkpointer.lock();
        if is_needless() { Ok(()) } else { self.run_checkpoint(&mut checkpointer, false) }
    }

    /// One iteration of the background thread: unlinks obsolete files, and makes a checkpoint
    /// if one is due.
    pub(super) fn checkpoint_if_due(&self) -> Result<()> {
        self.unlink_obsolete(&mut self.checkpointer.lock());
        self.checkpoint_unless(|| {
            let shared = self.shared.lock();
            let (state, record) = (&shared.state, &shared.checkpoints);
            let idle = record.last_attempt.elapsed();
            let frees_space = record.is_compacting
                || !(state.files.dead_segments.is_empty() && state.changes.garbage.is_empty());
            let is_due = if record.is_failing {
                idle >= CHECKPOINT_PAUSE
            } else {
                self.wants_checkpoint(state)
                    || (idle >= CHECKPOINT_PAUSE && (state.changes.is_urgent || frees_space))
                    || (idle >= self.config.checkpoint_interval && state.has_changes())
            };
            !is_due
        })
    }

    /// Unlinks the files that nothing needs, and returns whether there were any.
    ///
    /// Unlinking normally pauses so as not to delay the log's syncs, and after a huge trim that
    /// takes seconds. So if writers are blocked or a checkpoint is due, it unlinks without
    /// pausing for [`UNLINK_SLICE_MS`], and leaves the rest for later. Once the store has
    /// stopped, it unlinks everything without pausing.
    pub(super) fn unlink_obsolete(&self, checkpointer: &mut Checkpointer) -> bool {
        let slice_end = self.config.clock.monotonic_ms().saturating_add(UNLINK_SLICE_MS);
        let has_freed = checkpointer.unlink_obsolete(|| {
            if self.check_running().is_err() {
                Some(Pace::AtOnce)
            } else if self.blocked_writers.load(Relaxed) > 0 || self.is_log_filling() {
                (self.config.clock.monotonic_ms() <= slice_end).then_some(Pace::AtOnce)
            } else {
                Some(Pace::Gently)
            }
        });
        if has_freed {
            self.measure_free_space();
        }
        has_freed
    }

    pub(super) fn run_checkpoint(
        &self,
        checkpointer: &mut Checkpointer,
        is_closing: bool,
    ) -> Result<()> {
        self.check_writable()?;
        let guard = FailOnPanic(self.log());
        let was_failing = checkpointer.is_failing();
        let mut outcome = self.try_checkpoint(checkpointer, is_closing);
        if outcome.as_ref().is_err_and(Error::is_out_of_space)
            && (checkpointer.free_space() || !was_failing)
        {
            outcome = self.try_checkpoint(checkpointer, is_closing);
        }
        match &outcome {
            Err(error) if checkpointer.is_failing() && !was_failing => {
                tracing::error!("a checkpoint failed, and will be tried again: {error}");
            }
            Ok(()) if was_failing => tracing::info!("checkpoints work again"),
            _ => {}
        }
        guard.disarm();
        outcome
    }

    fn try_checkpoint(&self, checkpointer: &mut Checkpointer, is_closing: bool) -> Result<()> {
        let started = Instant::now();
        let mut turns = CheckpointTurns::new(self, is_closing);
        let outcome = match checkpointer.run(&mut turns, is_closing) {
            // A leader without threads cannot wait for its set, which is no fault of its disk.
            Err(unmade @ (Error::Closed | Error::Failed(_) | Error::WouldBlock)) => {
                return Err(unmade);
            }
            Err(error) => Err(error),
            Ok(mut placements) => loop {
                match turns.take_even_if_stopped(|turn| placements.publish(turn.state, turn.budget))
                {
                    Ok(false) => {}
                    Ok(true) => break Ok(()),
                    Err(problem) => return Err(self.log().fail(Error::Internal(problem.0))),
                }
            },
        };

        // Admission subtracts the log after `replay_from` from the free space, as an estimate
        // of what the next checkpoint will write. If `replay_from` moved before the free space
        // was measured, the bytes just written would for a moment be counted in neither figure,
        // and too many writes could be admitted.
        self.measure_free_space();
        self.services.admission.replay_from.store(checkpointer.last().replay_from, Relaxed);
        if outcome.is_ok() {
            self.shared.lock().state.changes.cut_entry_bytes = 0;
        }
        self.unlink_obsolete(checkpointer);
        let mut shared = self.shared.lock();
        let spare_bytes = self.services.admission.spare_bytes(&shared.state, self.log());
        let record = &mut shared.checkpoints;
        (record.last_attempt, record.is_failing) = (Instant::now(), outcome.is_err());
        record.is_compacting = checkpointer.is_compacting();
        if outcome.is_ok() {
            record.timing.record(started.elapsed());
            record.last_completed = Some(from_millis(self.config.clock.now_ms()));
            record.journal_bytes = checkpointer.last().journals().map(|(_, len)| len).sum();
            drop(shared);
            self.log().ring.reserves.restore(spare_bytes);
        }
        outcome
    }
}
