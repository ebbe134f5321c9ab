//! Finds keys and groups for an operation, and locks them for its transaction.

use std::sync::Arc;

use super::admission::Change;
use super::op::Op;
use super::step::{Step, Stop};
use crate::error::Error;
use crate::format::{Effect, KeyRemoval, ValueChange, Verb};
use crate::state::{DbKey, Group, Held, List, Map, SortedSet};
use crate::types::{KeyType, Name};

/// The most expired keys that one operation removes without having been asked for them.
pub(in crate::ops) const EXPIRIES_AT_ONCE: usize = 128;

/// A group that is known to exist.
#[derive(Clone, Copy)]
pub(crate) struct GroupKey<'a> {
    pub(in crate::ops) key: &'a DbKey,
    pub(in crate::ops) stream: u64,
    pub(in crate::ops) name: &'a Name,
}

/// What a key holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Stream(u64),
    Value(KeyType),
}

impl Found {
    pub fn key_type(self) -> KeyType {
        match self {
            Self::Stream(_) => KeyType::Stream,
            Self::Value(key_type) => key_type,
        }
    }

    /// The bytes that an effect spends on `key`. A stream is named by its number instead.
    pub(in crate::ops) fn name_bytes(self, key: &DbKey) -> usize {
        if matches!(self, Self::Stream(_)) { 0 } else { key.name.len() }
    }
}

