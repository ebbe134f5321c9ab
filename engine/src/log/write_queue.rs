//! What the commit log's lock guards: the commits that wait, and who waits for them.

use std::task::Waker;
use std::time::Instant;

use crate::error::Error;
use crate::types::{Fsync, Stats, Timing};

/// A batch boundary: the last commit before it, and its position.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BatchBoundary {
    pub sequence: u64,
    pub position: u64,
}

pub(crate) type FailureNotice = Box<dyn FnOnce(&Error) + Send>;

pub(super) struct WriteQueue {
    pub commits: Vec<u8>,
    pub last_sequence: u64,
    pub written: BatchBoundary,
    pub synced: BatchBoundary,
    /// No commit beyond this position is vouched for by a later frame.
    pub marked_synced: u64,
    /// Where the last batch that held commits ends.
    pub commits_end: u64,
    pub policy: Fsync,
    /// When the leader began, and the size of its batch.
    pub leader: Option<(Instant, usize)>,
    /// The leader's buffers, kept between batches.
    pub buffers: (Vec<u8>, Vec<u8>),
    pub blocked_threads: usize,
    pub tasks: Vec<(u64, Waker)>,
    pub writer_sleeps: bool,
    pub writer_stops: bool,
    pub failure: Option<Error>,
    pub failure_notices: Vec<FailureNotice>,
    pub batches: u64,
    pub logged_bytes: u64,
    pub syncs: Timing,
    pub syncing_since: Option<Instant>,
}

impl WriteQueue {
    /// For a log that is written and synced up to `mark`.
    pub fn new(mark: BatchBoundary, policy: Fsync) -> Self {
        Self {
            commits: Vec::new(),
            last_sequence: mark.sequence,
            written: mark,
            synced: mark,
            marked_synced: mark.position,
            commits_end: mark.position,
            policy,
            leader: None,
            buffers: Default::default(),
            blocked_threads: 0,
            tasks: Vec::new(),
            writer_sleeps: false,
            writer_stops: false,
            failure: None,
            failure_notices: Vec::new(),
            batches: 0,
            logged_bytes: 0,
            syncs: Timing::default(),
            syncing_since: None,
        }
    }

    pub fn done(&self) -> u64 {
        if self.policy == Fsync::Always { self.synced.sequence } else { self.written.sequence }
    }

    pub fn has_work_for_writer(&self) -> bool {
        !self.tasks.is_empty() && self.leader.is_none() && self.done() < self.last_sequence
    }

    /// The leader's batch and what has queued behind it.
    pub fn backlog_bytes(&self) -> usize {
        self.commits.len() + self.leader.map_or(0, |(_, bytes)| bytes)
    }

    pub fn report(&self, stats: &mut Stats) {
        (stats.batches, stats.logged_bytes, stats.syncs) =
            (self.batches, self.logged_bytes, self.syncs);
        let since = self.leader.map(|(since, _)| since).into_iter().chain(self.syncing_since).min();
        stats.sync_running_for = since.map(|since| since.elapsed());
    }
}
