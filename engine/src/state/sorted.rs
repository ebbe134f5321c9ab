//! A sorted collection in chunks.
//!
//! Pending rows arrive in order and leave roughly in order. That fills chunks
//! completely, where it would leave the nodes of a B-tree half empty.

use std::collections::VecDeque;

use crate::types::Id;

const CHUNK_ITEMS: usize = 64;

pub(crate) trait Keyed {
    type Key: Ord;

    fn key(&self) -> Self::Key;
}

impl Keyed for Id {
    type Key = Id;

    fn key(&self) -> Id {
        *self
    }
}

#[derive(Debug)]
pub(crate) struct Sorted<T> {
    /// No chunk is ever empty.
    chunks: VecDeque<VecDeque<T>>,
    len: usize,
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), len: 0 }
    }
}

impl<T: Keyed> Sorted<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<&T> {
        self.chunks.front()?.front()
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.back()?.back()
    }

    /// The chunk and slot of the first item at or after `key`.
    fn seek(&self, key: &T::Key) -> Option<(usize, usize)> {
        if self.last()?.key() < *key {
            return None;
        }
        if self.first()?.key() >= *key {
            return Some((0, 0));
        }
        let chunk =
            self.chunks.partition_point(|chunk| chunk.back().is_some_and(|it| it.key() < *key));
        Some((chunk, self.chunks[chunk].partition_point(|it| it.key() < *key)))
    }

    fn find(&self, key: &T::Key) -> Option<(usize, usize)> {
        self.seek(key).filter(|&(chunk, slot)| self.chunks[chunk][slot].key() == *key)
    }

    pub fn get(&self, key: &T::Key) -> Option<&T> {
        self.find(key).map(|(chunk, slot)| &self.chunks[chunk][slot])
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flatten()
    }

    pub fn iter_from(&self, key: &T::Key) -> impl Iterator<Item = &T> + use<'_, T> {
        let (chunk, slot) = self.seek(key).unwrap_or((self.chunks.len(), 0));
        self.chunks.range(chunk..).flatten().skip(slot)
    }

    /// The caller must leave the keys as they are.
    pub fn iter_mut_from(&mut self, key: &T::Key) -> impl Iterator<Item = &mut T> + use<'_, T> {
        let (chunk, slot) = self.seek(key).unwrap_or((self.chunks.len(), 0));
        self.chunks.range_mut(chunk..).flatten().skip(slot)
    }

    /// Adds an item whose key is not yet present.
    pub fn insert(&mut self, item: T) {
        self.len += 1;
        let Some((chunk, slot)) = self.seek(&item.key()) else {
            match self.chunks.back_mut() {
                Some(last) if last.len() < CHUNK_ITEMS => last.push_back(item),
                _ => self.chunks.push_back(VecDeque::from([item])),
            }
            return;
        };
        let (mut chunk, mut slot) = (chunk, slot);
        if self.chunks[chunk].len() == CHUNK_ITEMS {
            let upper = self.chunks[chunk].split_off(CHUNK_ITEMS / 2);
            self.chunks.insert(chunk + 1, upper);
            if slot > CHUNK_ITEMS / 2 {
                (chunk, slot) = (chunk + 1, slot - CHUNK_ITEMS / 2);
            }
        }
        self.chunks[chunk].insert(slot, item);
    }

    pub fn remove(&mut self, key: &T::Key) -> Option<T> {
        let (at, slot) = self.find(key)?;
        self.len -= 1;
        let chunk = &mut self.chunks[at];
        let item = chunk.remove(slot);
        if chunk.is_empty() {
            self.chunks.remove(at);
            if self.chunks.len() * 8 < self.chunks.capacity().saturating_sub(8) {
                self.chunks.shrink_to_fit();
            }
        } else if chunk.len() * 8 <= chunk.capacity() && chunk.capacity() >= CHUNK_ITEMS {
            chunk.shrink_to_fit();
        }
        item
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::prelude::*;

    use super::*;

    #[test]
    fn agrees_with_a_btree() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut sorted, mut model) = (Sorted::default(), BTreeSet::new());
        for step in 0..20_000 {
            let id = Id::new(random.random_range(0..600), 0);
            let is_growing = step / 2500 % 2 == 0;
            if random.random_bool(if is_growing { 0.8 } else { 0.03 }) {
                if model.insert(id) {
                    sorted.insert(id);
                }
            } else {
                assert_eq!(sorted.remove(&id), model.take(&id));
            }
            assert_eq!(
                (sorted.len(), sorted.first(), sorted.last()),
                (model.len(), model.first(), model.last())
            );
            assert!(sorted.iter_from(&id).take(70).eq(model.range(id..).take(70)));
        }
    }
}
