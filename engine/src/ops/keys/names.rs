//! What a key holds, and removing and renaming it.

use crate::format::{Effect, KeyRemoval, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Found, Op, Step};
use crate::state::DbKey;
use crate::types::KeyType;

impl Op<'_> {
    pub fn key_type(&mut self, key: &DbKey) -> Step<Option<KeyType>> {
        Ok(self.find_key(key)?.map(Found::key_type))
    }

    pub fn remove(&mut self, keys: &[DbKey]) -> Step<u64> {
        self.remove_counting(keys).map(|(removed, ..)| removed)
    }

    /// As [`remove`](Self::remove), and also counts the keys' entries and elements, and gives the
    /// index of the key that had the most. A string counts as one.
    pub fn remove_counting(&mut self, keys: &[DbKey]) -> Step<(u64, u64, usize)> {
        let mut bytes = 0;
        for key in keys {
            bytes += EFFECT_BYTES / 8 + self.find_key(key)?.map_or(0, |it| it.name_bytes(key));
        }
        self.admit(Change::Freeing, bytes)?;
        let (mut removed, mut entries, mut most, mut largest) = (0, 0, 0, 0);
        for (index, key) in keys.iter().enumerate() {
            let held = match self.found(key) {
                None => continue,
                Some(Found::Stream(stream)) => self.state[stream].len(),
                Some(Found::Value(KeyType::String)) => 1,
                Some(Found::Value(_)) => self.held(key).map_or(0, |it| it.len() as u64),
            };
            self.emit_removal(key, KeyRemoval::Deleted)?;
            (removed, entries) = (removed + 1, entries + held);
            if held > most {
                (most, largest) = (held, index);
            }
        }
        self.count_changes(removed);
        Ok((removed as u64, entries, largest))
    }

    /// Renames within a database, or moves to the same key in another. Says whether it did.
    pub fn rename(&mut self, from: &DbKey, to: &DbKey, may_replace: bool) -> Step<bool> {
        let (found, replaced) = (self.require_key(from)?, self.find_key(to)?);
        if from == to || (replaced.is_some() && !may_replace) {
            return Ok(false);
        }
        let names = found.name_bytes(from) + replaced.map_or(0, |it| it.name_bytes(to));
        self.admit(Change::Small, names + to.name.len())?;
        self.vacate(to)?;
        let (database, key) = (to.database, &to.name);
        match found {
            Found::Stream(object) => self.emit(Effect::Rename { object, database, key })?,
            Found::Value(_) => {
                self.emit_change(from, Verb::None, ValueChange::Rename { database, key })?;
            }
        }
        self.count_changes(1);
        Ok(true)
    }
}
