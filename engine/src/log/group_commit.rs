//! Group commit: one thread at a time, the leader, writes every queued commit as one batch.
//!
//! A thread that blocks on a commit becomes the leader if there is none. The writer
//! thread leads on behalf of async tasks, which must not block.

use std::mem;
use std::time::{Duration, Instant};

use super::commit_log::CommitLog;
use super::write_queue::{BatchBoundary, WriteQueue};
use crate::error::Result;
use crate::format::LogFrame;
use crate::sync::MutexGuard;
use crate::types::Fsync;

/// After a batch its buffer shrinks to this, so that one huge commit does not hold memory for good.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

impl CommitLog {
    /// Returns once `is_reached` holds. Meanwhile this thread leads whenever commit
    /// `sequence` still has to be written or synced and there is no other leader.
    pub(super) fn lead_or_follow_until(
        &self,
        sequence: u64,
        is_reached: impl Fn(&WriteQueue) -> bool,
    ) -> Result<MutexGuard<'_, WriteQueue>> {
        let mut queue = self.queue.lock();
        while !is_reached(&queue) {
            if let Some(failure) = &queue.failure {
                return Err(failure.clone());
            }
            // With nothing to write, the thread sleeps until the watermark's limit is
            // raised or the log stops.
            let needed = sequence.min(queue.last_sequence);
            if queue.leader.is_none() && queue.locally_durable() < needed {
                let sync = queue.policy == Fsync::Always;
                queue = self.lead(queue, sync, false);
            } else {
                queue = self.follow(queue);
            }
        }
        Ok(queue)
    }

    /// Sleeps until a leader has finished, the watermark has moved or the log has stopped.
    pub(super) fn follow<'a>(
        &'a self,
        mut queue: MutexGuard<'a, WriteQueue>,
    ) -> MutexGuard<'a, WriteQueue> {
        queue.blocked_threads += 1;
        queue = self.progress.wait(queue);
        queue.blocked_threads -= 1;
        queue
    }

    /// The writer thread's loop. `throttle` is given each batch's size, and returns how long
    /// to pause before writing it.
    pub fn run_writer(&self, throttle: impl Fn(usize) -> Duration) {
        let mut queue = self.queue.lock();
        while !queue.writer_stops {
            if queue.has_work_for_writer() {
                let pause = throttle(queue.commits.len());
                if !pause.is_zero() {
                    drop(queue);
                    std::thread::sleep(pause);
                    queue = self.queue.lock();
                }
            }
            if queue.has_work_for_writer() {
                let sync = queue.policy == Fsync::Always;
                queue = self.lead(queue, sync, false);
            } else if !queue.writer_stops {
                queue.writer_sleeps = true;
                queue = self.work.wait(queue);
            }
        }
    }

    pub fn stop_writer(&self) {
        self.queue.lock().writer_stops = true;
        self.work.notify_all();
    }

    /// Writes all that has queued as one batch. No other thread may be leading.
    /// With `even_empty`, a frame is written even if there are no commits.
    pub(super) fn lead<'a>(
        &'a self,
        mut queue: MutexGuard<'a, WriteQueue>,
        sync: bool,
        even_empty: bool,
    ) -> MutexGuard<'a, WriteQueue> {
        let (mut batch, mut frame) = mem::take(&mut queue.buffers);
        mem::swap(&mut batch, &mut queue.commits);
        queue.leader = Some((Instant::now(), batch.len()));
        let (sequence, start, synced) =
            (queue.last_sequence, queue.written.position, queue.synced.position);
        self.update_claimed(&queue);
        drop(queue);

        let writes = even_empty || !batch.is_empty();
        let written =
            if writes { self.write_batch(&batch, start, synced, &mut frame) } else { Ok(start) };
        let written = match written {
            // No commit depends on an empty frame, so it can wait until there is space.
            Err(error) if batch.is_empty() && error.is_out_of_space() => Ok(start),
            written => written,
        };
        let sync_started = Instant::now();
        let outcome = written
            .and_then(|end| if sync { self.ring.sync(synced..end).map(|()| end) } else { Ok(end) });
        // The failure is recorded before the lead is given up, so that no other thread
        // retries a failed sync, which could falsely succeed.
        let outcome = outcome.map_err(|cause| self.fail(cause));

        let mut queue = self.queue.lock();
        queue.leader = None;
        if let Ok(position) = outcome {
            queue.written = BatchBoundary { sequence, position };
            if sync {
                queue.synced = queue.written;
                queue.syncs.record(sync_started.elapsed());
            }
            if position > start {
                queue.recorded_synced = synced;
            }
            if !batch.is_empty() {
                queue.commits_end = position;
                queue.batches += 1;
                queue.logged_bytes += batch.len() as u64;
            }
        }
        batch.clear();
        batch.shrink_to(KEPT_BUFFER_BYTES);
        queue.buffers = (batch, frame);
        self.update_claimed(&queue);
        self.announce(queue)
    }

    /// Writes a batch as one or more frames, and returns the position after it.
    fn write_batch(
        &self,
        batch: &[u8],
        position: u64,
        synced: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<u64> {
        let whole = LogFrame::of_batch(batch, position, synced, self.epoch);
        // Admission normally keeps the ring from filling up, but a commit can be larger than
        // its estimate.
        self.ring.write_batch(whole, buffer, || self.ring.grow(&self.manifest, self.file_bytes))
    }
}
