//! Group commit: the hand-off between those who commit and whoever writes.
//!
//! Commits queue up in a buffer. One thread at a time leads: it takes all that
//! has queued, writes once and syncs once. A thread that blocks on a commit
//! leads if no one else does; the writer thread leads for tasks that await one.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::replay::LogEnd;
use super::ring::Ring;
use super::write_queue::{BatchBoundary, FailureNotice, WriteQueue};
use crate::error::{Error, Result};
use crate::format::{LOG_FRAME_BYTES, LogFrame, Put};
use crate::storage::ManifestFile;
use crate::sync::{AtomicU64, Condvar, Mutex, MutexGuard};
use crate::types::{Fsync, Stats};

/// A buffer that one huge commit has stretched past this is given back.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

pub(crate) struct CommitLog {
    pub ring: Ring,
    pub manifest: Mutex<ManifestFile>,
    pub epoch: u64,
    /// Whether the disk has a frame of this epoch.
    has_epoch: AtomicBool,
    file_bytes: u64,
    queue: Mutex<WriteQueue>,
    /// Tells blocked threads that a leader has finished.
    progress: Condvar,
    /// Tells the writer thread that a task waits.
    work: Condvar,
    /// A copy of the last commit that is done, to read without the lock.
    done: AtomicU64,
    /// The log reaches no further than this once all that has queued is written.
    claimed: AtomicU64,
}

impl CommitLog {
    /// Goes on from where replay ended, under a new epoch.
    pub fn resume(
        ring: Ring,
        manifest: ManifestFile,
        end: &LogEnd,
        file_bytes: u64,
        policy: Fsync,
    ) -> Result<Self> {
        // What was replayed is about to be shown, so it must be on the disk first.
        ring.rewrite(end.synced..end.position)?;
        ring.sync(end.synced..end.position)?;
        let mark = BatchBoundary { sequence: end.sequence, position: end.position };
        let log = Self {
            ring,
            manifest: Mutex::new(manifest),
            epoch: end.epoch.saturating_add(1),
            has_epoch: AtomicBool::new(false),
            file_bytes,
            queue: Mutex::new(WriteQueue::new(mark, policy)),
            progress: Condvar::default(),
            work: Condvar::default(),
            done: AtomicU64::new(mark.sequence),
            claimed: AtomicU64::new(mark.position),
        };
        log.start_epoch()?;
        if !log.has_epoch() {
            tracing::error!(
                "the disk has no space for the commit log: serving only reads until it has some"
            );
        }
        Ok(log)
    }

    #[inline]
    fn has_epoch(&self) -> bool {
        self.has_epoch.load(Ordering::Acquire)
    }

    /// Writes and syncs the first frame of this epoch, which is empty, unless that is
    /// done or the disk has no space for it. No commit is admitted before then: the
    /// frame buries the torn tail for good, since replay refuses older epochs after it.
    pub fn start_epoch(&self) -> Result<()> {
        if self.has_epoch() {
            return Ok(());
        }
        let mut queue = self.queue.lock();
        // A thread that leads now is making the same attempt.
        while queue.leader.is_some() {
            queue = self.follow(queue);
        }
        if !self.has_epoch() && queue.failure.is_none() {
            let before = queue.synced.position;
            queue = self.lead(queue, true, true);
            self.has_epoch.fetch_or(queue.synced.position > before, Ordering::Release);
        }
        queue.failure.clone().map_or(Ok(()), Err)
    }

    /// Queues a commit, and returns its sequence number. The caller holds the
    /// state lock, so commits are queued in the order they were applied.
    pub fn push(&self, effects: &[u8]) -> u64 {
        let mut queue = self.queue.lock();
        queue.last_sequence += 1;
        let sequence = queue.last_sequence;
        queue.commits.put_varints([sequence, effects.len() as u64]);
        queue.commits.extend_from_slice(effects);
        self.update_claim(&queue);
        sequence
    }

    /// The most that a batch of `bytes` takes, with the empty frame that may follow it.
    #[inline]
    pub fn room_needed(bytes: u64) -> u64 {
        // Log files are at least 1 KiB, and a batch loses under two frame headers in each.
        bytes + bytes / 12 + 6 * LOG_FRAME_BYTES
    }

