//! Which of a salvaged store's values may be wrong, and how.

use std::collections::BTreeMap;

use crate::types::Name;

/// How a value of a damaged store may differ from what the store last held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The key did hold this value, but may have been changed or removed since.
    Stale,
    /// Some changes to it were kept and others may not have been, so the key may never have held
    /// this very value with this expiry time.
    Partial,
}

/// `None` stands for a key whose value, or lack of one, is certain.
#[derive(Debug, Default)]
pub(super) struct Doubts {
    /// For the databases that have been cleared or changed. The others have `rest`.
    databases: BTreeMap<u8, DatabaseDoubts>,
    rest: DatabaseDoubts,
}

#[derive(Debug, Clone, Default)]
struct DatabaseDoubts {
    by_key: BTreeMap<Name, Option<Doubt>>,
    /// These two are for the keys that are not in `by_key`.
    present: Option<Doubt>,
    absent: Option<Doubt>,
}

impl Doubts {
    pub fn of(&self, database: u8, key: &[u8], is_present: bool) -> Option<Doubt> {
        let it = self.databases.get(&database).unwrap_or(&self.rest);
        it.by_key.get(key).copied().unwrap_or(if is_present { it.present } else { it.absent })
    }

    pub fn set(&mut self, database: u8, key: &[u8], doubt: Option<Doubt>) {
        let it = self.database(database);
        if doubt.or(it.present).or(it.absent).is_some() {
            it.by_key.insert(Name::new(key), doubt);
        } else {
            it.by_key.remove(key);
        }
    }

    /// Notes that some values were lost whole, so a key without one may have had one.
    pub fn doubt_absences(&mut self) {
        self.all().for_each(|it| it.absent = Some(Doubt::Stale));
    }

    /// Notes that changes were lost, which may have been to any key.
    pub fn doubt_everything(&mut self) {
        for it in self.all() {
            (it.present, it.absent) = (Some(Doubt::Stale), Some(Doubt::Stale));
            it.by_key.retain(|_, doubt| *doubt == Some(Doubt::Partial));
        }
    }

    pub fn clear(&mut self, database: u8) {
        self.databases.insert(database, DatabaseDoubts::default());
    }

    pub fn swap(&mut self, one: u8, other: u8) {
        let first = std::mem::take(self.database(one));
        let second = std::mem::replace(self.database(other), first);
        if one != other {
            self.databases.insert(one, second);
        }
    }

    /// The keys that are known to have been changed in ways that could not all be followed.
    pub fn partial_keys(&self) -> impl Iterator<Item = (u8, &Name)> {
        self.databases.iter().flat_map(|(database, it)| {
            let partial = it.by_key.iter().filter(|(_, doubt)| **doubt == Some(Doubt::Partial));
            partial.map(|(key, _)| (*database, key))
        })
    }

    fn database(&mut self, database: u8) -> &mut DatabaseDoubts {
        self.databases.entry(database).or_insert_with(|| self.rest.clone())
    }

    fn all(&mut self) -> impl Iterator<Item = &mut DatabaseDoubts> {
        self.databases.values_mut().chain([&mut self.rest])
    }
}
