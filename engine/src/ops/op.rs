//! One attempt at an operation: how it finds streams, has effects and commits them.

use std::mem;
use std::sync::Arc;

use super::admission::{Admission, Change};
use super::live::{Draft, Live};
use super::loaded::Loaded;
use super::reader::Reader;
use super::step::{Step, Stop};
use super::waiters::Wake;
use crate::error::Error;
use crate::format::Effect;
use crate::log::CommitLog;
use crate::state::{Key, SYSTEM_DATABASE, State};
use crate::storage::BlockStore;
use crate::types::time::Millis;
use crate::types::{Event, EventKind};

/// An estimate for effects that hold a few numbers and names.
pub(super) const EFFECT_BYTES: usize = 96;
/// A draft that one huge commit has stretched past this is given back.
const KEPT_DRAFT_BYTES: usize = 4 << 20;

/// What operations use that is not under the state lock.
pub(crate) struct Services {
    pub log: Arc<CommitLog>,
    pub blocks: Arc<BlockStore>,
    pub admission: Admission,
    pub max_entry_bytes: usize,
}

pub(crate) struct Op<'a> {
    pub(super) state: &'a mut State,
    pub(super) live: &'a mut Live,
    pub(super) reader: Reader<'a>,
    pub(super) services: &'a Services,
    pub(super) session: u64,
    pub(super) in_transaction: bool,
    pub(super) now: Millis,
}

impl<'a> Op<'a> {
    #[inline]
    pub fn new(
        state: &'a mut State,
        live: &'a mut Live,
        services: &'a Services,
        loaded: &'a mut Loaded,
        session: u64,
        now: Millis,
    ) -> Self {
        let transaction = live.transaction.as_ref().filter(|it| it.session == session);
        let (in_transaction, now) = (transaction.is_some(), transaction.map_or(now, |it| it.now));
        let reader = Reader::new(&services.blocks, loaded);
        Self { state, live, reader, services, session, in_transaction, now }
    }

    /// The number of the stream that has this key. Every use of a key starts here.
    #[inline]
    pub fn find(&mut self, key: &Key) -> Step<Option<u64>> {
        self.reserve(key)?;
        let Some(number) = self.state.find(key) else {
            return Ok(None);
        };
        let may_expire = self.state.expiries.first().is_some_and(|(at, _)| *at < self.now);
        if may_expire && self.state[number].expires_at.is_some_and(|at| at < self.now) {
            self.expire(number)?;
            return Ok(None);
        }
        Ok(Some(number))
    }

    pub fn report_if_missing(&mut self, key: &Key) -> Step<()> {
        if self.find(key)?.is_none() {
            self.announce(key, 0, || EventKind::Missed);
        }
        Ok(())
    }

    pub(super) fn require(&mut self, key: &Key) -> Step<u64> {
        self.find(key)?.ok_or_else(|| Error::NoSuchStream(key.name.clone()).into())
    }

    /// Takes a key for this transaction, or stops if another has it.
    #[inline]
    pub(super) fn reserve(&mut self, key: &Key) -> Step<()> {
        match &mut self.live.transaction {
            Some(open) if !open.has_all_keys && !open.keys.contains(key) => {
                if self.in_transaction {
                    open.keys.insert(key.clone());
                }
                Ok(())
            }
            Some(_) if !self.in_transaction => Err(Stop::Reserved),
            _ => Ok(()),
        }
    }

    /// Takes every key, for an operation on whole databases, and removes the expired streams.
    pub(super) fn reserve_all(&mut self) -> Step<()> {
        match &mut self.live.transaction {
            Some(open) if self.in_transaction => open.has_all_keys = true,
            Some(_) => return Err(Stop::Reserved),
            None => {}
        }
        while let Some(&(_, number)) = self.state.expiries.first().filter(|(at, _)| *at < self.now)
        {
            self.expire(number)?;
        }
        Ok(())
    }

    /// An expiry stands on its own, so the operation that meets it can still be run again.
    fn expire(&mut self, stream: u64) -> Step<()> {
        let key = self.state[stream].key.clone();
        self.record(&Effect::RemoveStream { stream })?;
        self.live.expired += 1;
        self.touch(&key);
        self.announce(&key, 0, || EventKind::Expired);
        Ok(())
    }

