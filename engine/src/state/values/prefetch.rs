//! Brings what some coming operations on values need into the processor's cache.
//!
//! In a large tree the last two nodes on a path are seldom cached, and each costs several misses
//! that must wait for one another. Taking one step on every path before the next step lets the
//! misses of different paths overlap.

use std::slice;

use super::node::{Node, Place};
use super::packed::{Entry, Head};
use super::sorted_set::{head_in, sortable};
use super::table::Table;
use super::tree::Tree;
use super::value::Value;
use crate::state::cache::prefetch;
use crate::state::prefetch::{Batch, Upcoming};
use crate::state::scan::scan_hash;

/// Values that take less memory than this stay in the cache by themselves.
const MANY_BYTES: usize = 1 << 20;

/// A search on its way down a tree.
struct Path<'t, 'k, H: Head, T> {
    /// The operation that it is for.
    upcoming: &'k Upcoming<'k>,
    node: &'t Node<H, T>,
    head: H,
    key: &'k [u8],
    /// In the leaf, the first entry that may be the one.
    index: usize,
}

impl Table {
    pub fn gains_from_prefetch(&self) -> bool {
        self.bytes() >= MANY_BYTES
    }

    pub fn prefetch<'k>(&self, coming: impl Iterator<Item = &'k Upcoming<'k>>) {
        let mut keys: Batch<_> = coming.map(|it| hashed(it, &self.by_hash, it.key)).collect();
        descend(&mut keys);

        let (mut elements, mut sets, mut scores) = (Batch::new(), Batch::new(), Batch::new());
        for path in &keys {
            let (upcoming, Some(element)) = (path.upcoming, path.upcoming.element) else {
                continue;
            };
            match path.entry().and_then(|it| it.object) {
                Some(Value::Hash(map) | Value::Set(map)) => {
                    if let Some(tree) = map.by_hash() {
                        elements.push(hashed(upcoming, tree, element));
                        sets.push(None);
                    }
                }
                Some(Value::SortedSet(set)) => {
                    if let Some(index) = &set.by_member {
                        elements.push(hashed(upcoming, index, element));
                        sets.push(Some(&set.by_score));
                    }
                }
                _ => {}
            }
        }
        descend(&mut elements);

        for (path, by_score) in elements.iter().zip(sets) {
            if let Some(by_score) = by_score {
                let (old, new) = (path.entry().map(|it| head_in(it.value)), path.upcoming.score);
                for head in old.into_iter().chain(new.map(sortable)) {
                    scores.push(Path::new(path.upcoming, by_score, head, path.key));
                }
            }
        }
        descend(&mut scores);
    }
}

impl<'t, 'k, H: Head, T: Clone> Path<'t, 'k, H, T> {
    #[inline]
    fn new(upcoming: &'k Upcoming<'k>, tree: &'t Tree<H, T>, head: H, key: &'k [u8]) -> Self {
        Self { upcoming, node: tree.root(), head, key, index: 0 }
    }

    /// The entry that the path has most likely come to. Two keys seldom share a hash, and a wrong
    /// guess costs only time.
    #[inline]
    fn entry(&self) -> Option<Entry<'t, H, &'t T>> {
        let entries = &self.node.entries;
        (self.index < entries.len())
            .then(|| entries.get(self.index))
            .filter(|it| it.head == self.head)
    }
}

#[inline]
fn hashed<'t, 'k, T: Clone>(
    upcoming: &'k Upcoming<'k>,
    tree: &'t Tree<u32, T>,
    key: &'k [u8],
) -> Path<'t, 'k, u32, T> {
    Path::new(upcoming, tree, scan_hash(key), key)
}

/// Takes every path down to its entry, with all of them going level by level.
fn descend<H: Head, T: Clone>(paths: &mut [Path<H, T>]) {
    while paths.iter().any(|it| !it.node.is_leaf()) {
        for path in paths.iter_mut().filter(|it| !it.node.is_leaf()) {
            path.index = path.node.child_at(&mut Place::Key(path.head, path.key));
            prefetch(&path.node.children[path.index..=path.index]);
        }
        for path in paths.iter_mut().filter(|it| !it.node.is_leaf()) {
            path.node = &path.node.children[path.index].node;
            prefetch(slice::from_ref(path.node));
        }
        paths.iter().for_each(|it| it.node.entries.prefetch_slots());
    }
    for path in paths {
        path.index = path.node.entries.first_from(path.head);
        path.node.entries.prefetch_entry(path.index, path.head);
    }
}
