//! Applies effects to values that may lack earlier ones, and keeps track of what that leaves in
//! doubt.
//!
//! | On a key in doubt | What is done | The key is then |
//! |---|---|---|
//! | a string is set, or the key is removed | it is applied | certain |
//! | elements are added or removed by name, or the expiry is set | it is applied | partial |
//! | a change goes by rank or offset | it is skipped, as it could hit the wrong place | as it was |
//! | the value is renamed or copied | it is applied | as its source was |

use crate::format::{Decoded, Effect, Expiry, KeyRemoval, ValueChange, Verb};
use crate::offline::doubts::{Doubt, Doubts};
use crate::state::{Held, Values};
use crate::types::KeyType;

#[derive(Default)]
pub(super) struct Applier {
    pub values: Values,
    /// A key that is partial and has no value is one whose value is known to be lost.
    pub doubts: Doubts,
}

impl Applier {
    /// An error means that the effect does not fit a value that was taken for certain.
    pub fn apply(&mut self, effect: &Effect) -> Decoded<()> {
        match *effect {
            Effect::Value { database, key, verb, ref change } => {
                if let Some(target) = change.target() {
                    return self.transfer((database, key), target, effect);
                }
                if self.doubt(database, key).is_some() {
                    self.apply_in_doubt(database, key, verb, change);
                    return Ok(());
                }
                let applied = self.apply_as_it_is(effect);
                self.doubts.set(database, key, applied.is_err().then_some(Doubt::Partial));
                return applied;
            }
            Effect::ClearDatabase { database } => self.doubts.clear(database),
            Effect::SwapDatabases { one, other } => self.doubts.swap(one, other),
            _ => {}
        }
        self.apply_as_it_is(effect)
    }

    pub fn apply_as_it_is(&mut self, effect: &Effect) -> Decoded<()> {
        self.values.apply(effect, &mut Vec::new())
    }

    pub fn held(&self, database: u8, key: &[u8]) -> Option<Held<'_>> {
        self.values.table(database).get(key)
    }

    pub fn doubt(&self, database: u8, key: &[u8]) -> Option<Doubt> {
        self.doubts.of(database, key, self.held(database, key).is_some())
    }

    /// Removes the key's value, if it has one, and takes its absence for certain.
    pub fn remove(&mut self, database: u8, key: &[u8]) {
        let change = ValueChange::Remove { cause: KeyRemoval::Deleted };
        let _ = self.apply_as_it_is(&Effect::Value { database, key, verb: Verb::None, change });
        self.doubts.set(database, key, None);
    }

    /// Follows a rename or a copy. Either proves that its target was free.
    fn transfer(&mut self, from: (u8, &[u8]), to: (u8, &[u8]), effect: &Effect) -> Decoded<()> {
        let doubt = self.doubt(from.0, from.1);
        self.remove(to.0, to.1);
        let applied = self.apply_as_it_is(effect);
        // A stale value is one that its old key had. The new key may never have had it.
        self.doubts.set(
            to.0,
            to.1,
            (doubt.is_some() || applied.is_err()).then_some(Doubt::Partial),
        );
        if matches!(effect, Effect::Value { change: ValueChange::Rename { .. }, .. }) {
            self.remove(from.0, from.1);
        }
        if doubt.is_some() { Ok(()) } else { applied }
    }

    fn apply_in_doubt(&mut self, database: u8, key: &[u8], verb: Verb, change: &ValueChange) {
        let doubt = match *change {
            ValueChange::Remove { .. } => return self.remove(database, key),
            ValueChange::SetString { expiry: Expiry::Keep, .. } => Some(Doubt::Partial),
            ValueChange::SetString { .. } => None,
            // A push to the end is at the list's length, so this one made the list.
            ValueChange::Insert { index: 0, .. } if verb == Verb::Rpush => {
                self.remove(database, key);
                None
            }
            _ => {
                // A value of another type must have been removed by a lost change.
                if self.held(database, key).is_some_and(|it| !fits(change, it.key_type())) {
                    self.remove(database, key);
                }
                if goes_by_position(change) {
                    if self.held(database, key).is_none() {
                        self.doubts.set(database, key, Some(Doubt::Partial));
                    }
                    return;
                }
                Some(Doubt::Partial)
            }
        };
        // This fails only if there is no value to change.
        let _ = self.apply_as_it_is(&Effect::Value { database, key, verb, change: change.clone() });
        self.doubts.set(database, key, doubt);
    }
}

fn goes_by_position(change: &ValueChange) -> bool {
    use ValueChange::{Insert, RemoveRanks, SetElement, WriteString};
    matches!(change, WriteString { .. } | Insert { .. } | SetElement { .. } | RemoveRanks(_))
}

fn fits(change: &ValueChange, key_type: KeyType) -> bool {
    use KeyType::{Hash, List, Set, SortedSet, String};
    match change {
        ValueChange::WriteString { .. } => key_type == String,
        ValueChange::PutFields(_) => key_type == Hash,
        ValueChange::AddMembers(_) => key_type == Set,
        ValueChange::PutScores(_) => key_type == SortedSet,
        ValueChange::RemoveElements(_) => matches!(key_type, Hash | Set | SortedSet),
        ValueChange::Insert { .. } | ValueChange::SetElement { .. } => key_type == List,
        ValueChange::RemoveRanks(_) => matches!(key_type, List | SortedSet),
        _ => true,
    }
}
