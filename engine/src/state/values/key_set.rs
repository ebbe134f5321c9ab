//! The values' tree as a sorted set of short keys, for the indexes of streams' keys.

use std::ops::Range;

use super::node::Place;
use super::tree::Tree;

/// Keys, in the order of the number that each has in front and then of their bytes.
#[derive(Debug, Default)]
pub(in crate::state) struct KeySet<H: Copy + Ord>(Tree<H>);

impl<H: Copy + Ord> KeySet<H> {
    pub fn from_sorted<'a>(keys: impl Iterator<Item = (H, &'a [u8])>) -> Self {
        Self(Tree::from_sorted(keys))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, head: H, key: &[u8]) {
        self.0.add(head, key);
    }

    pub fn remove(&mut self, head: H, key: &[u8]) {
        self.0.remove(Place::Key(head, key));
    }

    pub fn contains(&self, head: H, key: &[u8]) -> bool {
        self.0.get(Place::Key(head, key)).is_some()
    }

    /// How many keys are below this one.
    pub fn rank(&self, head: H, key: &[u8]) -> usize {
        self.0.rank(head, key)
    }

    /// The keys at those of `ranks` that exist.
    pub fn range(&self, ranks: Range<usize>) -> impl DoubleEndedIterator<Item = (H, &[u8])> {
        self.0.range(ranks).map(|entry| (entry.head, entry.key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_that_was_built_at_once_can_be_searched_and_changed() {
        for (count, width) in [(0, 5), (1, 5), (57, 5), (2745, 5), (800, 200), (200, 300)] {
            let keys = Vec::from_iter((0..count).map(|it| format!("{it:0width$}").into_bytes()));
            let mut set = KeySet::from_sorted(keys.iter().map(|key| ((), &key[..])));
            assert!(set.range(0..usize::MAX).map(|it| it.1).eq(keys.iter().map(|it| &it[..])));
            for (rank, key) in keys.iter().enumerate().rev() {
                assert_eq!((set.rank((), key), set.contains((), key)), (rank, true));
                set.remove((), key);
                set.insert((), &[b"x", &key[..]].concat());
                assert_eq!((set.len(), set.contains((), key)), (count, false));
            }
        }
    }
}
