//! One attempt at an operation: how it finds streams, has effects and commits them.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::admission::{Admission, Change};
use super::fetched_blocks::FetchedBlocks;
use super::reader::Reader;
use super::step::{Step, Stop};
use super::volatile::{OpenCommit, Volatile};
use super::waiters::Wake;
use crate::error::Error;
use crate::format::Effect;
use crate::log::CommitLog;
use crate::state::{DbKey, SYSTEM_DATABASE, State};
use crate::storage::{BlockStore, Entries};
use crate::types::time::Millis;
use crate::types::{Event, EventKind};

/// An estimate for effects that hold a few numbers and names.
pub(in crate::ops) const EFFECT_BYTES: usize = 96;
/// A draft that one huge commit has stretched past this is given back.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

/// What operations use that is not under the state lock.
pub(crate) struct Services {
    pub log: Arc<CommitLog>,
    pub blocks: Arc<BlockStore>,
    pub admission: Admission,
    pub max_entry_bytes: usize,
}

pub(crate) struct Op<'a> {
    pub(in crate::ops) state: &'a mut State,
    pub(in crate::ops) volatile: &'a mut Volatile,
    pub(in crate::ops) reader: Reader<'a>,
    pub(in crate::ops) services: &'a Services,
    pub(super) session: u64,
    pub(in crate::ops) in_transaction: bool,
    pub(in crate::ops) now: Millis,
}

impl<'a> Op<'a> {
    #[inline]
    pub fn new(
        state: &'a mut State,
        volatile: &'a mut Volatile,
        services: &'a Services,
        fetched: &'a mut FetchedBlocks,
        session: u64,
        now: Millis,
    ) -> Self {
        let transaction = volatile.transaction.as_ref().filter(|it| it.session == session);
        let (in_transaction, now) = (transaction.is_some(), transaction.map_or(now, |it| it.now));
        let reader = Reader::new(&services.blocks, fetched);
        Self { state, volatile, reader, services, session, in_transaction, now }
    }

    pub fn report_if_missing(&mut self, key: &DbKey) -> Step<()> {
        if self.find(key)?.is_none() {
            self.announce(key, 0, || EventKind::Missed);
        }
        Ok(())
    }

    /// Stops unless there is room for effects of about `bytes`. Call it before the first.
    #[inline]
    pub(in crate::ops) fn admit(&mut self, change: Change, bytes: usize) -> Step<()> {
        if self.reader.has_effects {
            return Ok(());
        }
        let uncommitted = self.uncommitted_bytes();
        let Services { admission, log, .. } = self.services;
        admission
            .check(change, (bytes + uncommitted + EFFECT_BYTES) as u64, self.state, log)
            .map_err(Stop::NoSpace)
    }

    /// The size of the open transaction's effects, if there is one.
    #[inline]
    fn uncommitted_bytes(&self) -> usize {
        self.volatile.transaction.as_ref().map_or(0, |open| open.open_commit.effects.len())
    }

    /// Names are logged with every pending row that changes, so long names on many
    /// rows would make a small request, or a transaction of them, a huge commit.
    #[inline]
    pub(in crate::ops) fn check_row_changes(&self, rows: usize, name_bytes: usize) -> Step<()> {
        let limit = match rows {
            _ if name_bytes <= 256 => return Ok(()),
            16_385.. => {
                "with names of over 256 bytes, one call changes at most 16,384 pending entries"
            }
            17.. if self.in_transaction && self.uncommitted_bytes() > 32 << 20 => {
                "with names of over 256 bytes, a call in a transaction of over 32 MiB changes at \
                 most 16 pending entries"
            }
            _ => return Ok(()),
        };
        Err(Error::InvalidArgument(limit).into())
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
        self.reader.has_effects = true;
        self.record(&effect)?;
        if self.state.may_have_policies {
            self.heed_policies(&effect);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn record(&mut self, effect: &Effect) -> Step<()> {
        effect.encode(&mut self.open_commit().effects);
        self.state.apply(effect).map_err(|problem| Stop::Poisoned(problem.0))
    }

    #[inline]
    pub(in crate::ops) fn open_commit(&mut self) -> &mut OpenCommit {
        match &mut self.volatile.transaction {
            Some(open) if self.in_transaction => &mut open.open_commit,
            _ => &mut self.volatile.open_commit,
        }
    }

    /// Tells subscribers, and counts `changes` towards the statistic of that name.
    #[inline]
    pub(in crate::ops) fn announce(
        &mut self,
        key: &DbKey,
        changes: usize,
        kind: impl FnOnce() -> EventKind,
    ) {
        self.volatile.changes += changes as u64;
        if !self.volatile.subscribers.is_empty() {
            let database = (key.database != SYSTEM_DATABASE).then_some(key.database.into());
            let event = Event { database, key: key.name.clone(), kind: kind() };
            self.open_commit().events.push(event);
        }
    }

    /// Notes that a key's entries, name or expiry changed, for those who watch or await it.
    #[inline]
    pub(in crate::ops) fn touch(&mut self, key: &DbKey) {
        self.volatile.watches.trip(key);
        self.wake(key, Wake::All);
    }

    /// Has a key's waiting readers try again once this commit is made.
    #[inline]
    pub(in crate::ops) fn wake(&mut self, key: &DbKey, wake: Wake) {
        if self.volatile.waiters.is_awaited(key) {
            let ready = &mut self.open_commit().ready;
            if !ready.last().is_some_and(|last| (&last.0, last.1) == (key, wake)) {
                ready.push((key.clone(), wake));
            }
        }
    }

    /// Queues the effects so far as one commit, and publishes its events.
    #[inline]
    pub(in crate::ops) fn commit(&mut self) {
        let volatile = &mut *self.volatile;
        if !volatile.open_commit.effects.is_empty() {
            volatile.sequence = self.services.log.push(&volatile.open_commit.effects);
            volatile.commits += 1;
            volatile.open_commit.effects.clear();
            volatile.open_commit.effects.shrink_to(KEPT_BUFFER_BYTES);
        }
        if !volatile.open_commit.events.is_empty() {
            let events = mem::take(&mut volatile.open_commit.events);
            volatile.subscribers.publish(volatile.sequence, &events, &mut volatile.deferred);
        }
        self.reader.has_effects = false;
    }

    /// An operation that stops after its first effect has changed the state halfway.
    /// That cannot be undone and must not be committed, so it fails the store.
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
