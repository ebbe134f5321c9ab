//! A hash table that grows and shrinks one small shard at a time, by linear hashing.
//!
//! A plain table moves all its entries when it grows, which for a million keys would hold the
//! state lock for a tenth of a second, and it never gives memory back.

use std::mem;

use hashbrown::HashTable;

/// A shard is split when the shards have more entries than this on average, and two are merged
/// when they have under a quarter of it.
const SHARD_ENTRIES: usize = 1024;

/// The caller hashes the keys, and tells apart the values whose hashes are equal.
#[derive(Debug)]
pub(super) struct ShardedTable<V> {
    /// Never empty. Each value has its hash beside it, so that moving it reads no key.
    shards: Vec<HashTable<(u64, V)>>,
    /// The bits that can number every shard.
    mask: usize,
    len: usize,
}

impl<V> Default for ShardedTable<V> {
    fn default() -> Self {
        Self { shards: vec![HashTable::new()], mask: 0, len: 0 }
    }
}

impl<V> ShardedTable<V> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// A shard's own table goes by the lowest and the highest bits, so this takes middle ones.
    #[inline(always)]
    fn shard_of(&self, hash: u64) -> usize {
        let at = (hash >> 32) as usize & self.mask;
        if at < self.shards.len() { at } else { at & (self.mask >> 1) }
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(&V) -> bool) -> Option<&V> {
        let shard = &self.shards[self.shard_of(hash)];
        shard.find(hash, |it| it.0 == hash && is_it(&it.1)).map(|it| &it.1)
    }

    #[inline(always)]
    pub fn find_mut(&mut self, hash: u64, is_it: impl Fn(&V) -> bool) -> Option<&mut V> {
        let at = self.shard_of(hash);
        self.shards[at].find_mut(hash, |it| it.0 == hash && is_it(&it.1)).map(|it| &mut it.1)
    }

    /// Adds a value whose key is not yet present.
    pub fn insert(&mut self, hash: u64, value: V) {
        self.put((hash, value));
        self.len += 1;
        if self.len > self.shards.len() * SHARD_ENTRIES {
            self.split();
        }
    }

    pub fn remove(&mut self, hash: u64, is_it: impl Fn(&V) -> bool) -> Option<V> {
        let at = self.shard_of(hash);
        let found = self.shards[at].find_entry(hash, |it| it.0 == hash && is_it(&it.1));
        let ((_, value), _) = found.ok()?.remove();
        self.len -= 1;
        if self.len < (self.shards.len() - 1) * (SHARD_ENTRIES / 4) {
            self.merge();
        }
        Some(value)
    }

    fn put(&mut self, entry: (u64, V)) {
        let at = self.shard_of(entry.0);
        self.shards[at].insert_unique(entry.0, entry, |it| it.0);
    }

    /// Adds a shard, which takes half the entries of the one whose number differs in the top bit.
    #[cold]
    fn split(&mut self) {
        let new = self.shards.len();
        self.mask = (new + 1).next_power_of_two() - 1;
        let source = &mut self.shards[new & (self.mask >> 1)];
        let half = source.len() / 2;
        let entries = mem::replace(source, HashTable::with_capacity(half));
        self.shards.push(HashTable::with_capacity(half));
        entries.into_iter().for_each(|entry| self.put(entry));
    }

    /// Undoes the last split.
    #[cold]
    fn merge(&mut self) {
        let entries = self.shards.pop().unwrap_or_default();
        self.mask = self.shards.len().next_power_of_two() - 1;
        entries.into_iter().for_each(|entry| self.put(entry));
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn it_finds_every_value_while_it_grows_and_shrinks_by_small_shards() {
        let mut random = StdRng::seed_from_u64(3);
        // Each hash has two values.
        let hashes = Vec::from_iter((0..20_000).map(|_| random.random::<u64>()));
        let (mut table, count) = (ShardedTable::default(), 2 * hashes.len());
        let has = |table: &ShardedTable<usize>, key: usize| {
            table.find(hashes[key / 2], |it| *it == key).is_some()
        };
        for key in 0..count {
            assert!(!has(&table, key));
            table.insert(hashes[key / 2], key);
            assert!(has(&table, random.random_range(0..=key)));
        }
        assert!(table.shards.iter().all(|it| it.len() < 3 * SHARD_ENTRIES));
        for key in 0..count {
            assert!(has(&table, random.random_range(key..count)));
            assert_eq!(table.remove(hashes[key / 2], |it| *it == key), Some(key));
            assert!(!has(&table, key));
        }
        assert_eq!((table.len(), table.shards.len()), (0, 1));
    }
}