    /// Stops unless there is room for effects of about `bytes`. Call it before the first.
    #[inline]
    pub(super) fn admit(&mut self, change: Change, bytes: usize) -> Step<()> {
        if self.reader.must_finish {
            return Ok(());
        }
        let drafted = self.live.transaction.as_ref().map_or(0, |open| open.draft.effects.len());
        let Services { admission, log, .. } = self.services;
        admission
            .check(change, (bytes + drafted + EFFECT_BYTES) as u64, self.state, log)
            .map_err(Stop::Short)
    }

    /// Applies an effect and adds it to the commit.
    #[inline]
    pub(super) fn emit(&mut self, effect: Effect) -> Step<()> {
        self.reader.must_finish = true;
        self.record(&effect)?;
        if self.state.may_have_policies {
            self.heed_policies(&effect);
        }
        Ok(())
    }

    #[inline]
    fn record(&mut self, effect: &Effect) -> Step<()> {
        effect.encode(&mut self.draft().effects);
        self.state.apply(effect).map_err(|problem| Stop::Broken(problem.0))
    }

    #[inline]
    pub(super) fn draft(&mut self) -> &mut Draft {
        match &mut self.live.transaction {
            Some(open) if self.in_transaction => &mut open.draft,
            _ => &mut self.live.draft,
        }
    }

    /// Tells subscribers, and counts `changes` towards the statistic of that name.
    #[inline]
    pub(super) fn announce(&mut self, key: &Key, changes: usize, kind: impl FnOnce() -> EventKind) {
        self.live.changes += changes as u64;
        if !self.live.subscribers.is_empty() {
            let database = (key.database != SYSTEM_DATABASE).then_some(key.database.into());
            let event = Event { database, key: key.name.clone(), kind: kind() };
            self.draft().events.push(event);
        }
    }

    /// Notes that a key's entries, name or expiry changed, for those who watch or await it.
    #[inline]
    pub(super) fn touch(&mut self, key: &Key) {
        self.live.watches.trip(key);
        self.wake(key, Wake::All);
    }

    /// Has a key's waiting readers try again once this commit is made.
    #[inline]
    pub(super) fn wake(&mut self, key: &Key, wake: Wake) {
        if self.live.waiters.is_awaited(key) {
            let ready = &mut self.draft().ready;
            if !ready.last().is_some_and(|last| (&last.0, last.1) == (key, wake)) {
                ready.push((key.clone(), wake));
            }
        }
    }

    /// Queues the effects so far as one commit, and publishes its events.
    #[inline]
    pub(super) fn commit(&mut self) {
        let live = &mut *self.live;
        if !live.draft.effects.is_empty() {
            live.sequence = self.services.log.push(&live.draft.effects);
            live.commits += 1;
            live.draft.effects.clear();
            live.draft.effects.shrink_to(KEPT_DRAFT_BYTES);
        }
        if !live.draft.events.is_empty() {
            let events = mem::take(&mut live.draft.events);
            live.subscribers.publish(live.sequence, &events, &mut live.deferred);
        }
        self.reader.must_finish = false;
    }

    /// An operation that stops after its first effect has changed the state halfway.
    /// That cannot be undone and must not be committed, so it fails the store.
    #[inline]
    pub(super) fn all_or_nothing<T>(&self, step: Step<T>) -> Step<T> {
        match step {
            Err(stop) if self.reader.must_finish && !matches!(stop, Stop::Broken(_)) => {
                Err(Stop::Broken("an operation stopped after its first effect"))
            }
            step => step,
        }
    }

    /// Ends the attempt. Outside a transaction that commits it, and serves the
    /// readers who were waiting for it.
    #[inline]
    pub fn finish<T>(mut self, step: Step<T>) -> Step<T> {
        let step = self.all_or_nothing(step);
        if self.in_transaction || matches!(step, Err(Stop::Broken(_))) {
            return step;
        }
        self.commit();
        if self.live.draft.ready.is_empty() {
            return step;
        }
        // What this attempt wants from the disk must not make the readers' attempts look cold.
        let own = mem::take(self.reader.loaded);
        let served = self.serve_ready();
        *self.reader.loaded = own;
        served.and(step)
    }
}
