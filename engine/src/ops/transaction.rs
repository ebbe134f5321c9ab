//! Beginning and ending transactions, and the watches that guard them.

use std::collections::BTreeSet;
use std::mem;
use std::thread::ThreadId;

use super::live::{Draft, Transaction};
use super::op::Op;
use super::read::TRANSACTION_VIEW_BYTES;
use super::step::{Shortage, Step, Stop};
use crate::error::Error;
use crate::state::Key;

impl Op<'_> {
    pub fn watch(&mut self, key: &Key) -> Step<()> {
        // An expiry that is already due must not trip the watch later.
        self.find(key)?;
        self.live.watches.add(self.session, key.clone());
        Ok(())
    }

    /// A transaction holds checkpoints back, so once begun it cannot wait for one
    /// to make room. With `needs_room` it waits beforehand.
    pub fn begin(&mut self, thread: Option<ThreadId>, needs_room: bool) -> Step<()> {
        if self.in_transaction {
            return Err(Error::InvalidArgument("the session is already in a transaction").into());
        }
        if self.live.transaction.is_some() || self.live.checkpoint_waits {
            return Err(Stop::Reserved);
        }
        let room = 2 * self.services.admission.log_margin();
        if needs_room && self.services.log.room() < room {
            return Err(Stop::Short(Shortage::Log(room)));
        }
        let watched = self.live.watches.keys_of(self.session);
        for key in &watched {
            self.find(key)?;
        }
        if self.live.watches.end(self.session) {
            return Err(Error::Conflict.into());
        }
        // The buffer comes back at the end, so one batch grows it for the next.
        let mut draft = Draft::default();
        if self.live.draft.effects.is_empty() {
            mem::swap(&mut draft.effects, &mut self.live.draft.effects);
        }
        self.live.transaction = Some(Transaction {
            session: self.session,
            thread,
            now: self.now,
            keys: BTreeSet::from_iter(watched),
            has_all_keys: false,
            view_room: TRANSACTION_VIEW_BYTES,
            draft,
        });
        Ok(())
    }

    /// Hands the transaction's effects to this attempt, which commits them as it finishes.
    pub fn end_transaction(&mut self) {
        if let Some(ended) = self.live.transaction.take_if(|_| self.in_transaction) {
            self.live.draft = ended.draft;
            self.in_transaction = false;
        }
    }
}