    fn update_claim(&self, queue: &WriteQueue) {
        let in_flight = queue.leader.map_or(0, |(_, bytes)| Self::room_needed(bytes as u64));
        let claimed =
            queue.written.position + in_flight + Self::room_needed(queue.commits.len() as u64);
        self.claimed.store(claimed, Ordering::Relaxed);
    }

    /// A position that what has queued will not pass.
    pub fn claimed(&self) -> u64 {
        self.claimed.load(Ordering::Relaxed)
    }

    /// The bytes of the ring that are neither written nor spoken for.
    pub fn room(&self) -> u64 {
        self.ring.end().saturating_sub(self.claimed())
    }

    /// The bytes beyond what has queued that the disk has space to overwrite.
    #[inline]
    pub fn overwritable_bytes(&self) -> u64 {
        if self.has_epoch() {
            self.ring.overwrite_limit().saturating_sub(self.claimed())
        } else {
            0
        }
    }

    /// Takes a new measurement of the disk's free space into account.
    pub fn set_free_bytes(&self, bytes: u64) {
        self.ring.set_free_bytes(bytes, || self.written().position);
    }

    pub fn backlog_bytes(&self) -> usize {
        self.queue.lock().backlog_bytes()
    }

    pub fn written(&self) -> BatchBoundary {
        self.queue.lock().written
    }

    pub fn set_policy(&self, policy: Fsync) {
        let mut queue = self.queue.lock();
        queue.policy = policy;
        drop(self.announce(queue));
    }

    pub fn is_done(&self, sequence: u64) -> bool {
        self.done.load(Ordering::Acquire) >= sequence
    }

    /// Blocks until the commit is as durable as the policy promises.
    pub fn wait(&self, sequence: u64) -> Result<()> {
        if self.is_done(sequence) {
            Ok(())
        } else {
            self.drive(|queue| queue.done() >= sequence).map(drop)
        }
    }

