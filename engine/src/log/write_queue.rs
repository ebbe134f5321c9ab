//! What the commit log's lock guards: the queued commits, the log's progress and the watermark.

use std::time::Instant;

use crate::error::Error;
use crate::types::{Fsync, Stats, Timing};
use crate::watermark::Watermark;

/// A member's [rounds](super::replica) are numbered from here, above every commit, so that one
/// number can name either.
pub(super) const FIRST_ROUND: u64 = 1 << 62;

/// A batch boundary: the last commit before it, and its position.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BatchBoundary {
    pub sequence: u64,
    pub position: u64,
}

pub(crate) type FailureNotice = Box<dyn FnOnce(&Error) + Send>;

pub(super) struct WriteQueue {
    /// The encoded commits that no leader has taken yet.
    pub commits: Vec<u8>,
    /// Whether `CommitLog::push_large` has taken them, and will put them back.
    pub are_commits_lent: bool,
    /// The newest commit that has been queued.
    pub last_sequence: u64,
    pub written: BatchBoundary,
    pub synced: BatchBoundary,
    /// The synced position that the newest frame records.
    pub recorded_synced: u64,
    /// Where the last batch that held commits ends.
    pub commits_end: u64,
    pub policy: Fsync,
    /// When the leader began, and the size of its batch.
    pub leader: Option<(Instant, usize)>,
    /// The leader's buffers, kept between batches.
    pub buffers: (Vec<u8>, Vec<u8>),
    pub watermark: Watermark,
    /// In a replica set, the newest round that has been confirmed.
    pub rounds: Watermark,
    /// Whether anyone waits for the round that is open.
    pub is_round_awaited: bool,
    /// The threads asleep in `CommitLog::follow`.
    pub blocked_threads: usize,
    pub writer_sleeps: bool,
    pub writer_stops: bool,
    /// Why the log has stopped, which is [`Error::Closed`] after a normal close.
    pub failure: Option<Error>,
    pub failure_notices: Vec<FailureNotice>,
    pub batches: u64,
    pub logged_bytes: u64,
    pub syncs: Timing,
    /// When a sync that runs outside a batch began.
    pub syncing_since: Option<Instant>,
}

impl WriteQueue {
    /// For a log that is written and synced up to `end`.
    pub fn new(end: BatchBoundary, policy: Fsync) -> Self {
        Self {
            commits: Vec::new(),
            are_commits_lent: false,
            last_sequence: end.sequence,
            written: end,
            synced: end,
            recorded_synced: end.position,
            commits_end: end.position,
            policy,
            leader: None,
            buffers: Default::default(),
            watermark: Watermark::new(end.sequence),
            rounds: Watermark::new(0),
            is_round_awaited: false,
            blocked_threads: 0,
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

    /// The newest commit that is as durable on this machine as the policy promises.
    pub fn locally_durable(&self) -> u64 {
        if self.policy == Fsync::Always { self.synced.sequence } else { self.written.sequence }
    }

    /// The watermark that counts in the unit of `ticket`: commits, or rounds.
    pub fn watermark_for(&mut self, ticket: u64) -> &mut Watermark {
        if ticket < FIRST_ROUND { &mut self.watermark } else { &mut self.rounds }
    }

    pub fn has_work_for_writer(&self) -> bool {
        self.leader.is_none()
            && self.locally_durable() < self.last_sequence
            && self.watermark.awaits_local()
    }

    /// The bytes of the leader's batch and of what has queued behind it.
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
