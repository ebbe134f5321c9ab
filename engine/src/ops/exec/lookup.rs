//! Finds keys and groups for an operation, and locks them for its transaction.

use super::op::Op;
use super::step::{Step, Stop};
use crate::error::Error;
use crate::format::{Effect, KeyRemoval};
use crate::state::{DbKey, Group};
use crate::types::Name;

/// A group that is known to exist.
#[derive(Clone, Copy)]
pub(crate) struct GroupKey<'a> {
    pub(in crate::ops) key: &'a DbKey,
    pub(in crate::ops) stream: u64,
    pub(in crate::ops) name: &'a Name,
}

impl Op<'_> {
    /// The number of the object that has this key. Every use of a key starts here, so this is
    /// where a key is locked for a transaction, and removed if it has expired.
    #[inline(always)]
    pub fn find_key(&mut self, key: &DbKey) -> Step<Option<u64>> {
        self.lock_key(key)?;
        let Some(number) = self.state.find(key) else {
            return Ok(None);
        };
        let may_expire = self.state.expiries.first().is_some_and(|(at, _)| *at < self.now);
        if may_expire && self.state.header(number).expires_at.is_some_and(|at| at < self.now) {
            self.expire(number)?;
            return Ok(None);
        }
        Ok(Some(number))
    }

    pub(in crate::ops) fn require_key(&mut self, key: &DbKey) -> Step<u64> {
        self.find_key(key)?.ok_or_else(|| Error::NoSuchKey(key.name.clone()).into())
    }

    /// As [`find_key`](Self::find_key), but an object of another type is an error.
    #[inline]
    pub fn find_stream(&mut self, key: &DbKey) -> Step<Option<u64>> {
        match self.find_key(key)? {
            Some(number) if self.state.stream(number).is_none() => {
                Err(Error::WrongType { key: key.name.clone() }.into())
            }
            found => Ok(found),
        }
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

    /// Locks every key, for an operation on whole databases, and removes the keys that have
    /// expired.
    pub(in crate::ops) fn lock_all_keys(&mut self) -> Step<()> {
        match &mut self.volatile.transaction {
            Some(open) if self.in_transaction => open.has_all_keys = true,
            Some(_) => return Err(Stop::KeyLocked),
            None => {}
        }
        while let Some(&(_, number)) = self.state.expiries.first().filter(|(at, _)| *at < self.now)
        {
            self.expire(number)?;
        }
        Ok(())
    }

    /// Removes an expired key. The removal is valid whatever the operation does next, so it
    /// does not count as the operation's first effect, and the operation can still be retried.
    fn expire(&mut self, object: u64) -> Step<()> {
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