    /// Leads, or follows a leader, until `is_reached`.
    fn drive(
        &self,
        is_reached: impl Fn(&WriteQueue) -> bool,
    ) -> Result<MutexGuard<'_, WriteQueue>> {
        let mut queue = self.queue.lock();
        while !is_reached(&queue) {
            if let Some(failure) = &queue.failure {
                return Err(failure.clone());
            }
            // With nothing left to do, only the store's closing can end the wait.
            if queue.leader.is_none() && queue.done() < queue.last_sequence {
                let sync = queue.policy == Fsync::Always;
                queue = self.lead(queue, sync, false);
            } else {
                queue = self.follow(queue);
            }
        }
        Ok(queue)
    }

    /// Sleeps until a leader has finished.
    fn follow<'a>(&'a self, mut queue: MutexGuard<'a, WriteQueue>) -> MutexGuard<'a, WriteQueue> {
        queue.blocked_threads += 1;
        queue = self.progress.wait(queue);
        queue.blocked_threads -= 1;
        queue
    }

    /// As [`wait`](Self::wait), with the writer thread doing the work.
    pub fn poll(&self, sequence: u64, waker: &Waker) -> Poll<Result<()>> {
        if self.is_done(sequence) {
            return Poll::Ready(Ok(()));
        }
        let mut queue = self.queue.lock();
        if queue.done() >= sequence {
            return Poll::Ready(Ok(()));
        }
        if let Some(failure) = &queue.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        if !queue.tasks.last().is_some_and(|(at, known)| *at == sequence && known.will_wake(waker))
        {
            queue.tasks.push((sequence, waker.clone()));
        }
        let wake_writer = queue.has_work_for_writer() && mem::take(&mut queue.writer_sleeps);
        drop(queue);
        if wake_writer {
            self.work.notify_all();
        }
        Poll::Pending
    }

    /// The writer thread. Before each batch it pauses for what `brake` says of its size.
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

    /// Writes every commit so far, and syncs them if the policy is `always`.
    pub fn flush(&self) -> Result<()> {
        let last = self.queue.lock().last_sequence;
        self.wait(last)
    }

    /// Syncs every commit so far, whatever the policy. Others can write meanwhile.
    pub fn sync(&self) -> Result<BatchBoundary> {
        let last = self.queue.lock().last_sequence;
        let mut queue = self.drive(|queue| queue.written.sequence >= last)?;
        let (from, to) = (queue.synced, queue.written);
        if from.position == to.position {
            return Ok(from);
        }
        let started = Instant::now();
        queue.syncing_since = Some(started);
        drop(queue);
        self.ring.sync(from.position..to.position).map_err(|cause| self.fail(cause))?;
        let mut queue = self.queue.lock();
        queue.syncing_since = None;
        queue.syncs.record(started.elapsed());
        if queue.synced.position < to.position {
            queue.synced = to;
        }
        drop(self.announce(queue));
        Ok(to)
    }

    /// Has a frame vouch for the last synced commits, if none does yet. Damage
    /// to them is then reported, rather than taken for a torn write.
    pub fn write_sync_marker(&self) -> Result<()> {
        self.start_epoch()?;
        let queue = self.queue.lock();
        let is_needed =
            queue.marked_synced < queue.commits_end && queue.commits_end <= queue.synced.position;
        if is_needed
            && queue.leader.is_none()
            && queue.commits.is_empty()
            && queue.failure.is_none()
        {
            return self.lead(queue, false, true).failure.clone().map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Writes all that has queued as one batch. No other thread may be leading.
    fn lead<'a>(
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
        self.update_claim(&queue);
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
        // The failure is recorded before the lead is given up, so that no one tries again.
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
                queue.marked_synced = synced;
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
        self.update_claim(&queue);
        self.announce(queue)
    }

    /// Returns the position after the batch.
    fn write_batch(
        &self,
        batch: &[u8],
        position: u64,
        synced: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<u64> {
        let mut next = LogFrame {
            position,
            synced,
            epoch: self.epoch,
            starts_batch: true,
            ends_batch: true,
            payload: batch,
        };
        loop {
            let Some(frame) = self.ring.write(next, buffer)? else {
                // Admission makes room beforehand; this is for a commit that outgrew its estimate.
                self.ring.grow(&self.manifest, self.file_bytes)?;
                continue;
            };
            next.position = frame.position + frame.stored_len();
            if frame.ends_batch {
                return Ok(next.position);
            }
            next.starts_batch = false;
            next.payload = &next.payload[frame.payload.len()..];
        }
    }

    /// Wakes all who can now go on.
    fn announce<'a>(&'a self, mut queue: MutexGuard<'a, WriteQueue>) -> MutexGuard<'a, WriteQueue> {
        let (done, has_failed) = (queue.done(), queue.failure.is_some());
        self.done.store(done, Ordering::Release);
        let tasks: Vec<_> =
            queue.tasks.extract_if(.., |(sequence, _)| has_failed || *sequence <= done).collect();
        if queue.blocked_threads > 0 {
            self.progress.notify_all();
        }
        if queue.has_work_for_writer() && mem::take(&mut queue.writer_sleeps) {
            self.work.notify_all();
        }
        if tasks.is_empty() {
            return queue;
        }
        drop(queue);
        tasks.into_iter().for_each(|(_, waker)| waker.wake());
        self.queue.lock()
    }

    /// Stops the log for good, and returns the error that everyone gets from now
    /// on. The caller must not hold the state lock, which the notices take.
    pub fn fail(&self, cause: Error) -> Error {
        let mut queue = self.queue.lock();
        if let Some(failure) = &queue.failure {
            return failure.clone();
        }
        let failure =
            if matches!(cause, Error::Failed(_)) { cause } else { Error::Failed(Arc::new(cause)) };
        queue.failure = Some(failure.clone());
        let notices = mem::take(&mut queue.failure_notices);
        drop(self.announce(queue));
        tracing::error!("{failure}");
        notices.into_iter().for_each(|notice| notice(&failure));
        failure
    }

    /// Has every later wait for a commit that is not done end with [`Error::Closed`].
    pub fn close(&self) {
        let mut queue = self.queue.lock();
        queue.failure.get_or_insert(Error::Closed);
        let _notices = mem::take(&mut queue.failure_notices);
        drop(self.announce(queue));
    }

    pub fn check_failure(&self) -> Result<()> {
        self.queue.lock().failure.clone().map_or(Ok(()), Err)
    }

    pub fn on_failure(&self, notice: FailureNotice) {
        let mut queue = self.queue.lock();
        match queue.failure.clone() {
            Some(Error::Closed) => {}
            Some(failure) => {
                drop(queue);
                notice(&failure);
            }
            None => queue.failure_notices.push(notice),
        }
    }

    pub fn report(&self, stats: &mut Stats) {
        self.queue.lock().report(stats);
        stats.log_bytes = self.ring.capacity();
    }
}
