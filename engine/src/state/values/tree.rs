//! The B-tree under every value, and under the table of their keys.
//!
//! - It is **counted**: a branch knows how many entries are below each child, so that finding an
//!   entry by its rank takes logarithmic time.
//! - It is **copy-on-write**: a clone shares all nodes but the root, and an edit copies only the
//!   shared nodes on its path. Readers and checkpoints take a clone under the state lock, and
//!   go through it outside.
//! - It is **packed**: short entries have no allocation of their own.
//!
//! A tree is either sorted by head and key, or in the order that its user gives it by inserting
//! at ranks. Only a sorted one can be searched by key.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::node::{Child, Node, Place};
use super::packed::{Entry, Head, Packed};

#[derive(Debug, Clone)]
pub(super) struct Tree<H: Head, T = ()> {
    root: Node<H, T>,
    len: usize,
    weight: usize,
}

impl<H: Head, T> Default for Tree<H, T> {
    fn default() -> Self {
        Self { root: Node::default(), len: 0, weight: 0 }
    }
}

impl<H: Head, T: Clone> Tree<H, T> {
    /// A sorted tree of entries without values, made without searching for their places.
    pub fn from_sorted<'a>(keys: impl Iterator<Item = (H, &'a [u8])>) -> Self {
        let (mut len, mut weight) = (0, 0);
        let entries = keys.map(|(head, key)| Entry::new(head, key, &[]));
        let entries = entries.inspect(|it| (len, weight) = (len + 1, weight + it.weight()));
        let root = Node::from_sorted(entries);
        Self { root, len, weight }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// An estimate of the memory that the tree takes, without what its objects point to. The
    /// nodes and their spare room add about a quarter to the entries.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.weight + (self.weight / 4).min(self.len * 64)
    }

    pub fn root(&self) -> &Node<H, T> {
        &self.root
    }

    /// The leaf that has `place`, and the index there.
    #[inline]
    fn descend(&self, mut place: Place<H>) -> (&Packed<H, T>, Result<usize, usize>) {
        let mut node = &self.root;
        while !node.is_leaf() {
            node = &node.children[node.child_at(&mut place)].node;
        }
        (&node.entries, node.index_of(place))
    }

    #[inline]
    pub fn get(&self, place: Place<H>) -> Option<Entry<'_, H, &T>> {
        if self.len == 0 {
            return None;
        }
        let (leaf, index) = self.descend(place);
        index.ok().map(|index| leaf.get(index))
    }

    pub fn object_mut(&mut self, mut place: Place<H>) -> Option<&mut T> {
        let mut node = &mut self.root;
        while !node.is_leaf() {
            let index = node.child_at(&mut place);
            node = Arc::make_mut(&mut node.children[index].node);
        }
        let index = node.index_of(place).ok()?;
        node.entries.object_mut(index)
    }

    /// How many entries of a sorted tree are below this head and key.
    pub fn rank(&self, head: H, key: &[u8]) -> usize {
        let (mut node, mut place, mut rank) = (&self.root, Place::Key(head, key), 0);
        while !node.is_leaf() {
            let index = node.child_at(&mut place);
            rank += node.children[..index].iter().map(|it| it.len).sum::<usize>();
            node = &node.children[index].node;
        }
        rank + node.index_of(place).unwrap_or_else(|index| index)
    }

    /// The rank of an entry in a tree that is not sorted. It looks at every head.
    pub fn position(&self, head: H, key: &[u8]) -> Option<usize> {
        let mut rank = 0;
        while rank < self.len {
            let (leaf, _) = self.descend(Place::Rank(rank));
            match leaf.position(head, key) {
                Some(index) => return Some(rank + index),
                None => rank += leaf.len(),
            }
        }
        None
    }

    /// The entries at those of `ranks` that exist.
    pub fn range(&self, ranks: Range<usize>) -> Iter<'_, H, T> {
        let ranks = ranks.start.min(self.len)..ranks.end.min(self.len);
        Iter { tree: self, ranks, leaf: &self.root.entries, leaf_ranks: 0..0 }
    }

    pub fn iter(&self) -> Iter<'_, H, T> {
        self.range(0..self.len)
    }

    /// Inserts before the entry at `rank`, or at the end.
    pub fn insert_at(&mut self, rank: usize, entry: Entry<'_, H, T>) {
        self.weight += entry.weight();
        self.edit(Place::Rank(rank), |leaf, index| {
            leaf.insert(index.unwrap_or_else(|end| end), entry);
        });
    }

    /// Puts `entry` at `place`. If that replaces an entry, returns what `read` makes of that
    /// one's value, and its object.
    #[inline]
    pub fn put<R>(
        &mut self,
        place: Place<H>,
        entry: Entry<'_, H, T>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Option<(R, Option<T>)> {
        self.weight += entry.weight();
        let (weight, old) = self.edit(place, |leaf, index| match index {
            Ok(index) => {
                let old = leaf.get(index);
                Some((old.weight(), (read(old.value), leaf.replace(index, entry))))
            }
            Err(index) => {
                leaf.insert(index, entry);
                None
            }
        })?;
        self.weight -= weight;
        Some(old)
    }

    /// Adds an entry without a value to a sorted tree.
    pub fn add(&mut self, head: H, key: &[u8]) {
        self.put(Place::Key(head, key), Entry::new(head, key, &[]), |_| ());
    }

    /// Removes the entry at `place`, and returns what [`put`](Self::put) would.
    pub fn take<R>(
        &mut self,
        place: Place<H>,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Option<(R, Option<T>)> {
        let (weight, old) = self.edit(place, |leaf, index| {
            let index = index.ok()?;
            let old = leaf.get(index);
            Some((old.weight(), (read(old.value), leaf.remove(index..index + 1))))
        })?;
        self.weight -= weight;
        Some(old)
    }

    pub fn remove(&mut self, place: Place<H>) -> bool {
        self.take(place, |_| ()).is_some()
    }

    /// Removes the entries at those of `ranks` that exist, a leaf at a time.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        let kept = self.len - self.range(ranks.clone()).len();
        while self.len > kept {
            let count = self.len - kept;
            self.weight -= self.edit(Place::Rank(ranks.start), |leaf, index| {
                let start = index.unwrap_or_else(|end| end);
                let removed = start..leaf.len().min(start + count);
                let weight = removed.clone().map(|it| leaf.get(it).weight()).sum::<usize>();
                leaf.remove(removed);
                weight
            });
        }
    }

    #[inline]
    fn edit<R>(
        &mut self,
        place: Place<H>,
        change: impl FnOnce(&mut Packed<H, T>, Result<usize, usize>) -> R,
    ) -> R {
        let (result, added) = self.root.edit(place, change);
        self.len = self.len.wrapping_add_signed(added);
        if self.root.is_overfull() {
            let node = Arc::new(mem::take(&mut self.root));
            self.root.children.push(Child { len: self.len, node });
            self.root.split_child(0);
        } else if self.root.children.len() == 1 {
            self.root = Arc::unwrap_or_clone(self.root.children.remove(0).node);
        }
        result
    }
}

