//! What an open store has besides its stored state: sessions, readers and listeners.

use std::collections::BTreeSet;
use std::thread::ThreadId;

use super::clock_watch::ClockWatch;
use super::deferred::Deferred;
use super::subscribers::Subscribers;
use super::waiters::{Waiters, Wake};
use super::watches::Watches;
use crate::error::Error;
use crate::state::DbKey;
use crate::types::time::Millis;
use crate::types::{Event, Settings, Stats};

#[derive(Default)]
pub(crate) struct Volatile {
    pub settings: Settings,
    /// The last commit.
    pub sequence: u64,
    /// Why operations are refused, once the store has closed or failed.
    pub stopped: Option<Error>,
    pub transaction: Option<Transaction>,
    /// A checkpoint waits for the open transaction, so no other may begin.
    pub checkpoint_waits: bool,
    pub waiters: Waiters,
    pub watches: Watches,
    pub subscribers: Subscribers,
    pub deferred: Deferred,
    /// The commits since a test last took them, if it has asked to.
    #[cfg(feature = "unstable")]
    pub tapped_commits: Option<Vec<Vec<u8>>>,
    pub(super) clock_watch: ClockWatch,
    /// The commit being made outside any transaction.
    pub(in crate::ops) open_commit: OpenCommit,
    pub(super) commits: u64,
    pub(in crate::ops) changes: u64,
    pub(super) expired: u64,
    pub(in crate::ops) dead_letters: u64,
    pub(in crate::ops) dead_letters_held: u64,
}

/// A commit in the making. Its effects are already applied.
#[derive(Default)]
pub(in crate::ops) struct OpenCommit {
    pub effects: Vec<u8>,
    pub events: Vec<Event>,
    /// Keys whose waiting readers may now be served.
    pub ready: Vec<(DbKey, Wake)>,
}

/// The one open transaction. It takes the state lock for each operation, as anyone
/// does, and keeps others off the keys that it has used until it commits. Since
/// transactions take turns and a lone operation holds nothing while it waits,
/// there can be no deadlock.
pub(crate) struct Transaction {
    pub session: u64,
    /// The thread that is inside `Store::transaction`, and must not wait for it.
    pub thread: Option<ThreadId>,
    /// Why the log had no room when it began, if it had none. It may then not grow the log.
    pub shortage: Option<Error>,
    /// Time stands still, so that nothing expires midway.
    pub(in crate::ops) now: Millis,
    pub(in crate::ops) keys: BTreeSet<DbKey>,
    pub(super) has_all_keys: bool,
    /// How many more bytes of cached blocks its views may hold.
    pub(super) view_room: usize,
    pub(in crate::ops) open_commit: OpenCommit,
}

impl Volatile {
    pub fn new(settings: Settings, sequence: u64, clock_watch: ClockWatch) -> Self {
        Self { settings, sequence, clock_watch, ..Self::default() }
    }

    /// Refuses all further operations, and ends every wait.
    pub fn stop(&mut self, reason: Error) {
        self.waiters.fail_all(&reason, &mut self.deferred);
        self.subscribers.end_all(&reason, &mut self.deferred);
        self.transaction = None;
        self.stopped = Some(reason);
    }

    pub fn report(&self, stats: &mut Stats) {
        (stats.commits, stats.changes, stats.expired_streams) =
            (self.commits, self.changes, self.expired);
        (stats.dead_letters, stats.dead_letters_held) = (self.dead_letters, self.dead_letters_held);
        self.waiters.report(stats);
    }
}
