//! Beginning and ending transactions, and the watches that guard them.

use std::collections::BTreeSet;
use std::mem;
use std::thread::ThreadId;

use super::admission::Change;
use super::op::{Op, Services};
use super::step::{Shortage, Step, Stop};
use super::volatile::{OpenCommit, Transaction};
use crate::error::Error;
use crate::state::DbKey;

impl Op<'_> {
    pub fn watch(&mut self, key: &DbKey) -> Step<()> {
        // Remove the key now if it has already expired. Otherwise its later removal would count
        // as a change to the watched key.
        self.insists_on_expiry = true;
        self.reach_key(key)?;
        self.volatile.watches.add(self.session, key.clone());
        Ok(())
    }

    /// Stops unless there is room for a transaction that appends about `bytes`.
    ///
    /// An open transaction holds checkpoints back. So if a checkpoint is needed to make room,
    /// the transaction must wait for it before it begins.
    pub fn admit_transaction(&mut self, bytes: Option<usize>) -> Step<()> {
        self.check_can_begin()?;
        let Services { admission, log, .. } = self.services;
        // A transaction may grow the log past its limit. If the next one were admitted because
        // some room was left, it could grow the log again, and the log would grow without bound
        // for as long as checkpoints fail.
        if admission.is_log_over_limit(self.state, log) {
            return Err(Stop::NoSpace(Shortage::LogOverLimit));
        }
        let room = 2 * admission.log_margin();
        if log.room() < room {
            return Err(Stop::NoSpace(Shortage::Log(room)));
        }
        // Cap the size so that the sums in `admit` cannot overflow. No disk is that large.
        bytes.map_or(Ok(()), |bytes| self.admit(Change::Append, bytes.min(usize::MAX / 4)))
    }

    fn check_can_begin(&self) -> Step<()> {
        if self.in_transaction {
            return Err(Error::InvalidArgument("the session is already in a transaction").into());
        }
        if self.volatile.transaction.is_some() || self.volatile.checkpoint_waits {
            return Err(Stop::KeyLocked);
        }
        Ok(())
    }

    /// Begins a transaction, unless a watched key has changed. If the transaction begins
    /// although it was not admitted, `shortage` is the reason that it was refused.
    pub fn begin(&mut self, thread: Option<ThreadId>, shortage: Option<&Error>) -> Step<()> {
        self.check_can_begin()?;
        let watched = self.volatile.watches.keys_of(self.session);
        // Only its removal tells a watch that a key has expired.
        self.insists_on_expiry = true;
        for key in &watched {
            self.reach_key(key)?;
        }
        if self.volatile.watches.end(self.session) {
            return Err(Error::Conflict.into());
        }
        self.open_transaction(thread, shortage, BTreeSet::from_iter(watched));
        Ok(())
    }

    /// As [`begin`](Self::begin), but leaves the session's watches as they are.
    pub fn begin_keeping_watches(&mut self, shortage: Option<&Error>) -> Step<()> {
        self.check_can_begin()?;
        self.open_transaction(None, shortage, BTreeSet::new());
        Ok(())
    }

    fn open_transaction(
        &mut self,
        thread: Option<ThreadId>,
        shortage: Option<&Error>,
        keys: BTreeSet<DbKey>,
    ) {
        // Reuse the shared buffer of effects. It is handed back when the transaction ends, so
        // the next transaction does not have to grow a new one.
        let mut open_commit = OpenCommit::default();
        if self.volatile.open_commit.effects.is_empty() {
            mem::swap(&mut open_commit.effects, &mut self.volatile.open_commit.effects);
        }
        self.volatile.transaction = Some(Transaction {
            session: self.session,
            thread,
            shortage: shortage.cloned(),
            now: self.now,
            keys,
            has_all_keys: false,
            woken_databases: BTreeSet::new(),
            may_grow: false,
            has_room: false,
            unlogged_bytes: 0,
            view_room: TRANSACTION_VIEW_BYTES,
            copied: (0, 0),
            open_commit,
        });
    }

    /// Notes that the transaction which this attempt has opened was admitted with its appends.
    pub fn promise_room(&mut self) {
        if let Some(open) = &mut self.volatile.transaction {
            open.has_room = true;
        }
    }

    /// Counts memory that a change has given to values, and that its effect does not show.
    pub(in crate::ops) fn count_unlogged(&mut self, bytes: usize) {
        if let Some(open) = self.own_transaction() {
            open.unlogged_bytes = open.unlogged_bytes.saturating_add(bytes);
        }
    }

    /// The size of the open transaction's effects, and of the copies and zeros that they made.
    /// Entries count in full, as they do towards the limit on a transaction's copies.
    pub fn written_bytes(&self) -> usize {
        let open = self.volatile.transaction.as_ref();
        open.map_or(0, |it| it.open_commit.effects.full_bytes().saturating_add(it.unlogged_bytes))
    }

    /// Ends the transaction without a commit.
    ///
    /// Its effects are already applied to the state and cannot be undone, so if it has any, the
    /// store must stop. They never reached the log, so recovery restores the state without
    /// them.
    pub fn abandon_transaction(&mut self) -> Step<()> {
        if self.in_transaction && !self.open_commit().effects.is_empty() {
            return Err(Stop::Poisoned("a transaction was abandoned halfway"));
        }
        self.end_transaction();
        Ok(())
    }

    /// Hands the transaction's effects to this attempt, which commits them as it finishes.
    pub fn end_transaction(&mut self) {
        if let Some(ended) = self.volatile.transaction.take_if(|_| self.in_transaction) {
            self.volatile.open_commit = ended.open_commit;
            self.in_transaction = false;
        }
    }
}

/// The most bytes of cached blocks that a transaction's views may hold.
///
/// The views tend to live until the transaction ends, and could otherwise keep any number of
/// evicted blocks in memory. Past this limit, views refer to the files instead.
const TRANSACTION_VIEW_BYTES: usize = 16 << 20;
