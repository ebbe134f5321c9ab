//! The commit log's state, and its life from opening to closing or failure.
//!
//! Commits queue up in a buffer. One thread at a time is the leader: it takes all that
//! has queued, writes once and syncs once (`group_commit.rs`). It then reports to the
//! watermark, which is what callers wait for (`waiting.rs`). A member of a replica set
//! hands its commits to the set instead (`replica.rs`).

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::replay::LogEnd;
use super::replica::{LARGE_COMMIT_BYTES, Proposer, Replica};
use super::ring::Ring;
use super::write_queue::{BatchBoundary, FailureNotice, WriteQueue};
use crate::error::{Error, Result};
use crate::format::{LOG_FRAME_BYTES, Manifest, Put};
use crate::storage::ManifestFile;
use crate::sync::{AtomicU64, Condvar, Mutex};
use crate::types::{Fsync, Stats};

pub(crate) struct CommitLog {
    pub ring: Ring,
    pub manifest: Mutex<ManifestFile>,
    /// Rises each time the store is opened, and is written in every frame.
    pub epoch: u64,
    /// Whether the disk has a frame of this epoch.
    has_epoch: AtomicBool,
    is_upgraded: AtomicBool,
    /// The size of a new log file.
    pub(super) file_bytes: u64,
    pub(super) queue: Mutex<WriteQueue>,
    /// Tells blocked threads that a leader has finished or the watermark has moved.
    pub(super) progress: Condvar,
    /// Tells the writer thread that a task waits for a commit to be written.
    pub(super) work: Condvar,
    /// A copy of the watermark, to read without the lock.
    pub(super) watermark_copy: AtomicU64,
    /// The log reaches no further than this once all that has queued is written.
    claimed: AtomicU64,
    pub(super) replica: Option<Replica>,
}

impl CommitLog {
    /// Continues the log from where replay ended, under a new epoch.
    pub fn resume(
        ring: Ring,
        manifest: ManifestFile,
        end: &LogEnd,
        file_bytes: u64,
        policy: Fsync,
    ) -> Result<Self> {
        ring.secure(end.synced..end.position)?;
        let start = BatchBoundary { sequence: end.sequence, position: end.position };
        let log = Self::new(ring, manifest, start, end.epoch.saturating_add(1), file_bytes, policy);
        log.start_epoch()?;
        if !log.has_epoch() {
            tracing::error!(
                "the disk has no space for the commit log: serving only reads until it has some"
            );
        }
        Ok(log)
    }

    /// The log of a member of a replica set, which starts at the checkpoint. `ring` has no files.
    pub fn of_replica(
        ring: Ring,
        manifest: ManifestFile,
        proposer: Arc<dyn Proposer>,
        may_block: bool,
    ) -> Self {
        let Manifest { sequence, replay_from, epoch, .. } = *manifest.current();
        let start = BatchBoundary { sequence, position: replay_from };
        Self {
            has_epoch: AtomicBool::new(true),
            is_upgraded: AtomicBool::new(true),
            replica: Some(Replica::new(proposer, may_block)),
            ..Self::new(ring, manifest, start, epoch, 0, Fsync::Always)
        }
    }

    /// The log of a read-only store, whose last commit is `sequence`. It has no files, and is
    /// given no commit. It shows `bytes` of room, so that transactions that only read can begin.
    pub fn of_reader(manifest: ManifestFile, sequence: u64, bytes: u64) -> Self {
        let Manifest { replay_from, epoch, .. } = *manifest.current();
        let without_files = Manifest { log_start: replay_from, ..Manifest::default() };
        let ring = Ring::fileless(manifest.directory().clone(), &without_files, 0, bytes);
        let start = BatchBoundary { sequence, position: replay_from };
        let log = Self::new(ring, manifest, start, epoch, 0, Fsync::Always);
        log.has_epoch.store(true, Ordering::Release);
        log
    }

    fn new(
        ring: Ring,
        manifest: ManifestFile,
        start: BatchBoundary,
        epoch: u64,
        file_bytes: u64,
        policy: Fsync,
    ) -> Self {
        Self {
            ring,
            manifest: Mutex::new(manifest),
            epoch,
            has_epoch: AtomicBool::new(false),
            is_upgraded: AtomicBool::new(false),
            file_bytes,
            queue: Mutex::new(WriteQueue::new(start, policy)),
            progress: Condvar::default(),
            work: Condvar::default(),
            watermark_copy: AtomicU64::new(start.sequence),
            claimed: AtomicU64::new(start.position),
            replica: None,
        }
    }

    #[inline]
    fn has_epoch(&self) -> bool {
        self.has_epoch.load(Ordering::Acquire)
    }

