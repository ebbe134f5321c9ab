//! The commit log of a member of a replica set.
//!
//! A member's commits are made durable by the set's own log, so this one writes nothing. It
//! still queues commits, counts positions to limit how far a checkpoint may fall behind, and
//! keeps the watermark. "Written" then means handed to the set, and "synced" means committed
//! by it.
//!
//! A leader may have been deposed without knowing it, so even a result that shows only old
//! commits must wait for proof that the member still led after the operation ran. Operations
//! are therefore grouped into *rounds*. The set closes the open round, along with the commits
//! that have queued, and confirms it once a majority has answered a message that was sent
//! after that. A result waits for the round that was open when its operation ended.

use std::fmt::Debug;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use super::commit_log::CommitLog;
use super::write_queue::{BatchBoundary, FIRST_ROUND, WriteQueue};
use crate::error::{Error, Result};
use crate::format::{LogFrame, Put};
use crate::sync::{AtomicU64, MutexGuard};

/// What the set's log spends on a round besides its commits, at most.
const ROUND_OVERHEAD_BYTES: u64 = 128;
pub(super) const LARGE_COMMIT_BYTES: usize = 1 << 20;

/// Hands a member's commits to its replica set.
pub(crate) trait Proposer: Debug + Send + Sync {
    /// Says that someone waits for the open round. The caller holds none of the store's locks.
    fn hurry(&self);
}

pub(super) struct Replica {
    proposer: Arc<dyn Proposer>,
    /// Without threads, nothing could confirm a round while a caller waited for it.
    may_block: bool,
    /// 0 until the member leads.
    open_round: AtomicU64,
    /// A copy of the newest confirmed round, to read without the lock.
    confirmed_round: AtomicU64,
}

impl Replica {
    pub fn new(proposer: Arc<dyn Proposer>, may_block: bool) -> Self {
        let (open_round, confirmed_round) = (AtomicU64::new(0), AtomicU64::new(0));
        Self { proposer, may_block, open_round, confirmed_round }
    }

    pub fn has_confirmed(&self, round: u64) -> bool {
        self.confirmed_round.load(Acquire) >= round
    }

    /// Asks the set to close the open round, if `ticket` needs that and no one has asked yet.
    pub fn ask_for(&self, ticket: u64, mut queue: MutexGuard<'_, WriteQueue>) {
        let is_open = match ticket {
            FIRST_ROUND.. => ticket >= self.open_round.load(SeqCst),
            sequence => sequence > queue.written.sequence,
        };
        if is_open && !mem::replace(&mut queue.is_round_awaited, true) {
            drop(queue);
            self.proposer.hurry();
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct OpenRound {
    /// The size of its commits so far.
    pub bytes: u64,
    pub is_awaited: bool,
}

/// A round that has been closed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Round {
    number: u64,
    pub end: BatchBoundary,
}

impl CommitLog {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.replica.is_some()
    }

    /// What to wait for before showing the result of an operation that has just ended, and has
    /// seen the commits up to `sequence`. The ticket for a ticket is that same one.
    #[inline]
    pub fn ticket(&self, sequence: u64) -> u64 {
        match &self.replica {
            // A round is closed under the lock that queues commits. So one that is still open
            // here will hold the operation's commit, unless an earlier round does.
            Some(replica) if sequence < FIRST_ROUND => {
                sequence.max(replica.open_round.load(SeqCst))
            }
            _ => sequence,
        }
    }

    /// From now on, every result waits for a round.
    pub fn start_rounds(&self) {
        if let Some(replica) = &self.replica {
            replica.open_round.store(FIRST_ROUND, SeqCst);
        }
    }

    pub fn open_round(&self) -> OpenRound {
        let queue = self.queue.lock();
        OpenRound { bytes: queue.commits.len() as u64, is_awaited: queue.is_round_awaited }
    }

    /// Queues a commit without holding the lock while it is copied. The member takes that lock on
    /// its way to each heartbeat.
    #[cold]
    pub(super) fn push_large(&self, effects: &[u8]) -> u64 {
        let mut queue = self.queue.lock();
        let (mut commits, sequence) = (mem::take(&mut queue.commits), queue.last_sequence + 1);
        queue.are_commits_lent = true;
        drop(queue);
        commits.put_varints([sequence, effects.len() as u64]);
        // Without room to spare, the next small commit would move this one under the lock.
        commits.reserve(effects.len() + LARGE_COMMIT_BYTES);
        commits.extend_from_slice(effects);
        let mut queue = self.queue.lock();
        (queue.commits, queue.last_sequence, queue.are_commits_lent) = (commits, sequence, false);
        self.update_claimed(&queue);
        sequence
    }

    /// Closes the open round, and returns it with its encoded commits. It stays open while a
    /// large commit is being added.
    pub fn close_round(&self) -> Option<(Round, Vec<u8>)> {
        let mut queue = self.queue.lock();
        if queue.are_commits_lent {
            return None;
        }
        let open = self.replica.as_ref().map(|it| &it.open_round).filter(|it| it.load(SeqCst) > 0);
        let number = open.map_or(0, |it| it.fetch_add(1, SeqCst));
        queue.is_round_awaited = false;
        let commits = mem::take(&mut queue.commits);
        if !commits.is_empty() {
            let bytes = commits.len() as u64;
            queue.written.sequence = queue.last_sequence;
            queue.written.position +=
                bytes.next_multiple_of(LogFrame::ALIGNMENT) + ROUND_OVERHEAD_BYTES;
            queue.batches += 1;
            queue.logged_bytes += bytes;
            self.update_claimed(&queue);
        }
        Some((Round { number, end: queue.written }, commits))
    }

    /// Lets the results of `round`, and of every earlier one, be shown. This runs wakers.
    pub fn confirm(&self, round: Round) {
        let mut queue = self.queue.lock();
        // After a failure, waiters have been told that the outcome is unknown.
        let Some(replica) = self.replica.as_ref().filter(|_| queue.failure.is_none()) else {
            return;
        };
        // Two threads may each confirm a round, and get here in either order.
        if round.end.position > queue.synced.position {
            queue.synced = round.end;
        }
        if round.number > queue.rounds.get() {
            queue.rounds.report_local(round.number);
            replica.confirmed_round.store(round.number, Release);
        }
        drop(self.announce(queue));
    }

    pub(super) fn wait_for_set(&self, replica: &Replica, ticket: u64) -> Result<()> {
        replica.ask_for(ticket, self.queue.lock());
        let mut queue = self.queue.lock();
        while queue.watermark_for(ticket).get() < ticket {
            match &queue.failure {
                Some(failure) => return Err(failure.clone()),
                None if replica.may_block => queue = self.follow(queue),
                None => return Err(Error::WouldBlock),
            }
        }
        Ok(())
    }
}
