//! One attempt at an operation: how it emits effects and commits them.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::admission::{Admission, Change};
use super::fetched_blocks::FetchedBlocks;
use super::lookup::Found;
use super::mirroring::SharedPhase;
use super::reader::Reader;
use super::step::{Shortage, Step, Stop};
use super::volatile::{OpenCommit, Transaction, Volatile};
use crate::error::Error;
use crate::format::{Effect, KeyRemoval, Notice, PendingRemoval, ValueChange, Verb};
use crate::log::CommitLog;
use crate::state::{DbKey, SYSTEM_DATABASE, State};
use crate::storage::{BlockStore, Entries};
use crate::types::time::Millis;

/// An estimate for effects that hold a few numbers and names.
pub(in crate::ops) const EFFECT_BYTES: usize = 96;
/// More than a write takes besides the bytes that it is admitted with.
const WRITE_BYTES: usize = 2 * EFFECT_BYTES;
/// After a huge commit, the buffer of effects is shrunk back to this capacity.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

/// The parts of the store that operations use and that the state lock does not protect.
pub(crate) struct Services {
    pub log: Arc<CommitLog>,
    pub blocks: Arc<BlockStore>,
    pub admission: Admission,
    pub max_entry_bytes: usize,
    /// See `Sizes::stream_slack`.
    pub stream_slack: u64,
    pub mirror_phase: SharedPhase,
}

pub(crate) struct Op<'a> {
    pub(in crate::ops) state: &'a mut State,
    pub(in crate::ops) volatile: &'a mut Volatile,
    pub(in crate::ops) reader: Reader<'a>,
    pub(in crate::ops) services: &'a Services,
    pub(in crate::ops) session: u64,
    pub(in crate::ops) in_transaction: bool,
    pub(in crate::ops) now: Millis,
    /// Whether it only hides the keys that have expired, because upkeep is suspended or the log has
    /// no room. Its effects would then not fit the state, so it can make none.
    pub(super) defers_expiry: bool,
    /// Whether it would rather wait for room in the log than hide a value that has expired.
    pub(super) insists_on_expiry: bool,
    /// How many `Missed` events it has raised.
    pub(super) misses: usize,
    /// What is left of the room that [`admit_ahead`](Self::admit_ahead) has found.
    admitted_bytes: usize,
}

impl<'a> Op<'a> {
    #[inline]
    pub fn new(
        state: &'a mut State,
        volatile: &'a mut Volatile,
        services: &'a Services,
        fetched: &'a mut FetchedBlocks,
        session: u64,
        now: impl FnOnce() -> Millis,
    ) -> Self {
        let transaction = volatile.transaction.as_ref().filter(|it| it.session == session);
        let (in_transaction, now) =
            (transaction.is_some(), transaction.map_or_else(now, |it| it.now));
        let reader = Reader::new(&services.blocks, fetched);
        let defers_expiry = volatile.is_upkeep_suspended;
        Self {
            state,
            volatile,
            reader,
            services,
            session,
            in_transaction,
            now,
            defers_expiry,
            insists_on_expiry: false,
            misses: 0,
            admitted_bytes: 0,
        }
    }

    /// Has it remove the expired keys that it meets, whatever that takes, so it can make effects.
    #[inline]
    pub fn prepare_to_write(&mut self) {
        (self.defers_expiry, self.insists_on_expiry) = (false, true);
    }

    /// Stops the operation unless there is room for about `bytes` of effects. Call this before
    /// the first effect. After that the operation cannot stop, so nothing is checked.
    #[inline]
    pub(in crate::ops) fn admit(&mut self, change: Change, bytes: usize) -> Step<()> {
        if self.reader.has_effects {
            return Ok(());
        }
        self.admitted_bytes = self.admitted_bytes.saturating_sub(bytes.saturating_add(WRITE_BYTES));
        if self.admitted_bytes > 0 { Ok(()) } else { self.check_room(change, bytes) }
    }

    /// Checks once for `writes` of about `bytes` in all, so that each need not be checked. Near a
    /// limit this finds no room, and each is then admitted or refused by itself.
    #[cfg(feature = "collections")]
    pub(in crate::ops) fn admit_ahead(&mut self, bytes: usize, writes: usize) {
        let bytes = bytes + 2 * writes * WRITE_BYTES;
        // Appends must leave the most space free, so room for them is room for any change. Each
        // byte counts four times: for the log, for a checkpoint, and twice for compaction.
        if self.check_room(Change::Append, 4 * bytes).is_ok() {
            self.admitted_bytes = bytes;
        }
    }

