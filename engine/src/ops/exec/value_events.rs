//! The events that each effect on a value raises, in the order that Redis has them.

use super::op::Op;
use crate::format::{Effect, Expiry, KeyRemoval, ValueChange, Verb};
use crate::state::DbKey;
use crate::types::{EventKind, KeyType};

impl Op<'_> {
    pub(super) fn raise_value_events(&mut self, key: DbKey, verb: Verb, change: &ValueChange) {
        let old_type = self.state.values.get(&key).map(|held| held.key_type());
        match (change, old_type) {
            // A string keeps the expiry time of the stream that it has replaced, and a restored
            // value comes with its own.
            (ValueChange::SetExpiry { .. }, _) if matches!(verb, Verb::Set | Verb::Restore) => {}
            _ if verb == Verb::Restore => {
                self.raise(key.clone(), EventKind::Created);
                self.raise_restored(&key, type_made_by(change));
            }
            (ValueChange::SetExpiry { at: Some(_) }, _) => self.raise(key, EventKind::ExpirySet),
            (ValueChange::SetExpiry { at: None }, _) => self.raise(key, EventKind::Persisted),
            (ValueChange::Remove { cause }, _) => match cause {
                KeyRemoval::Deleted => self.raise(key, EventKind::Removed),
                KeyRemoval::Expired => self.raise(key, EventKind::Expired),
                KeyRemoval::Replaced => self.open_commit().replaced = old_type,
            },
            (&ValueChange::Rename { database, key: to }, Some(key_type)) => {
                self.raise_renamed(key, DbKey::new(database, to), key_type);
            }
            (&ValueChange::Copy { database, key: to }, Some(key_type)) => {
                let to = DbKey::new(database, to);
                self.raise(to.clone(), EventKind::Created);
                self.raise_copied(&to, key_type);
            }
            _ => {
                let expires =
                    matches!(change, ValueChange::SetString { expiry: Expiry::At(_), .. });
                self.raise_changed(&key, verb, old_type, expires);
            }
        }
    }

    fn raise_changed(&mut self, key: &DbKey, verb: Verb, old_type: Option<KeyType>, expires: bool) {
        let Some((key_type, operation)) = verb.event() else {
            return;
        };
        if matches!(verb, Verb::Set | Verb::Mset) && old_type.is_some() {
            self.open_commit().replaced = old_type;
        }
        if !self.raise_if_replaced(key, key_type) && old_type.is_none() {
            self.raise(key.clone(), EventKind::Created);
        }
        if expires && verb == Verb::Mset {
            self.raise(key.clone(), EventKind::ExpirySet);
        }
        self.raise(key.clone(), EventKind::Changed { key_type, operation });
        if expires && verb != Verb::Mset {
            self.raise(key.clone(), EventKind::ExpirySet);
        }
    }

    /// Reports the removal of a collection that has lost its last element. Call this after the
    /// effect is applied.
    pub(super) fn report_if_emptied(&mut self, effect: &Effect) {
        if let Effect::Value { database, key, ref change, .. } = *effect
            && matches!(change, ValueChange::RemoveElements(_) | ValueChange::RemoveRanks(_))
            && self.state.values.table(database).get(key).is_none()
        {
            self.raise(DbKey::new(database, key), EventKind::Removed);
        }
    }
}

fn type_made_by(change: &ValueChange) -> KeyType {
    match change {
        ValueChange::PutFields(_) => KeyType::Hash,
        ValueChange::Insert { .. } => KeyType::List,
        ValueChange::AddMembers(_) => KeyType::Set,
        ValueChange::PutScores(_) => KeyType::SortedSet,
        _ => KeyType::String,
    }
}
