//! Removing and renaming keys.

use crate::format::Effect;
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::state::DbKey;
use crate::types::EventKind;

impl Op<'_> {
    pub fn remove(&mut self, keys: &[DbKey]) -> Step<u64> {
        for key in keys {
            self.find(key)?;
        }
        self.admit(Change::Freeing, keys.len() * EFFECT_BYTES / 8)?;
        let mut removed = 0;
        for key in keys {
            if let Some(stream) = self.state.find(key) {
                self.remove_stream(key, stream)?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    pub(super) fn remove_stream(&mut self, key: &DbKey, stream: u64) -> Step<()> {
        self.emit(Effect::RemoveStream { stream })?;
        self.touch(key);
        self.announce(key, 1, || EventKind::Removed);
        Ok(())
    }

    /// Renames within a database, or moves to the same key in another. Says whether it did.
    pub fn rename(&mut self, from: &DbKey, to: &DbKey, may_replace: bool) -> Step<bool> {
        let (stream, replaced) = (self.require(from)?, self.find(to)?);
        if from == to || (replaced.is_some() && !may_replace) {
            return Ok(false);
        }
        self.admit(Change::Small, to.name.len())?;
        if let Some(stream) = replaced {
            self.emit(Effect::RemoveStream { stream })?;
        }
        self.emit(Effect::Rename { stream, database: to.database, key: &to.name })?;
        self.touch(from);
        self.touch(to);
        let is_move = from.database != to.database;
        self.announce(to, 0, || EventKind::Created);
        self.announce(
            from,
            0,
            || {
                if is_move { EventKind::MovedFrom } else { EventKind::RenamedFrom }
            },
        );
        self.announce(to, 1, || if is_move { EventKind::MovedTo } else { EventKind::RenamedTo });
        if replaced.is_some() {
            self.announce(to, 0, || EventKind::Overwritten);
        }
        Ok(true)
    }
}
