//! A hash map that grows a little at a time.
//!
//! The standard map moves all its entries when it grows, which for a million keys would
//! hold the state lock for a tenth of a second.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::mem;

/// How many entries one step moves to the new table. A map with no more entries than this is
/// rehashed all at once.
const STEP_ENTRIES: usize = 2048;
/// One step runs after every this many inserts, so the move ends long before the new table is
/// full.
const STEP_INSERTS: usize = 64;

#[derive(Debug)]
pub(super) struct IncrementalMap<K, V, S = RandomState> {
    table: HashMap<K, V, S>,
    /// The previous table, with the entries that have yet to be moved.
    outgrown: HashMap<K, V, S>,
    inserts: usize,
}

impl<K, V, S: Default> Default for IncrementalMap<K, V, S> {
    fn default() -> Self {
        Self { table: HashMap::default(), outgrown: HashMap::default(), inserts: 0 }
    }
}

impl<K: Hash + Eq, V, S: BuildHasher + Default> IncrementalMap<K, V, S> {
    pub fn len(&self) -> usize {
        self.table.len() + self.outgrown.len()
    }

    #[inline(always)]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match self.table.get(key) {
            None if !self.outgrown.is_empty() => self.outgrown.get(key),
            found => found,
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match self.table.get_mut(key) {
            None if !self.outgrown.is_empty() => self.outgrown.get_mut(key),
            found => found,
        }
    }

    /// Adds an entry whose key is not yet present.
    pub fn insert(&mut self, key: K, value: V) {
        let len = self.table.len();
        if len == self.table.capacity() && len > STEP_ENTRIES && self.outgrown.is_empty() {
            let larger = HashMap::with_capacity_and_hasher(2 * len, S::default());
            self.outgrown = mem::replace(&mut self.table, larger);
        }
        self.table.insert(key, value);
        self.inserts += 1;
        if self.inserts.is_multiple_of(STEP_INSERTS) && self.outgrown.capacity() > 0 {
            self.table.extend(self.outgrown.extract_if(|_, _| true).take(STEP_ENTRIES));
            if self.outgrown.is_empty() {
                self.outgrown = HashMap::default();
            }
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.table.remove(key).or_else(|| self.outgrown.remove(key))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.table.values().chain(self.outgrown.values())
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn agrees_with_a_hash_map_and_never_moves_many_entries_at_once() {
        let mut random = StdRng::seed_from_u64(3);
        let (mut map, mut model) = (IncrementalMap::<u64, u64>::default(), HashMap::new());
        for key in 0..40_000 {
            let capacity = map.table.capacity();
            map.insert(key, key + 1);
            model.insert(key, key + 1);
            if map.table.capacity() > 2 * capacity - capacity / 8 {
                assert!(map.table.len() <= STEP_ENTRIES + 1, "it grew at once at {key}");
            }
            let other = random.random_range(0..=key);
            assert_eq!(map.get(&other), model.get(&other));
            if key % 4 == 0 {
                assert_eq!(map.remove(&other), model.remove(&other));
            }
        }
        assert_eq!((map.len(), map.values().sum::<u64>()), (model.len(), model.values().sum()));
        assert!(map.outgrown.is_empty());
    }
}
