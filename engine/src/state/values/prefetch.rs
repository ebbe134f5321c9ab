//! Brings what some coming operations on values need into the processor's cache.
//!
//! In a large tree the last two nodes on a path are seldom cached, and each costs several misses
//! that must wait for one another. Taking one step on every path before the next step lets the
//! misses of different paths overlap.

use std::hint::black_box;

use super::node::{Node, Place};
use super::packed::{Entry, Head};
use super::sorted_set::{head_in, sortable};
use super::table::Table;
use super::tree::Tree;
use super::value::Value;
use crate::state::prefetch::{Batch, Upcoming};
use crate::state::scan::scan_hash;

/// Values that take less memory than this stay in the cache by themselves.
const MANY_BYTES: usize = 1 << 20;

/// A place in a tree, or nothing to look for.
type Search<'t, 'k, H, T> = Option<(&'t Tree<H, T>, Place<'k, H>)>;

impl Table {
    pub fn gains_from_prefetch(&self) -> bool {
        self.bytes() >= MANY_BYTES
    }

    pub fn prefetch(&self, coming: &[Upcoming]) {
        let held = find_all(coming.iter().map(|it| Some((&self.by_hash, hashed(it.key)))));
        let coming = coming.iter().zip(held.iter().map(|it| it.as_ref().map(|it| it.object)));

        // A write to a key that is missing will add its name.
        let added = coming.clone().filter(|(it, held)| it.element.is_some() && held.is_none());
        find_all(added.map(|(it, _)| Some((&self.by_name, Place::Key((), it.key)))));

        find_all(coming.clone().map(|(it, held)| match held?? {
            Value::Hash(map) | Value::Set(map) => Some((map.by_hash()?, hashed(it.element?))),
            _ => None,
        }));

        let members = Batch::from_iter(coming.filter_map(|(it, held)| match held?? {
            Value::SortedSet(set) => Some((set, it.element?, it.score)),
            _ => None,
        }));
        let indexed = find_all(
            members.iter().map(|(set, it, _)| Some((&**set.by_member.as_ref()?, hashed(it)))),
        );
        find_all(members.iter().zip(&indexed).map(|((set, member, _), old)| {
            Some((&set.by_score, Place::Key(head_in(old.as_ref()?.value), member)))
        }));
        find_all(members.iter().map(|(set, member, score)| {
            Some((&set.by_score, Place::Key(sortable((*score)?), member)))
        }));
    }
}

fn hashed(key: &[u8]) -> Place<'_, u32> {
    Place::Key(scan_hash(key), key)
}

/// As [`Tree::get`] for each search, with all of them going down level by level.
fn find_all<'t, 'k, H: Head + 't, T: Clone + 't>(
    searches: impl Iterator<Item = Search<'t, 'k, H, T>>,
) -> Batch<Option<Entry<'t, H, &'t T>>> {
    let mut paths: Batch<_> =
        searches.map(|it| it.map(|(tree, place)| (tree.root(), place))).collect();
    loop {
        let mut has_descended = false;
        for (node, place) in paths.iter_mut().flatten().filter(|(node, _)| !node.is_leaf()) {
            *node = &node.children[node.child_at(place)].node;
            has_descended = true;
        }
        if !has_descended {
            break;
        }
        paths.iter().flatten().for_each(|(node, _)| _ = black_box(node.is_leaf()));
        paths.iter().flatten().for_each(|(node, _)| node.entries.touch_slots());
    }
    for (leaf, place) in paths.iter().flatten() {
        if let Place::Key(head, _) = place {
            leaf.entries.touch_entries_near(*head);
        }
    }
    let find =
        |(leaf, place): (&'t Node<H, T>, _)| Some(leaf.entries.get(leaf.index_of(place).ok()?));
    paths.into_iter().map(|it| it.and_then(find)).collect()
}
