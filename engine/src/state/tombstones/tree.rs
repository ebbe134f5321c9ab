//! The treap that orders and counts tombstones.

use std::ops::Range;

use super::bitmap::Bitmap;

/// About the size of a run's record in the catalog.
pub(super) const RUN_RECORD_BYTES: u64 = 8;
/// The same for a bitmap.
pub(super) const MAP_RECORD_BYTES: u64 = 520;

pub(super) type Tree = Option<Box<Node>>;

/// One run, or a bitmap of whole runs.
#[derive(Debug)]
pub(super) struct Node {
    /// From the start of its first run to the end of its last.
    pub range: Range<u64>,
    pub bitmap: Option<Box<Bitmap>>,
    /// The number of dead ordinals in this subtree.
    dead: u64,
    /// The size of this subtree's records in the catalog.
    record_bytes: u64,
    /// No run in this subtree is longer.
    longest: u64,
    pub left: Tree,
    pub right: Tree,
}

impl Node {
    pub fn leaf(range: Range<u64>, bitmap: Option<Box<Bitmap>>) -> Tree {
        let (left, right) = (None, None);
        Box::new(Self { range, bitmap, dead: 0, record_bytes: 0, longest: 0, left, right })
            .recounted()
    }

    fn priority(&self) -> u64 {
        let key = self.bitmap.as_ref().map_or(self.range.start, |it| it.base);
        let mixed = key.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    }

    pub fn own_dead(&self) -> u64 {
        self.bitmap.as_ref().map_or(self.range.end - self.range.start, |it| it.dead)
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let alone = self.bitmap.is_none().then(|| self.range.clone());
        alone.into_iter().chain(self.bitmap.iter().flat_map(|it| it.iter()))
    }

    pub fn recount(&mut self) {
        let (runs, own_longest) =
            self.bitmap.as_ref().map_or((1, self.own_dead()), |it| (it.runs, it.longest));
        let own_bytes = MAP_RECORD_BYTES.min(runs * RUN_RECORD_BYTES);
        self.dead = dead(&self.left) + self.own_dead() + dead(&self.right);
        self.record_bytes = record_bytes(&self.left) + own_bytes + record_bytes(&self.right);
        self.longest = own_longest.max(longest(&self.left)).max(longest(&self.right));
    }

    fn recounted(mut self: Box<Self>) -> Tree {
        self.recount();
        Some(self)
    }
}

pub(super) fn dead(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.dead)
}

pub(super) fn record_bytes(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.record_bytes)
}

fn longest(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.longest)
}

/// The first node that reaches past `ordinal`.
pub(super) fn node_from(mut tree: &Tree, ordinal: u64) -> Option<&Node> {
    let mut found = None;
    while let Some(node) = tree {
        (tree, found) = if node.range.end > ordinal {
            (&node.left, Some(&**node))
        } else {
            (&node.right, found)
        };
    }
    found
}

/// Visits, in order, the nodes that overlap `ordinals`.
pub(super) fn visit_within(tree: &Tree, ordinals: &Range<u64>, visit: &mut impl FnMut(&Node)) {
    let Some(node) = tree else { return };
    if ordinals.start < node.range.start {
        visit_within(&node.left, ordinals, visit);
    }
    if ordinals.start < node.range.end && node.range.start < ordinals.end {
        visit(node);
    }
    if node.range.end < ordinals.end {
        visit_within(&node.right, ordinals, visit);
    }
}

pub(super) fn visit_long_runs(
    tree: &Tree,
    ordinals: &Range<u64>,
    min_len: u64,
    visit: &mut impl FnMut(&Range<u64>),
) {
    let Some(node) = tree.as_ref().filter(|node| node.longest >= min_len) else { return };
    let overlaps = |run: &Range<u64>| ordinals.start < run.end && run.start < ordinals.end;
    if ordinals.start < node.range.start {
        visit_long_runs(&node.left, ordinals, min_len, visit);
    }
    if overlaps(&node.range) && node.bitmap.as_ref().is_none_or(|it| it.longest >= min_len) {
        let runs = node.runs().filter(|run| run.end - run.start >= min_len && overlaps(run));
        runs.for_each(|run| visit(&run));
    }
    if node.range.end < ordinals.end {
        visit_long_runs(&node.right, ordinals, min_len, visit);
    }
}

pub(super) fn split(tree: Tree, goes_left: &impl Fn(&Range<u64>) -> bool) -> (Tree, Tree) {
    let Some(mut node) = tree else {
        return (None, None);
    };
    if goes_left(&node.range) {
        let right;
        (node.right, right) = split(node.right.take(), goes_left);
        (node.recounted(), right)
    } else {
        let left;
        (left, node.left) = split(node.left.take(), goes_left);
        (left, node.recounted())
    }
}

pub(super) fn join(left: Tree, right: Tree) -> Tree {
    match (left, right) {
        (None, tree) | (tree, None) => tree,
        (Some(mut left), Some(right)) if left.priority() > right.priority() => {
            left.right = join(left.right.take(), Some(right));
            left.recounted()
        }
        (left, Some(mut right)) => {
            right.left = join(left, right.left.take());
            right.recounted()
        }
    }
}
