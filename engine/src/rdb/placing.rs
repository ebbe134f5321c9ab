//! Puts one key into a store, piece by piece, or compares it with the one that is there.
//!
//! A small key takes one commit. A large one is built as a *draft* in the system database, where
//! no client sees it and no policy applies, and gets its name only once it is whole.

use std::ops::Bound;

use crate::api::{Key, LOAD_DRAFT, Session};
use crate::error::{Error, Result};
use crate::ops::verbatim::{Dump, Page, RestoreOptions, StreamState, Value};
use crate::types::Id;
use crate::types::time::{LATEST, to_millis};

/// Removes the part of a key that a load left behind, if its process was killed.
pub fn remove_draft(session: &Session) -> Result<()> {
    session.system_database().key(LOAD_DRAFT).remove().map(drop)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placed {
    Loaded,
    AlreadyThere,
    /// The key has other contents.
    Taken,
}

pub(super) struct Placing<'a> {
    session: &'a Session,
    key: Key,
    expires_at: Option<u64>,
    stage: Stage,
}

enum Stage {
    Fresh,
    Drafting(Key),
    Comparing(Comparison),
}

#[derive(Default)]
struct Comparison {
    differs: bool,
    /// The pieces of a collection so far, since their order need not be the store's.
    items: Option<Value>,
    last_id: Id,
    entries: u64,
}

impl<'a> Placing<'a> {
    pub fn new(session: &'a Session, key: Key, expires_at: Option<u64>) -> Self {
        Self { session, key, expires_at, stage: Stage::Fresh }
    }

    pub fn add_items(&mut self, items: Value) -> Result<()> {
        match &mut self.stage {
            Stage::Fresh => self.begin().and_then(|()| self.add_items(items)),
            Stage::Drafting(draft) => draft.restore_value(&items),
            Stage::Comparing(comparison) => {
                comparison.add_items(items);
                Ok(())
            }
        }
    }

    pub fn add_entries(&mut self, page: &Page) -> Result<()> {
        match &mut self.stage {
            Stage::Fresh => self.begin().and_then(|()| self.add_entries(page)),
            Stage::Drafting(draft) => draft.as_stream().restore_entries(page),
            Stage::Comparing(comparison) => comparison.add_entries(&self.key, page),
        }
    }

    /// Takes the last piece. A stream's state may be too large for one commit by itself.
    pub fn finish(&mut self, last: Dump, max_commit_bytes: usize) -> Result<Placed> {
        let expires_at = self.expires_at;
        if matches!(self.stage, Stage::Fresh) {
            let options = RestoreOptions { expires_at, keeps_expired: true, ..Default::default() };
            if last.bytes() <= max_commit_bytes && self.key.restore(&last, &options)? {
                return Ok(Placed::Loaded);
            }
            self.begin()?;
        }
        let state = match last {
            Dump::Value(items) => self.add_items(items).map(|()| None),
            Dump::Stream(page, state) => self.add_entries(&page).map(|()| Some(state)),
        }?;
        match &self.stage {
            Stage::Drafting(draft) => {
                state.map_or(Ok(()), |state| draft.as_stream().restore_state(&state))?;
                if draft.publish(&self.key, expires_at)? {
                    return Ok(Placed::Loaded);
                }
                draft.remove().map(|_| Placed::Taken)
            }
            Stage::Comparing(it) if it.is_equal(&self.key, expires_at, state)? => {
                Ok(Placed::AlreadyThere)
            }
            _ => Ok(Placed::Taken),
        }
    }

    /// Removes what has been written of the key.
    pub fn abandon(self) -> Result<()> {
        if let Stage::Drafting(draft) = self.stage { draft.remove().map(drop) } else { Ok(()) }
    }

    fn begin(&mut self) -> Result<()> {
        self.stage = match self.key.exists()? {
            true => Stage::Comparing(Comparison::default()),
            false => Stage::Drafting(self.session.system_database().key(LOAD_DRAFT)),
        };
        Ok(())
    }
}

impl Comparison {
    fn add_items(&mut self, items: Value) {
        match &mut self.items {
            Some(earlier) => earlier.extend(&items),
            None => self.items = Some(items),
        }
    }

    fn add_entries(&mut self, key: &Key, page: &Page) -> Result<()> {
        let range = (Bound::Excluded(self.last_id), Bound::Unbounded);
        self.last_id = page.last_id().unwrap_or(self.last_id);
        self.entries += page.len() as u64;
        if self.differs {
            return Ok(());
        }
        let mut stored = unless_gone(key.as_stream().first(range, page.len()))?.unwrap_or_default();
        for (id, fields) in page.packed() {
            let entry = stored.next().transpose()?;
            self.differs |= entry.is_none_or(|it| it.id() != id || it.packed() != fields);
        }
        Ok(())
    }

    fn is_equal(
        &self,
        key: &Key,
        expires_at: Option<u64>,
        state: Option<StreamState>,
    ) -> Result<bool> {
        let stored_expiry = unless_gone(key.expires_at())?.flatten().map(to_millis);
        if self.differs || stored_expiry != expires_at.map(|at| at.min(LATEST)) {
            return Ok(false);
        }
        let Some(state) = state else {
            let stored = unless_gone(key.value())?.flatten();
            return Ok(stored.zip(self.items.as_ref()).is_some_and(|it| it.0.is_same_as(it.1)));
        };
        // Idempotency keys are left out, because the store forgets them as time passes.
        let stream = key.as_stream();
        let is_same = |it: StreamState| it.counters == state.counters && it.groups == state.groups;
        Ok(unless_gone(stream.state())?.is_some_and(is_same) && stream.len()? == self.entries)
    }
}

/// `None` if the key holds another type, or has just expired.
fn unless_gone<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::WrongType { .. } | Error::NoSuchKey(_) | Error::NoSuchStream(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}