impl Op<'_> {
    /// Locks the key for a transaction, and removes it if it has expired. Every use of a key
    /// starts here.
    #[inline(always)]
    pub(in crate::ops) fn reach_key(&mut self, key: &DbKey) -> Step<()> {
        self.lock_key(key)?;
        let next_expiries =
            [self.state.next_expiry.map(|it| it.0), self.state.values.next_expiry()];
        if next_expiries.into_iter().flatten().any(|at| at < self.now) && !self.keeps_expired(key) {
            self.remove_if_expired(key)?;
        }
        Ok(())
    }

    /// Whether a key that has been reached must look missing. A passive store does not remove
    /// keys that have expired, so it hides them until it hears of their removal.
    #[inline(always)]
    pub(in crate::ops) fn is_hidden(&self, key: &DbKey) -> bool {
        (self.keeps_expired(key) || self.defers_expiry)
            && !self.is_applier()
            && self.has_expired(key)
    }

    /// The value at a key that has been reached, unless it is hidden.
    #[inline]
    pub(in crate::ops) fn held(&self, key: &DbKey) -> Option<Held<'_>> {
        self.state.values.get(key).filter(|_| !self.is_hidden(key))
    }

    #[cold]
    fn has_expired(&self, key: &DbKey) -> bool {
        let expires_at = match self.state.find(key) {
            Some(number) => self.state.header(number).expires_at,
            None => self.state.values.get(key).and_then(|it| it.expires_at),
        };
        expires_at.is_some_and(|at| at < self.expired_before())
    }

    #[inline]
    pub fn find_key(&mut self, key: &DbKey) -> Step<Option<Found>> {
        self.reach_key(key)?;
        Ok(self.found(key))
    }

    /// What a key that has been reached holds.
    #[inline]
    pub(in crate::ops) fn found(&self, key: &DbKey) -> Option<Found> {
        let value = || self.state.values.get(key).map(|held| Found::Value(held.key_type()));
        self.state.find(key).map(Found::Stream).or_else(value).filter(|_| !self.is_hidden(key))
    }

    pub(in crate::ops) fn require_key(&mut self, key: &DbKey) -> Step<Found> {
        self.find_key(key)?.ok_or_else(|| Error::NoSuchKey(key.name.clone()).into())
    }

    /// The number of the stream that has this key. A value is an error.
    #[inline(always)]
    pub fn find_stream(&mut self, key: &DbKey) -> Step<Option<u64>> {
        self.find_likely_stream(key, None)
    }

    /// The same, and quicker if it is the `likely` one.
    #[inline(always)]
    pub(in crate::ops) fn find_likely_stream(
        &mut self,
        key: &DbKey,
        likely: Option<u64>,
    ) -> Step<Option<u64>> {
        self.reach_key(key)?;
        let is_likely = matches!(likely, Some(number) if self.state.has_key(number, key));
        match if is_likely { likely } else { self.state.find(key) } {
            _ if self.is_hidden(key) => Ok(None),
            None if self.state.values.get(key).is_some() => Err(wrong_type(key)),
            found => Ok(found),
        }
    }

    /// What `typed` makes of the key's value. It is an error if that is nothing, or if the key
    /// holds a stream.
    #[inline]
    pub(in crate::ops) fn find_value<'s, T>(
        &'s mut self,
        key: &DbKey,
        typed: impl FnOnce(Held<'s>) -> Option<T>,
    ) -> Step<Option<T>> {
        self.reach_key(key)?;
        match self.state.values.get(key) {
            _ if self.is_hidden(key) => Ok(None),
            Some(held) => typed(held).map(Some).ok_or_else(|| wrong_type(key)),
            None if self.state.find(key).is_some() => Err(wrong_type(key)),
            None => Ok(None),
        }
    }

    #[inline]
    pub(in crate::ops) fn find_string(&mut self, key: &DbKey) -> Step<Option<&[u8]>> {
        self.find_value(key, Held::string)
    }

    #[inline]
    pub(in crate::ops) fn find_hash(&mut self, key: &DbKey) -> Step<Option<&Arc<Map>>> {
        self.find_value(key, Held::hash)
    }

    #[inline]
    pub(in crate::ops) fn find_list(&mut self, key: &DbKey) -> Step<Option<&Arc<List>>> {
        self.find_value(key, Held::list)
    }

    #[inline]
    pub(in crate::ops) fn find_set(&mut self, key: &DbKey) -> Step<Option<&Arc<Map>>> {
        self.find_value(key, Held::set)
    }

    #[inline]
    pub(in crate::ops) fn find_sorted_set(&mut self, key: &DbKey) -> Step<Option<&Arc<SortedSet>>> {
        self.find_value(key, Held::sorted_set)
    }

    pub fn require_stream(&mut self, key: &DbKey) -> Step<u64> {
        self.find_stream(key)?.ok_or_else(|| Error::NoSuchStream(key.name.clone()).into())
    }

    /// Locks a key for this session's transaction, if it is in one. Stops the operation if
    /// another session's transaction has locked the key.
    #[inline]
    pub(in crate::ops) fn lock_key(&mut self, key: &DbKey) -> Step<()> {
        match &mut self.volatile.transaction {
            Some(open) if !open.has_all_keys && !open.keys.contains(key) => {
                if self.in_transaction {
                    open.keys.insert(key.clone());
                }
                Ok(())
            }
            Some(_) if !self.in_transaction => Err(Stop::KeyLocked),
            _ => Ok(()),
        }
    }

    /// Locks every key, for an operation on whole databases, and removes some of the streams that
    /// have expired. There may be any number, so the operation must pass over the rest.
    pub(in crate::ops) fn lock_all_keys(&mut self) -> Step<()> {
        match &mut self.volatile.transaction {
            Some(open) if self.in_transaction => open.has_all_keys = true,
            Some(_) => return Err(Stop::KeyLocked),
            None => {}
        }
        if self.defers_expiry || self.volatile.is_passive() {
            return Ok(());
        }
        for _ in 0..EXPIRIES_AT_ONCE {
            match self.state.next_expiry {
                Some((at, number)) if at < self.now => self.expire_stream(number)?,
                _ => break,
            }
        }
        Ok(())
    }

    /// The removal is valid whatever the operation does next, so it does not count as the
    /// operation's first effect, and the operation can still be retried.
    #[cold]
    fn remove_if_expired(&mut self, key: &DbKey) -> Step<()> {
        if self.defers_expiry || !self.has_expired(key) {
            return Ok(());
        }
        if let Some(number) = self.state.find(key) {
            return self.expire_stream(number);
        }
        // The effect has the key in it, and millions can fall due together, so the log's margin
        // may not hold them.
        match self.admit(Change::Freeing, key.name.len()) {
            // A read must neither wait nor fail for lack of room to remove the key, so the key is
            // only hidden. A write is run again, with `insists_on_expiry` set.
            Err(Stop::NoSpace(_)) if !self.insists_on_expiry => {
                self.defers_expiry = true;
                return Ok(());
            }
            admitted => admitted?,
        }
        let change = ValueChange::Remove { cause: KeyRemoval::Expired };
        let (database, key) = (key.database, &key.name);
        self.record(&Effect::Value { database, key, verb: Verb::None, change })
    }

    fn expire_stream(&mut self, object: u64) -> Step<()> {
        // An expiry needs no admission, so on a full disk it can come before the upgrade
        // from format 1, which has only deletions.
        let is_upgraded = self.services.log.is_upgraded();
        let cause = if is_upgraded { KeyRemoval::Expired } else { KeyRemoval::Deleted };
        self.record(&Effect::RemoveKey { object, cause })
    }

    pub fn require_group<'k>(&mut self, key: &'k DbKey, name: &'k Name) -> Step<GroupKey<'k>> {
        let stream = self.require_stream(key)?;
        if !self.state[stream].groups.contains_key(name) {
            return Err(Error::NoSuchGroup { key: key.name.clone(), group: name.clone() }.into());
        }
        Ok(GroupKey { key, stream, name })
    }

    pub(in crate::ops) fn group(&self, group: GroupKey) -> &Group {
        &self.state[group.stream].groups[group.name]
    }
}

#[cold]
fn wrong_type(key: &DbKey) -> Stop {
    Error::WrongType { key: key.name.clone() }.into()
}