    fn check_room(&mut self, change: Change, bytes: usize) -> Step<()> {
        let is_promised =
            change == Change::Append && self.own_transaction().is_some_and(|it| it.has_room);
        let change = if is_promised { Change::PromisedAppend } else { change };
        let uncommitted =
            self.uncommitted_bytes() + self.volatile.open_commit.effects.bytes().len();
        let Services { admission, log, .. } = self.services;
        if change == Change::Append && admission.has_too_many_entries(self.state) {
            // An open transaction cannot wait for a checkpoint. It may pass the limit, unless it
            // began although it was not admitted.
            match self.own_transaction().map(|it| it.shortage.clone()) {
                None => return Err(Stop::NoSpace(Shortage::LogOverLimit)),
                Some(Some(reason)) => return Err(reason.into()),
                Some(None) => {}
            }
        }
        admission
            .check(change, (bytes + EFFECT_BYTES) as u64, uncommitted as u64, self.state, log)
            .map_err(Stop::NoSpace)
    }

    /// Stops unless the disk has room to append `bytes`, in however many commits.
    pub fn check_disk_room(&self, bytes: u64) -> Step<()> {
        let Services { admission, log, .. } = self.services;
        let needed = bytes.saturating_add(admission.append_margin(self.state, log));
        if admission.spare_bytes(self.state, log) < needed {
            return Err(Stop::NoSpace(Shortage::Disk(needed)));
        }
        Ok(())
    }

    /// As [`admit`](Self::admit), for a change that may add to the values' memory.
    #[inline]
    pub(in crate::ops) fn admit_growth(&mut self, bytes: usize) -> Step<()> {
        self.check_memory()?;
        self.admit(Change::Append, bytes)
    }

    /// Fails if the values are over their limit of memory. Nothing can be rolled back, so an
    /// operation or a transaction that has changed something may go past the limit. So may a
    /// transaction that has passed this check once.
    #[inline]
    pub fn check_memory(&mut self) -> Step<()> {
        let limit = self.volatile.settings.max_value_bytes;
        let is_over = limit.is_some_and(|limit| self.state.values.bytes() > limit);
        let is_allowed =
            self.reader.has_effects || self.own_transaction().is_some_and(|it| it.may_grow);
        if is_over && !is_allowed && !self.is_applier() {
            return Err(Error::OutOfMemory.into());
        }
        self.allow_growth();
        Ok(())
    }

    #[inline]
    pub fn allow_growth(&mut self) {
        if let Some(open) = self.own_transaction() {
            open.may_grow = true;
        }
    }

    #[inline]
    pub(in crate::ops) fn own_transaction(&mut self) -> Option<&mut Transaction> {
        self.volatile.transaction.as_mut().filter(|_| self.in_transaction)
    }

    /// The size of the open transaction's effects, if there is one.
    #[inline]
    pub(in crate::ops) fn uncommitted_bytes(&self) -> usize {
        self.volatile.transaction.as_ref().map_or(0, |open| open.open_commit.effects.bytes().len())
    }

    /// A view of a stream's live entries at `runs`.
    pub(in crate::ops) fn view(&mut self, stream: u64, runs: Vec<Range<u64>>) -> Entries {
        let mut unlimited = usize::MAX;
        let room = match &mut self.volatile.transaction {
            Some(open) if self.in_transaction => &mut open.view_room,
            _ => &mut unlimited,
        };
        self.reader.view(&self.state[stream], runs, room)
    }

    /// Applies an effect and adds it to the commit.
    #[inline]
    pub(in crate::ops) fn emit(&mut self, effect: Effect) -> Step<()> {
        if self.volatile.is_passive() {
            self.check_passive(&effect)?;
        }
        if self.defers_expiry {
            return Err(self.stop_for_expiry());
        }
        self.reader.has_effects = true;
        self.allow_growth();
        self.record(&effect)
    }

    #[inline]
    pub(in crate::ops) fn emit_change(
        &mut self,
        key: &DbKey,
        verb: Verb,
        change: ValueChange,
    ) -> Step<()> {
        self.emit(Effect::Value { database: key.database, key: &key.name, verb, change })
    }

