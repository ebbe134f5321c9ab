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
        // An expiry that is already due must not trip the watch later.
        self.find_key(key)?;
        self.volatile.watches.add(self.session, key.clone());
        Ok(())
    }

    /// Stops unless a transaction that appends about `bytes` could begin now. It will
    /// hold checkpoints back, so it must wait beforehand for any that would make room.
    pub fn admit_transaction(&mut self, bytes: Option<usize>) -> Step<()> {
        self.check_can_begin()?;
        let Services { admission, log, .. } = self.services;
        // Were it let in on the room that is left over, it could grow the log in its
        // turn, and so could the next, without end while checkpoints fail.
        if admission.is_log_over_limit(log) {
            return Err(Stop::NoSpace(Shortage::LogOverLimit));
        }
        let room = 2 * admission.log_margin();
        if log.room() < room {
            return Err(Stop::NoSpace(Shortage::Log(room)));
        }
        // No disk holds more than this, and the sums that follow cannot overflow.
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

    /// `shortage` is why the transaction was not admitted, if it begins regardless.
    pub fn begin(&mut self, thread: Option<ThreadId>, shortage: Option<&Error>) -> Step<()> {
        self.check_can_begin()?;
        let watched = self.volatile.watches.keys_of(self.session);
        for key in &watched {
            self.find_key(key)?;
        }
        if self.volatile.watches.end(self.session) {
            return Err(Error::Conflict.into());
        }
        // The buffer comes back at the end, so one batch grows it for the next.
        let mut open_commit = OpenCommit::default();
        if self.volatile.open_commit.effects.is_empty() {
            mem::swap(&mut open_commit.effects, &mut self.volatile.open_commit.effects);
        }
        self.volatile.transaction = Some(Transaction {
            session: self.session,
            thread,
            shortage: shortage.cloned(),
            now: self.now,
            keys: BTreeSet::from_iter(watched),
            has_all_keys: false,
            view_room: TRANSACTION_VIEW_BYTES,
            open_commit,
        });
        Ok(())
    }

    /// Ends the transaction without a commit. Its effects are in the state and cannot
    /// be undone, so if it has any the store must stop. Recovery then leaves them out.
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

/// A transaction's views tend to live until it ends, and could keep any number of blocks
/// alive that the cache has let go. Past this many bytes they refer to the files instead.
const TRANSACTION_VIEW_BYTES: usize = 16 << 20;
