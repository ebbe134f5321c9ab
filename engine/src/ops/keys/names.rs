//! What a key holds, and removing and renaming it.

use crate::format::{Effect, KeyRemoval, Notice};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::state::{DbKey, Object};
use crate::types::KeyType;

impl Op<'_> {
    pub fn key_type(&mut self, key: &DbKey) -> Step<Option<KeyType>> {
        Ok(self.find_key(key)?.and_then(|number| self.state.object(number)).map(Object::key_type))
    }

    pub fn remove(&mut self, keys: &[DbKey]) -> Step<u64> {
        for key in keys {
            self.find_key(key)?;
        }
        self.admit(Change::Freeing, keys.len() * EFFECT_BYTES / 8)?;
        let mut removed = 0;
        for key in keys {
            if let Some(object) = self.state.find(key) {
                self.emit(Effect::RemoveKey { object, cause: KeyRemoval::Deleted })?;
                self.count_changes(1);
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// Renames within a database, or moves to the same key in another. Says whether it did.
    pub fn rename(&mut self, from: &DbKey, to: &DbKey, may_replace: bool) -> Step<bool> {
        let (object, replaced) = (self.require_key(from)?, self.find_key(to)?);
        if from == to || (replaced.is_some() && !may_replace) {
            return Ok(false);
        }
        self.admit(Change::Small, to.name.len())?;
        if let Some(object) = replaced {
            self.emit(Effect::RemoveKey { object, cause: KeyRemoval::Replaced })?;
        }
        self.emit(Effect::Rename { object, database: to.database, key: &to.name })?;
        if replaced.is_some() {
            self.emit_notice(object, Notice::Overwritten)?;
        }
        self.count_changes(1);
        Ok(true)
    }
}