/// The entries at some ranks.
#[derive(Debug, Clone)]
pub(super) struct Iter<'a, H: Head, T> {
    tree: &'a Tree<H, T>,
    ranks: Range<usize>,
    /// The leaf that was used last, and the ranks of its entries.
    leaf: &'a Packed<H, T>,
    leaf_ranks: Range<usize>,
}

impl<'a, H: Head, T: Clone> Iter<'a, H, T> {
    #[inline]
    fn at(&mut self, rank: usize) -> Entry<'a, H, &'a T> {
        if !self.leaf_ranks.contains(&rank) {
            let (leaf, index) = self.tree.descend(Place::Rank(rank));
            let start = rank - index.unwrap_or_else(|end| end);
            (self.leaf, self.leaf_ranks) = (leaf, start..start + leaf.len());
        }
        self.leaf.get(rank - self.leaf_ranks.start)
    }
}

impl<'a, H: Head, T: Clone> Iterator for Iter<'a, H, T> {
    type Item = Entry<'a, H, &'a T>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.ranks.next().map(|rank| self.at(rank))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl<H: Head, T: Clone> DoubleEndedIterator for Iter<'_, H, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.ranks.next_back().map(|rank| self.at(rank))
    }
}

impl<H: Head, T: Clone> ExactSizeIterator for Iter<'_, H, T> {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::prelude::*;

    use super::*;

    type Row = ((u8, Vec<u8>), (Vec<u8>, Option<u32>));

    fn contents(tree: &Tree<u8, u32>) -> Vec<Row> {
        let row = |it: Entry<u8, &u32>| {
            ((it.head, it.key.to_vec()), (it.value.to_vec(), it.object.copied()))
        };
        assert_eq!(tree.weight, tree.iter().map(|it| it.weight()).sum());
        tree.iter().map(row).collect()
    }

    fn bytes(random: &mut StdRng) -> Vec<u8> {
        let start = if random.random_ratio(1, 8) { random.random_range(100..300) } else { 0 };
        [vec![b'k'; start], random.random_range(0..4000).to_string().into_bytes()].concat()
    }

    #[test]
    fn a_sorted_tree_agrees_with_a_map_and_leaves_its_clones_alone() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut tree, mut model) = (Tree::<u8, u32>::default(), BTreeMap::new());
        let mut clones = Vec::new();
        for step in 0..30_000 {
            let (head, key) = (random.random_range(0..3), bytes(&mut random));
            let place = Place::Key(head, &key);
            if random.random_ratio(if step < 15_000 { 9 } else { 1 }, 10) {
                let (value, object) = (bytes(&mut random), (step % 7 == 0).then_some(step));
                let entry = Entry { head, key: &key, value: &value, object };
                let old = tree.put(place, entry, <[u8]>::to_vec);
                assert_eq!(old, model.insert((head, key), (value, object)));
            } else {
                assert_eq!(tree.take(place, <[u8]>::to_vec), model.remove(&(head, key)));
            }
            if step % 3000 == 0 {
                let key = bytes(&mut random);
                assert_eq!(tree.rank(1, &key), model.range(..(1, key)).count());
                clones.push((tree.clone(), Vec::from_iter(model.clone())));
            }
        }
        assert!(
            clones.iter().any(|(it, _)| it.root.children.iter().any(|it| !it.node.is_leaf())),
            "it is deep"
        );
        for (tree, model) in clones {
            assert_eq!(contents(&tree), model);
        }
        for (head, key) in model.keys() {
            assert!(tree.remove(Place::Key(*head, key)));
        }
        assert!(tree.root.is_leaf() && (tree.len, tree.weight) == (0, 0));
    }

    #[test]
    fn a_tree_by_rank_agrees_with_a_vector() {
        let mut random = StdRng::seed_from_u64(2);
        let (mut tree, mut model) = (Tree::<u8, u32>::default(), Vec::<Row>::new());
        for round in 0..40 {
            for _ in 0..if round < 20 { 600 } else { 20 } {
                let ranks = [0, model.len(), random.random_range(0..=model.len())];
                let (rank, key) = (ranks[round % 3], bytes(&mut random));
                tree.insert_at(rank, Entry::new(0, &key, b"v"));
                model.insert(rank, ((0, key), (b"v".to_vec(), None)));
            }
            let start = random.random_range(0..=model.len());
            let end = start + random.random_range(0..if round < 20 { 200 } else { 4000 });
            tree.remove_range(start..end);
            model.drain(start..end.min(model.len()));
            let backwards = tree.range(start / 2..start).rev().map(|it| it.key);
            assert!(backwards.eq(model[start / 2..start].iter().rev().map(|it| &it.0.1[..])));
            let key = bytes(&mut random);
            assert_eq!(tree.position(0, &key), model.iter().position(|it| it.0.1 == key));
        }
        assert_eq!(contents(&tree), model);
    }
}