    /// Whether the store is in this release's format. Only a full disk delays that.
    pub fn is_upgraded(&self) -> bool {
        self.is_upgraded.load(Ordering::Acquire)
    }

    /// Writes and syncs the first frame of this epoch, which is empty, unless that is
    /// done or the disk has no space for it. No commit is admitted before then. Replay
    /// refuses frames of older epochs after this one, so the remains of a torn tail can
    /// never be mistaken for commits.
    ///
    /// A store in an earlier format is upgraded first, since commits may need this one.
    pub fn start_epoch(&self) -> Result<()> {
        if self.has_epoch() {
            return Ok(());
        }
        let upgraded = self.manifest.lock().upgrade(&self.ring.reserves);
        match upgraded {
            Ok(true) => self.is_upgraded.store(true, Ordering::Release),
            Err(error @ Error::Failed(_)) => return Err(self.fail(error)),
            no_space_or_error => return no_space_or_error.map(drop),
        }
        let mut queue = self.queue.lock();
        // No commit has been admitted yet, so any leader is writing this same frame.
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

    /// Queues a commit and returns its sequence number. The caller holds the state lock, so
    /// commits are queued in the order they were applied.
    pub fn push(&self, effects: &[u8]) -> u64 {
        if self.is_replica() && effects.len() > LARGE_COMMIT_BYTES {
            return self.push_large(effects);
        }
        let mut queue = self.queue.lock();
        queue.last_sequence += 1;
        let sequence = queue.last_sequence;
        queue.commits.put_varints([sequence, effects.len() as u64]);
        queue.commits.extend_from_slice(effects);
        self.update_claimed(&queue);
        sequence
    }

    /// The most log space that a batch of `bytes` can take, including the sync marker
    /// that may follow it.
    #[inline]
    pub fn room_needed(bytes: u64) -> u64 {
        // Log files are at least 1 KiB, and a batch loses under two frame headers in each.
        bytes + bytes / 12 + 6 * LOG_FRAME_BYTES
    }

    pub(super) fn update_claimed(&self, queue: &WriteQueue) {
        let in_flight = queue.leader.map_or(0, |(_, bytes)| Self::room_needed(bytes as u64));
        let claimed =
            queue.written.position + in_flight + Self::room_needed(queue.commits.len() as u64);
        self.claimed.store(claimed, Ordering::Relaxed);
    }

    /// An upper bound on the log's end once every queued commit is written.
    pub fn claimed(&self) -> u64 {
        self.claimed.load(Ordering::Relaxed)
    }

    /// The bytes of the ring that are neither written nor claimed by queued commits.
    pub fn room(&self) -> u64 {
        self.ring.end().saturating_sub(self.claimed())
    }

    /// How many more bytes, after the queued commits, the disk has space to write.
    /// This is unlimited unless overwriting needs space; see `overwriting.rs`.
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

    /// Writes every commit so far, and syncs them if the policy is `always`.
    /// It does not wait for the watermark.
    pub fn flush(&self) -> Result<()> {
        let last = self.queue.lock().last_sequence;
        self.lead_or_follow_until(last, |queue| queue.locally_durable() >= last).map(drop)
    }

    /// Syncs every commit so far, whatever the policy. Others can write meanwhile. On a member
    /// of a replica set, it waits until the set has committed them.
    pub fn sync(&self) -> Result<BatchBoundary> {
        let last = self.queue.lock().last_sequence;
        if self.is_replica() {
            return self.wait(last).map(|()| self.queue.lock().synced);
        }
        let mut queue = self.lead_or_follow_until(last, |queue| queue.written.sequence >= last)?;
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

    /// Writes an empty frame that records the synced position, unless a frame already
    /// does. Recovery can then tell corruption of the last commits from a torn write.
    pub fn write_sync_marker(&self) -> Result<()> {
        self.start_epoch()?;
        let queue = self.queue.lock();
        let is_needed =
            queue.recorded_synced < queue.commits_end && queue.commits_end <= queue.synced.position;
        if is_needed
            && queue.leader.is_none()
            && queue.commits.is_empty()
            && queue.failure.is_none()
        {
            return self.lead(queue, false, true).failure.clone().map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Stops the log for good, and returns the error that everyone gets from now
    /// on. The caller must not hold the state lock, because the failure notices take it.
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

    /// Ends every wait for a commit that is not done with [`Error::Closed`], now and later.
    pub fn close(&self) {
        let mut queue = self.queue.lock();
        queue.failure.get_or_insert(Error::Closed);
        let _notices = mem::take(&mut queue.failure_notices);
        drop(self.announce(queue));
    }

    pub fn check_failure(&self) -> Result<()> {
        self.queue.lock().failure.clone().map_or(Ok(()), Err)
    }

    /// Calls `notice` when the log fails, or at once if it has. Closing is not a failure.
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
