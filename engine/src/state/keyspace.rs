//! The keys of one database.

use std::collections::BTreeSet;
use std::ops::Bound;

use super::incremental_map::IncrementalMap;
use crate::types::Name;
use crate::types::time::Millis;

/// The numbered databases.
pub(crate) const DATABASES: usize = 16;
pub(crate) const SYSTEM_DATABASE: u8 = u8::MAX;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DbKey {
    pub database: u8,
    pub name: Name,
}

#[derive(Debug, Default)]
pub(crate) struct Keyspace {
    numbers: IncrementalMap<Name, u64>,
    by_name: BTreeSet<Name>,
    /// The keys in scan order, which is by hash. A key's position depends only on the key, so a
    /// hash is a valid cursor however the keyspace changes.
    by_hash: BTreeSet<(u32, Name)>,
    /// How many keys have an expiry time, and the sum of those times.
    pub expiring: u64,
    pub expiry_sum: u128,
}

impl Keyspace {
    pub fn len(&self) -> u64 {
        self.numbers.len() as u64
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<u64> {
        self.numbers.get(name).copied()
    }

    /// The objects' numbers, in rising order.
    pub fn numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<u64> = self.numbers.values().copied().collect();
        numbers.sort_unstable();
        numbers
    }

    pub fn insert(&mut self, name: &Name, number: u64) {
        self.numbers.insert(name.clone(), number);
        self.by_name.insert(name.clone());
        self.by_hash.insert((crc32fast::hash(name), name.clone()));
    }

    pub fn remove(&mut self, name: &Name) {
        self.numbers.remove(name);
        self.by_name.remove(name);
        self.by_hash.remove(&(crc32fast::hash(name), name.clone()));
    }

    pub fn count_expiry(&mut self, old: Option<Millis>, new: Option<Millis>) {
        self.expiring = self.expiring + u64::from(new.is_some()) - u64::from(old.is_some());
        self.expiry_sum =
            self.expiry_sum + u128::from(new.unwrap_or(0)) - u128::from(old.unwrap_or(0));
    }

    pub fn range(
        &self,
        range: (Bound<&Name>, Bound<&Name>),
    ) -> impl DoubleEndedIterator<Item = &Name> {
        // The set panics on a range that runs backwards.
        let is_valid = match range {
            (Bound::Included(start), Bound::Included(end)) => start <= end,
            (
                Bound::Included(start) | Bound::Excluded(start),
                Bound::Included(end) | Bound::Excluded(end),
            ) => start < end,
            _ => true,
        };
        is_valid.then(|| self.by_name.range::<Name, _>(range)).into_iter().flatten()
    }

    /// At least `count` keys, if there are so many, and the next cursor.
    pub fn scan(&self, cursor: u64, count: usize) -> (u64, Vec<Name>) {
        let (mut names, mut last_hash) = (Vec::new(), None);
        let Ok(cursor) = u32::try_from(cursor) else {
            return (0, names);
        };
        for (hash, name) in self.by_hash.range((cursor, Name::new(""))..) {
            // A cursor cannot point between two keys with the same hash.
            if names.len() >= count && last_hash.is_some_and(|last| last != *hash) {
                return ((*hash).into(), names);
            }
            last_hash = Some(*hash);
            names.push(name.clone());
        }
        (0, names)
    }
}
