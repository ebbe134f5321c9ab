//! Databases, and the keys of the streams in one.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::incremental_map::IncrementalMap;
use super::scan::scan_hash;
use crate::format::{Decoded, Malformed};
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

/// The number of a keyspace's database. All its streams share it, so that a swap of two databases
/// need not visit them.
#[derive(Debug, Clone, Default)]
pub(super) struct SharedDatabase(Arc<AtomicU8>);

impl SharedDatabase {
    #[inline]
    pub fn get(&self) -> u8 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, database: u8) {
        self.0.store(database, Relaxed);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Keyspace {
    pub(super) database: SharedDatabase,
    numbers: IncrementalMap<Name, u64>,
    by_name: BTreeSet<Name>,
    by_hash: BTreeSet<(u32, Name)>,
    /// How many keys have an expiry time, and the sum of those times.
    pub expiring: u64,
    pub expiry_sum: u128,
}

impl Keyspace {
    pub(super) fn new(database: u8) -> Self {
        let keyspace = Self::default();
        keyspace.database.set(database);
        keyspace
    }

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
        self.by_hash.insert((scan_hash(name), name.clone()));
    }

    pub fn remove(&mut self, name: &Name) {
        self.numbers.remove(name);
        self.by_name.remove(name);
        self.by_hash.remove(&(scan_hash(name), name.clone()));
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

    /// The keys whose hashes are `hash` or more, in the order of their hashes.
    pub fn hashed_from(&self, hash: u32) -> impl Iterator<Item = &(u32, Name)> {
        self.by_hash.range((hash, Name::new(""))..)
    }
}

impl DbKey {
    pub fn new(database: u8, name: impl AsRef<[u8]>) -> Self {
        Self { database, name: Name::new(name) }
    }
}

/// A database's index in an array of the numbered ones and then the system's.
#[inline]
pub(super) fn slot(database: u8) -> usize {
    usize::from(database).min(DATABASES)
}

pub(super) fn database_in(slot: usize) -> u8 {
    if slot < DATABASES { slot as u8 } else { SYSTEM_DATABASE }
}

#[inline]
pub(super) fn known(database: u8) -> Decoded<u8> {
    if usize::from(database) < DATABASES || database == SYSTEM_DATABASE {
        Ok(database)
    } else {
        Err(Malformed("a record names an unknown database"))
    }
}
