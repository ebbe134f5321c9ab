//! Reading, setting and removing whole strings.

use super::bytes::{Bytes, Lookup};
use crate::error::{Error, Result};
use crate::format::{Expiry, KeyRemoval, MAX_STRING_BYTES, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::state::DbKey;
use crate::types::strings::{DIGEST_DIGITS, digest};
use crate::types::{Comparison, NewExpiry, StringWrite};

/// Checks the length of a string, or of a field with its value.
#[inline]
pub(in crate::ops) fn check_length(len: usize) -> Result<()> {
    if len > MAX_STRING_BYTES {
        return Err(Error::InvalidArgument("a string or a field is over the limit of 512 MiB"));
    }
    Ok(())
}

impl Op<'_> {
    #[inline]
    pub fn get_string(&mut self, key: &DbKey) -> Step<Option<Bytes>> {
        self.find_value(key, Bytes::of)
    }

    pub fn get_strings(&mut self, keys: &[DbKey]) -> Step<Vec<Lookup>> {
        let mut found = Vec::with_capacity(keys.len());
        for key in keys {
            self.reach_key(key)?;
            found.push(match self.state.values.get(key).map(Bytes::of) {
                _ if self.is_hidden(key) => Lookup::Missing,
                Some(Some(bytes)) => Lookup::String(bytes),
                None if self.state.find(key).is_none() => Lookup::Missing,
                _ => Lookup::OtherType,
            });
        }
        Ok(found)
    }

    /// Says whether the conditions held, and returns the old string if `write` asks for it.
    #[inline]
    pub fn set_string(
        &mut self,
        key: &DbKey,
        string: &[u8],
        write: &StringWrite,
    ) -> Step<(bool, Option<Bytes>)> {
        check_length(string.len())?;
        self.reach_key(key)?;
        let old = if write.returns_old { self.get_string(key)? } else { None };
        if write.must_exist.is_some_and(|must_exist| must_exist != self.found(key).is_some()) {
            return Ok((false, old));
        }
        if let Some(comparison) = write.comparison
            && !comparison.holds_for(self.find_string(key)?)?
        {
            return Ok((false, old));
        }
        if write.expiry.has_passed(self.expiry_horizon()) {
            self.remove_reached(key)?;
        } else {
            self.admit_growth(set_bytes(key, string))?;
            self.emit_string(key, string, Verb::Set, write.expiry)?;
        }
        Ok((true, old))
    }

    /// Sets every key, or none if one of them fails `must_exist`. Says whether it did.
    pub fn set_strings(
        &mut self,
        strings: &[(DbKey, &[u8])],
        must_exist: Option<bool>,
        expiry: NewExpiry,
    ) -> Step<bool> {
        let mut bytes = 0;
        for (key, string) in strings {
            check_length(string.len())?;
            self.reach_key(key)?;
            if must_exist.is_some_and(|must_exist| must_exist != self.found(key).is_some()) {
                return Ok(false);
            }
            bytes += set_bytes(key, string);
        }
        self.admit_growth(bytes)?;
        for (key, string) in strings {
            // As in Redis, a time in the past is set like any other. A key that is named twice
            // may so have expired since it was last reached.
            self.reach_key(key)?;
            self.emit_string(key, string, Verb::Mset, expiry)?;
        }
        Ok(true)
    }

    /// Gives a key that has been reached a string, whatever it holds.
    #[inline]
    fn emit_string(&mut self, key: &DbKey, string: &[u8], verb: Verb, new: NewExpiry) -> Step<()> {
        let stream = self.state.find(key);
        let inherited = stream.and_then(|number| self.state.header(number).expires_at);
        if stream.is_some() {
            self.vacate(key)?;
        }
        let expiry = match new {
            NewExpiry::Keep => Expiry::Keep,
            new => new.time(self.now).map_or(Expiry::Never, Expiry::At),
        };
        self.emit_change(key, verb, ValueChange::SetString { string, expiry })?;
        if expiry == Expiry::Keep && inherited.is_some() {
            self.emit_change(key, Verb::Set, ValueChange::SetExpiry { at: inherited })?;
        }
        self.count_changes(1);
        Ok(())
    }

    /// Removes the string if it passes the comparison, and returns it.
    pub fn remove_string(
        &mut self,
        key: &DbKey,
        comparison: Option<Comparison>,
    ) -> Step<Option<Bytes>> {
        let Some(old) = self.get_string(key)? else {
            return Ok(None);
        };
        if !comparison.map_or(Ok(true), |it| it.holds_for(Some(&old)))? {
            return Ok(None);
        }
        self.remove_reached(key).map(|()| Some(old))
    }

    /// Returns the string, and gives it a new expiry.
    pub fn get_and_expire(&mut self, key: &DbKey, expiry: NewExpiry) -> Step<Option<Bytes>> {
        let Some(string) = self.get_string(key)? else {
            return Ok(None);
        };
        if expiry.has_passed(self.expiry_horizon()) {
            self.remove_reached(key)?;
        } else if let Some(change) = self.expiry_change(key, expiry) {
            self.admit(Change::Small, key.name.len())?;
            self.emit_change(key, Verb::None, change)?;
            self.count_changes(1);
        }
        Ok(Some(string))
    }

    pub(super) fn has_expiry(&self, key: &DbKey) -> bool {
        self.held(key).is_some_and(|held| held.expires_at.is_some())
    }

    /// The change that gives a value a new expiry, unless there is nothing to do.
    pub(super) fn expiry_change(
        &self,
        key: &DbKey,
        new: NewExpiry,
    ) -> Option<ValueChange<'static>> {
        let at = new.time(self.now);
        let changes = at.is_some() || (new == NewExpiry::Never && self.has_expiry(key));
        changes.then_some(ValueChange::SetExpiry { at })
    }

    /// Removes whatever a key that has been reached holds.
    pub(super) fn remove_reached(&mut self, key: &DbKey) -> Step<()> {
        self.admit(Change::Freeing, key.name.len())?;
        let is_removed = self.emit_removal(key, KeyRemoval::Deleted)?;
        self.count_changes(is_removed.into());
        Ok(())
    }
}

/// The room that setting a string needs. A second effect may name the key, for its expiry.
#[inline]
pub(in crate::ops) fn set_bytes(key: &DbKey, string: &[u8]) -> usize {
    2 * key.name.len() + string.len() + EFFECT_BYTES / 2
}

impl Comparison<'_> {
    pub(in crate::ops) fn holds_for(self, value: Option<&[u8]>) -> Result<bool> {
        let has_digest = |expected: &[u8]| match value {
            None => Ok(false),
            Some(value) if expected.len() == DIGEST_DIGITS => {
                Ok(expected.eq_ignore_ascii_case(digest(value).as_bytes()))
            }
            Some(_) => Err(Error::InvalidArgument("must be exactly 16 hexadecimal characters")),
        };
        Ok(match self {
            Self::Equal(expected) => value == Some(expected),
            Self::Different(expected) => value != Some(expected),
            Self::DigestEqual(expected) => has_digest(expected)?,
            Self::DigestDifferent(expected) => !has_digest(expected)?,
        })
    }
}
