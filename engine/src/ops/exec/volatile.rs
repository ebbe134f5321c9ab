//! The state of an open store that is never written to disk: the open transaction, watches,
//! waiting readers and subscribers.

use std::collections::BTreeSet;
use std::thread::ThreadId;

use super::clock_watch::ClockWatch;
use super::deferred::Deferred;
use super::subscribers::Subscribers;
use super::waiters::{Waiters, Wake};
use super::watches::Watches;
use crate::error::Error;
use crate::format::CommitEncoder;
use crate::state::DbKey;
use crate::types::time::Millis;
use crate::types::{Event, KeyType, Settings, Stats};

#[derive(Default)]
pub(crate) struct Volatile {
    pub settings: Settings,
    /// The sequence number of the last commit.
    pub sequence: u64,
    /// Why operations are refused, once the store has closed or failed.
    pub stopped: Option<Error>,
    /// Whether every change comes from the leader of a replica set. A read-only store is a
    /// follower that has no leader.
    pub is_follower: bool,
    pub is_read_only: bool,
    /// Whether every change to the numbered databases comes from a Redis server.
    pub is_mirror: bool,
    /// The session that makes those changes.
    pub(super) applier: Option<u64>,
    pub transaction: Option<Transaction>,
    /// Whether a checkpoint is waiting for the open transaction to end. No other may begin
    /// meanwhile, or the checkpoint could starve.
    pub checkpoint_waits: bool,
    /// Whether the store has been told to change nothing of its own accord.
    pub is_upkeep_suspended: bool,
    pub waiters: Waiters,
    pub watches: Watches,
    pub subscribers: Subscribers,
    pub deferred: Deferred,
    /// The commits since a test last took them, if it has asked to.
    #[cfg(feature = "unstable")]
    pub tapped_commits: Option<Vec<Vec<u8>>>,
    /// For tests: the dead letters that were held back for lack of space.
    #[cfg(feature = "unstable")]
    pub tapped_holds: Option<Vec<crate::types::DeadLetterSource>>,
    pub(super) clock_watch: ClockWatch,
    /// The commit being made outside any transaction.
    pub(in crate::ops) open_commit: OpenCommit,
    /// The stream of the last append, which the next is likely to go to.
    pub(in crate::ops) last_appended: Option<u64>,
    pub(super) commits: u64,
    pub(in crate::ops) changes: u64,
    pub(super) expired_streams: u64,
    pub(super) expired_values: u64,
    pub(in crate::ops) dead_letters: u64,
    pub(in crate::ops) dead_letters_held: u64,
}

/// A commit that is being built. Its effects are already applied to the state.
#[derive(Default)]
pub(in crate::ops) struct OpenCommit {
    /// How many writes of a run share it. The statistics count each as a commit.
    pub writes: u64,
    pub effects: CommitEncoder,
    pub events: Vec<Event>,
    /// The type of what the last effect removed, if the next gives its key to something else.
    pub replaced: Option<KeyType>,
    /// Whether the effects are filling a copy of a stream.
    pub is_copying: bool,
    /// Keys whose waiting readers may now be served.
    pub ready: Vec<(DbKey, Wake)>,
}

/// The open transaction. There is at most one.
///
/// It takes the state lock separately for each operation, as any other caller does, and locks
/// each key that it uses until it commits. Deadlock is impossible, because transactions run one
/// at a time and an operation outside one holds no lock while it waits.
pub(crate) struct Transaction {
    pub session: u64,
    /// The thread that is inside `Store::transaction`. If that thread waited for this
    /// transaction to end, it would deadlock.
    pub thread: Option<ThreadId>,
    /// Why admission refused the transaction, if it began regardless. Such a transaction may
    /// not grow the log.
    pub shortage: Option<Error>,
    /// The time at which it began. All its operations use this time, so that no key expires
    /// midway.
    pub(in crate::ops) now: Millis,
    pub(in crate::ops) keys: BTreeSet<DbKey>,
    pub(super) has_all_keys: bool,
    /// The databases that it has cleared or swapped, whose waiting readers are all to be woken.
    pub(super) woken_databases: BTreeSet<u8>,
    /// Whether it may take the values past their limit of memory, because it has begun to write
    /// or has been told that it can.
    pub(super) may_grow: bool,
    /// Whether it began with room for its appends.
    pub(super) has_room: bool,
    /// What it has added to the values beyond the bytes of its effects: copies and zeros.
    pub(super) unlogged_bytes: usize,
    /// How many more bytes of cached blocks its views may hold.
    pub(super) view_room: usize,
    /// The records and the bytes of the streams that it has copied.
    pub(in crate::ops) copied: (u64, u64),
    pub(in crate::ops) open_commit: OpenCommit,
}

impl Volatile {
    pub fn new(settings: Settings, sequence: u64, clock_watch: ClockWatch) -> Self {
        Self { settings, sequence, clock_watch, ..Self::default() }
    }

    /// Whether it is for another server to decide what changes, and what expires.
    #[inline(always)]
    pub fn is_passive(&self) -> bool {
        self.is_follower | self.is_mirror
    }

    /// Ends following. A follower runs no timers, so all of them are looked at anew.
    pub fn start_leading(&mut self) {
        self.is_follower = false;
        self.clock_watch.mark_timers_stale();
    }

    /// Whether some timers are yet to be looked at anew, so that any of them may be due.
    pub fn has_stale_timers(&self) -> bool {
        self.clock_watch.stale_timers_from.is_some()
    }

    /// Refuses all further operations, and ends every wait.
    pub fn stop(&mut self, reason: Error) {
        self.waiters.fail_all(&reason, &mut self.deferred);
        self.subscribers.end_all(&reason, &mut self.deferred);
        self.transaction = None;
        self.stopped = Some(reason);
    }

    pub fn report(&self, stats: &mut Stats) {
        (stats.commits, stats.changes) = (self.commits, self.changes);
        (stats.expired_streams, stats.expired_values) = (self.expired_streams, self.expired_values);
        (stats.dead_letters, stats.dead_letters_held) = (self.dead_letters, self.dead_letters_held);
        self.waiters.report(stats);
    }
}