    /// Removes whatever a key that has been reached holds, and says whether there was anything.
    pub(in crate::ops) fn emit_removal(&mut self, key: &DbKey, cause: KeyRemoval) -> Step<bool> {
        match self.found(key) {
            Some(Found::Stream(object)) => self.emit(Effect::RemoveKey { object, cause })?,
            Some(Found::Value(_)) => {
                self.emit_change(key, Verb::None, ValueChange::Remove { cause })?
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Frees a key that has been reached. The very next effect must give it something else.
    pub(in crate::ops) fn vacate(&mut self, key: &DbKey) -> Step<()> {
        self.emit_removal(key, KeyRemoval::Replaced).map(drop)
    }

    pub(in crate::ops) fn emit_notice(&mut self, object: u64, notice: Notice) -> Step<()> {
        self.emit(Effect::Notice { object, notice })
    }

    /// Adds an effect to the open commit and applies it.
    ///
    /// Every logged effect passes through here, and its events, wake-ups and timers are derived
    /// from the effect alone. A commit from another store therefore has the same consequences
    /// here as it had there.
    #[inline]
    pub(super) fn record(&mut self, effect: &Effect) -> Step<()> {
        self.open_commit().effects.push(effect);
        // Events and watches need the state from before the effect, such as the name of a key
        // that it removes.
        let has_subscribers = !self.volatile.subscribers.is_empty();
        if has_subscribers {
            self.raise_events(effect);
        }
        if !(self.volatile.watches.is_empty() && self.volatile.waiters.is_empty()) {
            self.notify_watches_and_waiters(effect);
        }
        self.state.tally(effect);
        self.state.apply(effect).map_err(|problem| Stop::Poisoned(problem.0))?;
        if has_subscribers {
            self.report_if_emptied(effect);
        }
        self.keep_counts(effect);
        if self.state.may_have_policies {
            self.set_policy_timers(effect);
        }
        if !self.volatile.waiters.is_empty() {
            self.alert_group_readers(effect);
        }
        Ok(())
    }

    /// Updates the figures and flags that are not stored.
    #[inline]
    fn keep_counts(&mut self, effect: &Effect) {
        match *effect {
            Effect::RemoveKey { cause: KeyRemoval::Expired, .. } => {
                self.volatile.expired_streams += 1
            }
            Effect::Value {
                change: ValueChange::Remove { cause: KeyRemoval::Expired }, ..
            } => {
                self.volatile.expired_values += 1;
            }
            Effect::RemovePending { stream, group, ref ids, cause } => match cause {
                PendingRemoval::Acked => self.state.note_acks(stream, group, ids.len()),
                PendingRemoval::DeadLettered { .. } => {
                    self.volatile.dead_letters += ids.len() as u64
                }
                PendingRemoval::Unknown | PendingRemoval::Dropped => {}
            },
            Effect::Notice { object, notice: Notice::Deleted { ref ids } } => {
                self.state.note_deletes(object, ids);
            }
            Effect::Value { database: SYSTEM_DATABASE, .. }
            | Effect::ClearDatabase { database: SYSTEM_DATABASE }
            | Effect::SwapDatabases { .. } => self.read_mirror_phase(),
            _ => {}
        }
    }

    /// Adds to the statistic of changes, which Redis counts by command and not by effect.
    #[inline]
    pub(in crate::ops) fn count_changes(&mut self, changes: usize) {
        self.volatile.changes += changes as u64;
    }

    #[inline]
    pub(in crate::ops) fn open_commit(&mut self) -> &mut OpenCommit {
        match &mut self.volatile.transaction {
            Some(open) if self.in_transaction => &mut open.open_commit,
            _ => &mut self.volatile.open_commit,
        }
    }

    /// Queues the effects so far as one commit, and publishes its events.
    #[inline]
    pub(in crate::ops) fn commit(&mut self) {
        let volatile = &mut *self.volatile;
        let effects = &mut volatile.open_commit.effects;
        if !effects.is_empty() {
            volatile.sequence = self.services.log.push(effects.bytes());
            volatile.commits += mem::take(&mut volatile.open_commit.writes).max(1);
            #[cfg(feature = "unstable")]
            if let Some(tap) = &mut volatile.tapped_commits {
                tap.push(effects.bytes().to_vec());
            }
            effects.reset(KEPT_BUFFER_BYTES);
        }
        if !volatile.open_commit.events.is_empty() {
            let events = mem::take(&mut volatile.open_commit.events);
            volatile.subscribers.publish(volatile.sequence, &events, &mut volatile.deferred);
        }
        self.reader.has_effects = false;
    }

    /// Poisons the store if the operation stopped after its first effect. The state is then
    /// half changed, which can be neither undone nor committed.
    #[inline]
    pub(in crate::ops) fn all_or_nothing<T>(&self, step: Step<T>) -> Step<T> {
        match step {
            Err(stop) if self.reader.has_effects && !matches!(stop, Stop::Poisoned(_)) => {
                Err(Stop::Poisoned("an operation stopped after its first effect"))
            }
            step => step,
        }
    }
}
