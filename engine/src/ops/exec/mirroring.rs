//! Who may change a store whose data comes from elsewhere.
//!
//! A follower in a replica set takes only its leader's commits. A *mirror* of a Redis server takes
//! only the writes of one session, the *applier*. Both are *passive*: they hide expired keys
//! rather than remove them, and run no timers.

use std::sync::atomic::{AtomicU8, Ordering};

use super::op::Op;
use super::step::Step;
use crate::error::Error;
use crate::format::Effect;
use crate::state::{DbKey, SYSTEM_DATABASE, State};
use crate::types::mirror::{Phase, Record};
use crate::types::time::Millis;

/// The string in the system database that holds the [`Record`]. Being data like any other, it
/// shares commits with what it describes, and reaches every member of a replica set.
pub(crate) const MIRROR_KEY: &str = "thalweg:mirror";

pub(crate) fn mirror_record(state: &State) -> Option<Record> {
    Record::decode(state.values.table(SYSTEM_DATABASE).get(MIRROR_KEY.as_bytes())?.string()?)
}

/// A copy of the record's phase that can be read without the state lock.
#[derive(Debug, Default)]
pub(crate) struct SharedPhase(AtomicU8);

impl SharedPhase {
    #[inline]
    pub fn get(&self) -> Option<Phase> {
        let index = self.0.load(Ordering::Acquire).checked_sub(1)?;
        Phase::ALL.get(usize::from(index)).copied()
    }

    pub fn set(&self, phase: Option<Phase>) {
        self.0.store(phase.map_or(0, |it| it as u8 + 1), Ordering::Release);
    }
}

impl Op<'_> {
    /// Whether this operation repeats one that a mirror's source has made. The source has decided
    /// already, so no limit, policy or expiry time here may change the outcome.
    #[inline]
    pub(in crate::ops) fn is_applier(&self) -> bool {
        self.volatile.is_mirror && self.volatile.applier == Some(self.session)
    }

    pub fn become_applier(&mut self) {
        self.volatile.applier = Some(self.session);
    }

    /// The time by which a write judges whether an expiry time has passed. For the applier none
    /// has: it may be behind, and the source's later commands may still use the key.
    #[inline]
    pub(in crate::ops) fn expiry_horizon(&self) -> Millis {
        if self.is_applier() { 0 } else { self.expired_before() }
    }

    /// Readers do not see a key whose expiry time is before this. A read-only store shows every
    /// key: it is opened to rescue data, and a backup's times have often passed by then.
    #[inline]
    pub(in crate::ops) fn expired_before(&self) -> Millis {
        if self.volatile.is_read_only { 0 } else { self.now }
    }

    /// Whether it is for someone else to remove this key once it has expired.
    #[inline(always)]
    pub(super) fn keeps_expired(&self, key: &DbKey) -> bool {
        self.volatile.is_passive()
            && (self.volatile.is_follower || key.database != SYSTEM_DATABASE || self.is_applier())
    }

    /// Refuses an effect that a passive store does not take from this session. A mirror's system
    /// database stays its own, so that a program can go on keeping its records.
    #[cold]
    pub(super) fn check_passive(&self, effect: &Effect) -> Step<()> {
        if self.volatile.is_follower || !(self.is_applier() || self.stays_in_system(effect)) {
            return Err(Error::ReadOnly.into());
        }
        Ok(())
    }

    fn stays_in_system(&self, effect: &Effect) -> bool {
        let stream = effect.object().and_then(|it| self.state.stream(it));
        let named = match *effect {
            Effect::Value { database, ref change, .. } => {
                [Some(database), change.target().map(|(database, _)| database)]
            }
            Effect::SwapDatabases { one, other } => [Some(one), Some(other)],
            Effect::CreateStream { database, .. }
            | Effect::Rename { database, .. }
            | Effect::ClearDatabase { database } => [Some(database), None],
            _ => [None, None],
        };
        let mut databases = named.into_iter().flatten().chain(stream.map(|it| it.key().database));
        databases.all(|it| it == SYSTEM_DATABASE)
    }

    /// Call this after an effect that may have changed the record.
    #[cold]
    pub(super) fn read_mirror_phase(&mut self) {
        let phase = mirror_record(self.state).map(|it| it.phase);
        self.services.mirror_phase.set(phase);
        let is_mirror = phase.is_some_and(Phase::is_following);
        if std::mem::replace(&mut self.volatile.is_mirror, is_mirror) && !is_mirror {
            self.volatile.clock_watch.mark_timers_stale();
            // A source does not pass empty polls on, so no consumer is known to have been idle.
            self.state.idle_since = self.now;
        }
    }
}
