//! Restores values, expiry times, and whole keys in one commit.

use super::checks::{MAX_DUMP_BYTES, TOO_LARGE};
use super::model::{Dump, RestoreOptions};
use super::restore_stream::Part;
use super::value::Value;
use crate::error::Error;
use crate::format::{Effect, Expiry, KeyRemoval, Notice, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Found, Op, Step};
use crate::state::{DbKey, Held};
use crate::types::Id;
use crate::types::time::{LATEST, Millis};

impl Op<'_> {
    /// Says whether the key was free or could be replaced.
    pub fn restore(&mut self, key: &DbKey, dump: &Dump, options: &RestoreOptions) -> Step<bool> {
        let bytes = dump.bytes();
        let earlier_bytes = self.own_transaction().map_or(0, |open| open.copied.1);
        if options.is_limited {
            self.check_memory()?;
            if earlier_bytes + bytes as u64 > MAX_DUMP_BYTES as u64 {
                return Err(TOO_LARGE.into());
            }
        }
        let is_taken = self.find_key(key)?.is_some();
        if is_taken && !options.replace {
            return Ok(false);
        }
        self.check_dump(dump)?;
        if !options.keeps_expired && options.expires_at.is_some_and(|at| at <= self.now) {
            self.admit(Change::Freeing, key.name.len())?;
            self.emit_removal(key, KeyRemoval::Deleted)?;
            self.count_changes(is_taken.into());
            return Ok(true);
        }
        self.admit(Change::Append, 3 * key.name.len() + 8 * EFFECT_BYTES + bytes)?;

        if let Some(open) = self.own_transaction().filter(|_| options.is_limited) {
            open.copied.1 += bytes as u64;
        }
        self.count_changes(1);
        self.vacate(key)?;
        match dump {
            Dump::Value(value) => {
                self.emit_change(key, Verb::Restore, change_for(value, 0))?;
                self.emit_expiry_of(key, Verb::Restore, options.expires_at)?;
            }
            Dump::Stream(entries, state) => {
                let stream = self.create_stream(key)?;
                self.emit_notice(stream, Notice::CopyBegun)?;
                self.emit_part(stream, Part::Entries(entries))?;
                Part::of_state(state).try_for_each(|part| self.emit_part(stream, part))?;
                self.emit_expiry_of(key, Verb::Restore, options.expires_at)?;
                self.emit_notice(stream, Notice::Restored)?;
            }
        }
        Ok(true)
    }

    fn check_dump(&self, dump: &Dump) -> Result<(), Error> {
        match dump {
            Dump::Value(value) if value.is_empty_collection() => {
                Err(Error::InvalidArgument("a collection needs at least one element"))
            }
            Dump::Value(value) => value.check(),
            Dump::Stream(entries, state) => {
                entries.check(Id::MIN, self.max_entry_bytes())?;
                state.check(entries.len() as u64, entries.last_id())
            }
        }
    }

    /// Sets a string, or adds to a collection.
    pub fn restore_value(&mut self, key: &DbKey, value: &Value) -> Step<()> {
        value.check()?;
        if self.find_key(key)?.is_some_and(|found| found.key_type() != value.key_type()) {
            return Err(Error::WrongType { key: key.name.clone() }.into());
        }
        if value.is_empty_collection() {
            return Ok(());
        }
        self.admit(Change::Append, key.name.len() + value.bytes())?;
        self.count_changes(1);
        let len = self.held(key).map_or(0, Held::len);
        self.emit_change(key, Verb::None, change_for(value, len))
    }

    pub fn restore_expiry(&mut self, key: &DbKey, at: Millis) -> Step<()> {
        let found = self.require_key(key)?;
        self.admit(Change::Small, found.name_bytes(key))?;
        self.count_changes(1);
        self.emit_expiry_of(key, Verb::None, Some(at))
    }

    /// Gives a key that was built in pieces its name and its expiry time together, if that name
    /// is free. Says whether it was.
    pub fn publish(&mut self, draft: &DbKey, key: &DbKey, at: Option<Millis>) -> Step<bool> {
        self.admit(Change::Small, draft.name.len() + 2 * key.name.len() + EFFECT_BYTES)?;
        if !self.rename(draft, key, false)? {
            return Ok(false);
        }
        self.emit_expiry_of(key, Verb::None, at).map(|()| true)
    }

    fn emit_expiry_of(&mut self, key: &DbKey, verb: Verb, at: Option<Millis>) -> Step<()> {
        let at = at.map(|at| at.min(LATEST));
        match self.found(key).filter(|_| at.is_some()) {
            Some(Found::Stream(object)) => self.emit(Effect::SetExpiry { object, at }),
            Some(Found::Value(_)) => self.emit_change(key, verb, ValueChange::SetExpiry { at }),
            None => Ok(()),
        }
    }
}

/// The change that adds `value` to a key that has `len` elements of its type.
fn change_for(value: &Value, len: usize) -> ValueChange<'_> {
    match value {
        Value::String(string) => ValueChange::SetString { string, expiry: Expiry::Never },
        Value::List(items) => ValueChange::Insert { index: len, elements: items.elements() },
        Value::Set(items) => ValueChange::AddMembers(items.elements()),
        Value::Hash(items) => ValueChange::PutFields(items.elements()),
        Value::SortedSet(items) => ValueChange::PutScores(items.elements()),
    }
}
