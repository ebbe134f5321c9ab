//! A cache with a limit on the total weight of its values. It evicts by the CLOCK algorithm.

use std::collections::VecDeque;
use std::hash::Hash;

use super::number_map::NumberMap;

pub(super) struct Cache<K, V> {
    budget: usize,
    weight: usize,
    slots: NumberMap<K, Slot<V>>,
    /// Each key exactly once, in the order in which eviction will consider them.
    hand: VecDeque<K>,
}

struct Slot<V> {
    value: V,
    weight: usize,
    used: bool,
}

impl<K: Copy + Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(budget: usize) -> Self {
        Self { budget, weight: 0, slots: NumberMap::default(), hand: VecDeque::new() }
    }

    /// Returns all that it holds, and is then empty.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.budget))
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn get(&mut self, key: &K) -> Option<V> {
        let slot = self.slots.get_mut(key)?;
        slot.used = true;
        Some(slot.value.clone())
    }

    /// Returns what was evicted, for the caller to drop once it has let go of its lock.
    #[must_use]
    pub fn insert(&mut self, key: K, value: V, weight: usize) -> Vec<V> {
        if weight > self.budget {
            return Vec::new();
        }
        let mut evicted = Vec::new();
        self.weight += weight;
        match self.slots.insert(key, Slot { value, weight, used: true }) {
            Some(old) => self.retire(old, &mut evicted),
            None => self.hand.push_back(key),
        }
        while self.weight > self.budget
            && let Some(key) = self.hand.pop_front()
        {
            if self.slots.get_mut(&key).is_some_and(|slot| std::mem::take(&mut slot.used)) {
                self.hand.push_back(key);
            } else if let Some(slot) = self.slots.remove(&key) {
                self.retire(slot, &mut evicted);
            }
        }
        evicted
    }

    fn retire(&mut self, slot: Slot<V>, evicted: &mut Vec<V>) {
        self.weight -= slot.weight;
        evicted.push(slot.value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let slot = self.slots.remove(key)?;
        self.hand.retain(|other| other != key);
        self.weight -= slot.weight;
        Some(slot.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_within_its_budget_and_keeps_what_is_used() {
        let mut cache = Cache::new(40);
        for key in 0..5_u64 {
            drop(cache.insert(key, key, 10));
        }
        for key in 5..100 {
            assert_eq!(cache.get(&3), Some(3));
            assert_eq!(cache.insert(key, key, 10).len(), 1);
            assert_eq!(cache.weight(), 40);
        }
        assert!(cache.insert(100, 100, 41).is_empty());
        assert_eq!((cache.get(&100), cache.remove(&3), cache.weight()), (None, Some(3), 30));
    }
}
