//! Waiting for the [`Watermark`](crate::watermark::Watermark), as a thread or as a task.

use std::mem;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};

use super::commit_log::CommitLog;
use super::write_queue::FIRST_ROUND;
use super::write_queue::WriteQueue;
use crate::error::Result;
use crate::sync::MutexGuard;
use crate::watermark::Watermark;

impl CommitLog {
    /// Whether the watermark has reached commit `sequence`. This takes no lock.
    pub fn is_done(&self, sequence: u64) -> bool {
        match &self.replica {
            Some(replica) if sequence >= FIRST_ROUND => replica.has_confirmed(sequence),
            _ => self.watermark_copy.load(Ordering::Acquire) >= sequence,
        }
    }

    /// Blocks until the watermark reaches commit `sequence`. If the commit is not yet
    /// written, this thread may write it.
    pub fn wait(&self, sequence: u64) -> Result<()> {
        if self.is_done(sequence) {
            return Ok(());
        }
        if let Some(replica) = &self.replica {
            return self.wait_for_set(replica, sequence);
        }
        self.lead_or_follow_until(sequence, |queue| queue.watermark.get() >= sequence).map(drop)
    }

    /// As [`wait`](Self::wait), but leaves any writing to the writer thread or the set.
    pub fn poll(&self, sequence: u64, waker: &Waker) -> Poll<Result<()>> {
        if self.is_done(sequence) {
            return Poll::Ready(Ok(()));
        }
        let mut queue = self.queue.lock();
        if queue.watermark_for(sequence).get() >= sequence {
            return Poll::Ready(Ok(()));
        }
        if let Some(failure) = &queue.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        queue.watermark_for(sequence).register(sequence, waker);
        if let Some(replica) = &self.replica {
            replica.ask_for(sequence, queue);
            return Poll::Pending;
        }
        let wake_writer = queue.has_work_for_writer() && mem::take(&mut queue.writer_sleeps);
        drop(queue);
        if wake_writer {
            self.work.notify_all();
        }
        Poll::Pending
    }

    /// Keeps the watermark from passing commit `limit`, in place of any earlier limit.
    #[cfg(feature = "unstable")]
    pub fn limit_watermark(&self, limit: u64) {
        let mut queue = self.queue.lock();
        // Waiters have been told of the failure, so their commits must not become done now.
        if queue.failure.is_none() {
            queue.watermark.set_limit(limit);
            drop(self.announce(queue));
        }
    }

    /// Reports the log's progress to the watermark, and wakes everyone who can now go on.
    pub(super) fn announce<'a>(
        &'a self,
        mut queue: MutexGuard<'a, WriteQueue>,
    ) -> MutexGuard<'a, WriteQueue> {
        let (durable, has_stopped) = (queue.locally_durable(), queue.failure.is_some());
        queue.watermark.report_local(durable);
        self.watermark_copy.store(queue.watermark.get(), Ordering::Release);
        let take = if has_stopped { Watermark::take_all } else { Watermark::take_ready };
        let mut tasks = take(&mut queue.watermark);
        tasks.append(&mut take(&mut queue.rounds));
        if queue.blocked_threads > 0 {
            self.progress.notify_all();
        }
        if queue.has_work_for_writer() && mem::take(&mut queue.writer_sleeps) {
            self.work.notify_all();
        }
        if tasks.is_empty() {
            return queue;
        }
        // A waker may call the store, so it must run without the lock.
        drop(queue);
        tasks.into_iter().for_each(Waker::wake);
        self.queue.lock()
    }
}
