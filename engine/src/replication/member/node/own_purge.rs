//! A member's part in a purge: first its store, then its log.
//!
//! The log keeps every commit until it is dropped, so a purge drops what it would otherwise keep
//! for a member that is behind. That member then needs a copy of the store.

use super::Node;
use crate::api::Store;
use crate::replication::PurgeFault;
use crate::replication::member::format::{PurgeOutcome, Seat};
use crate::replication::member::limits::{GREETING, Ticks};

/// How long a member waits for anything but its own work.
const PATIENCE: Ticks = 120 * GREETING;
/// How long the log is still kept for a member that answers, but is behind.
const GRACE: Ticks = 20 * GREETING;
/// A purge that no one has asked about for this long is given up.
const FORGOTTEN: Ticks = 20 * GREETING;

pub(super) struct OwnPurge {
    token: u64,
    through: u64,
    asked_at: Ticks,
    stage: Stage,
    /// When the stage began.
    since: Ticks,
    /// The store's generation as its purge began.
    generation: u64,
    /// The log's end at that time. What was deleted is all before this position.
    log_end: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Until the store has applied the deletes.
    CatchingUp,
    Store,
    /// Until the old entries can be dropped from the log.
    Dropping,
    /// Until their files have been released, and then while they are erased.
    Erasing,
    Over(PurgeOutcome),
}

/// What the thread that purges should do.
pub enum PurgeJob {
    PurgeStore(Store),
    /// Entries can be dropped only once a checkpoint holds them.
    Checkpoint(Store),
    EraseLog,
}

impl Node {
    /// Starts the purge unless it has begun, and returns its outcome if it is over.
    pub(super) fn ask_to_purge(&mut self, token: u64, through: u64) -> Option<PurgeOutcome> {
        let now = self.now;
        self.own_purge.take_if(|it| it.token != token);
        let purge = self.own_purge.get_or_insert(OwnPurge {
            token,
            through,
            asked_at: now,
            stage: Stage::CatchingUp,
            since: now,
            generation: 0,
            log_end: 0,
        });
        purge.asked_at = now;
        if let Stage::Over(outcome) = purge.stage { Some(outcome) } else { None }
    }

    fn enter(&mut self, stage: Stage) {
        if let Some(purge) = &mut self.own_purge {
            (purge.stage, purge.since) = (stage, self.now);
        }
    }

    /// No copy is offered meanwhile. It would pin the very files that are to be erased.
    pub(super) fn is_purging_store(&self) -> bool {
        self.own_purge.as_ref().is_some_and(|it| it.stage == Stage::Store)
    }

    pub(super) fn tick_own_purge(&mut self) {
        self.own_purge.take_if(|it| self.now - it.asked_at > FORGOTTEN);
        let Some(OwnPurge { through, stage, since, log_end, .. }) = self.own_purge else { return };
        let (waited, is_released) = (self.now - since, self.writing.releasable >= log_end);
        match stage {
            Stage::Over(_) => return,
            _ if self.is_disk_hung() => {
                tracing::error!("a purge has failed: the disk does not finish a write");
                self.enter(Stage::Over(Err(PurgeFault::Failed)));
            }
            Stage::CatchingUp if self.has_applied(through) && self.local.copy.is_none() => {
                if let Some(purge) = &mut self.own_purge {
                    (purge.generation, purge.log_end) = (self.local.generation, self.writing.end);
                }
                self.enter(Stage::Store);
            }
            Stage::Dropping if is_released => self.enter(Stage::Erasing),
            Stage::CatchingUp | Stage::Dropping if waited > PATIENCE => {
                self.enter(Stage::Over(Err(PurgeFault::Behind)));
            }
            Stage::Dropping if self.drop_entries_before(log_end, waited > GRACE) => {
                self.enter(Stage::Erasing);
            }
            _ => {}
        }
        self.chores.wake_purger = true;
    }

    /// Whether a purge waits only for a copy, which this member has caught up without.
    pub fn is_copy_in_the_way(&self) -> bool {
        let purge = self.own_purge.as_ref();
        purge.is_some_and(|it| it.stage == Stage::CatchingUp && self.has_applied(it.through))
    }

    /// Whether the log and a sound store both hold commit `sequence`.
    fn has_applied(&self, sequence: u64) -> bool {
        let is_ready = self.local.facts.is_some_and(|it| {
            self.leadership.is_some() || (it.sequence >= sequence && !it.is_blemished)
        });
        is_ready
            && self.is_readable()
            && self.local.handle.is_some()
            && self.index().sequence(self.index().settled) >= sequence
    }

    /// Drops the entries that were written before `position`, if it can, and says whether it did.
    fn drop_entries_before(&mut self, position: u64, is_impatient: bool) -> bool {
        let base = self.index().last_before(position);
        let lacks_them = |seat: &Seat| {
            self.greeting_of(seat).is_some()
                && !self.needs_copy(seat)
                && self.synced_index_of(seat) < base
        };
        (is_impatient || !self.other_seats().any(lacks_them)) && self.shed_log(position - 1)
    }

    /// The next job, and the token of its purge. The log is `released` before that position.
    pub fn take_purge_job(&mut self, released: u64) -> Option<(u64, PurgeJob)> {
        let OwnPurge { token, stage, since, log_end, .. } = *self.own_purge.as_ref()?;
        let needed = self.index().sequence(self.index().last_before(log_end));
        let lags = self.local.facts.is_some_and(|it| it.checkpointed < needed);
        let job = match stage {
            Stage::Store => PurgeJob::PurgeStore(self.local.handle.clone()?),
            Stage::Dropping if lags => PurgeJob::Checkpoint(self.local.handle.clone()?),
            Stage::Erasing if released >= log_end => PurgeJob::EraseLog,
            Stage::Erasing if self.now - since > PATIENCE => {
                tracing::error!("a purge has failed: the log's files cannot be released");
                self.enter(Stage::Over(Err(PurgeFault::Failed)));
                return None;
            }
            _ => return None,
        };
        Some((token, job))
    }

    /// Takes note of how a job ended. `None` means that it was cut short through no fault.
    pub fn finish_purge_job(&mut self, token: u64, job: &PurgeJob, outcome: Option<PurgeOutcome>) {
        let Some(purge) = self.own_purge.as_ref().filter(|it| it.token == token) else { return };
        match (job, outcome) {
            _ if matches!(purge.stage, Stage::Over(_)) => {}
            (_, Some(fault @ Err(_))) => self.enter(Stage::Over(fault)),
            // Another store has taken the place of the one that was purged.
            _ if purge.generation != self.local.generation => self.enter(Stage::CatchingUp),
            (PurgeJob::PurgeStore(_), Some(_)) => self.enter(Stage::Dropping),
            (PurgeJob::EraseLog, Some(done)) => self.enter(Stage::Over(done)),
            _ => {}
        }
    }
}
