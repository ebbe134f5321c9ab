//! Deleted ordinals, as runs in a treap that counts them.
//!
//! The counts make length, range counts and MAXLEN logarithmic in the number of runs.

use std::ops::Range;

type Tree = Option<Box<Node>>;

#[derive(Debug)]
struct Node {
    run: Range<u64>,
    /// The number of dead ordinals in this subtree. `runs` is the number of runs in it.
    dead: u64,
    runs: u64,
    /// The length of the longest run in this subtree.
    longest: u64,
    left: Tree,
    right: Tree,
}

impl Node {
    fn priority(&self) -> u64 {
        let mixed = self.run.start.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    }

    fn recounted(mut self: Box<Self>) -> Tree {
        self.dead = dead(&self.left) + (self.run.end - self.run.start) + dead(&self.right);
        self.runs = runs(&self.left) + 1 + runs(&self.right);
        self.longest =
            (self.run.end - self.run.start).max(longest(&self.left).max(longest(&self.right)));
        Some(self)
    }
}

fn dead(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.dead)
}

fn runs(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.runs)
}

fn longest(tree: &Tree) -> u64 {
    tree.as_ref().map_or(0, |node| node.longest)
}

fn visit_long_runs(tree: &Tree, min_len: u64, visit: &mut impl FnMut(&Range<u64>)) {
    if let Some(node) = tree.as_ref().filter(|node| node.longest >= min_len) {
        visit_long_runs(&node.left, min_len, visit);
        if node.run.end - node.run.start >= min_len {
            visit(&node.run);
        }
        visit_long_runs(&node.right, min_len, visit);
    }
}

fn split(tree: Tree, goes_left: &impl Fn(&Range<u64>) -> bool) -> (Tree, Tree) {
    let Some(mut node) = tree else {
        return (None, None);
    };
    if goes_left(&node.run) {
        let right;
        (node.right, right) = split(node.right.take(), goes_left);
        (node.recounted(), right)
    } else {
        let left;
        (left, node.left) = split(node.left.take(), goes_left);
        (left, node.recounted())
    }
}

fn join(left: Tree, right: Tree) -> Tree {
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

/// Adjacent runs are merged, so there is always a live ordinal between two runs.
#[derive(Debug, Default)]
pub(crate) struct Tombstones(Tree);

impl Tombstones {
    /// The number of dead ordinals.
    pub fn count(&self) -> u64 {
        dead(&self.0)
    }

    pub fn run_count(&self) -> u64 {
        runs(&self.0)
    }

    /// Adds `run`, and returns the whole run that it is now part of.
    pub fn insert(&mut self, run: Range<u64>) -> Range<u64> {
        let (before, rest) = split(self.0.take(), &|it| it.end < run.start);
        let (touching, after) = split(rest, &|it| it.start <= run.end);
        let touching = Self(touching);
        let start = touching.run_from(0).map_or(run.start, |it| it.start.min(run.start));
        let end = touching.run_before(u64::MAX).map_or(run.end, |it| it.end.max(run.end));
        let node = Box::new(Node {
            run: start..end,
            dead: 0,
            runs: 0,
            longest: 0,
            left: None,
            right: None,
        });
        self.0 = join(join(before, node.recounted()), after);
        start..end
    }

    /// Forgets the runs up to `head`, and returns the first live ordinal from there.
    pub fn advance(&mut self, head: u64) -> u64 {
        if self.0.is_none() {
            return head;
        }
        let head = self.next_live(head);
        self.0 = split(self.0.take(), &|it| it.end <= head).1;
        head
    }

    pub fn next_live(&self, ordinal: u64) -> u64 {
        self.run_from(ordinal).filter(|run| run.start <= ordinal).map_or(ordinal, |run| run.end)
    }

    /// The first run that reaches past `ordinal`.
    pub fn run_from(&self, ordinal: u64) -> Option<Range<u64>> {
        let (mut tree, mut found) = (&self.0, None);
        while let Some(node) = tree {
            (tree, found) = if node.run.end > ordinal {
                (&node.left, Some(&node.run))
            } else {
                (&node.right, found)
            };
        }
        found.cloned()
    }

    /// The last run that starts before `ordinal`.
    pub fn run_before(&self, ordinal: u64) -> Option<Range<u64>> {
        let (mut tree, mut found) = (&self.0, None);
        while let Some(node) = tree {
            (tree, found) = if node.run.start < ordinal {
                (&node.right, Some(&node.run))
            } else {
                (&node.left, found)
            };
        }
        found.cloned()
    }

    #[cfg(test)]
    fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        std::iter::successors(self.run_from(0), |run| self.run_from(run.end))
    }

    /// Visits the runs of at least `min_len` ordinals, and skips subtrees that have none.
    pub fn for_each_long_run(&self, min_len: u64, mut visit: impl FnMut(&Range<u64>)) {
        visit_long_runs(&self.0, min_len, &mut visit);
    }

    /// How many of the ordinals below `ordinal` have no tombstone.
    pub fn rank(&self, ordinal: u64) -> u64 {
        let (mut tree, mut dead_below) = (&self.0, 0);
        while let Some(node) = tree {
            if node.run.start < ordinal {
                dead_below += dead(&node.left) + node.run.end.min(ordinal) - node.run.start;
                tree = &node.right;
            } else {
                tree = &node.left;
            }
        }
        ordinal - dead_below
    }

    /// The ordinal without a tombstone that has this [`rank`](Self::rank).
    pub fn select(&self, rank: u64) -> u64 {
        let (mut tree, mut dead_below) = (&self.0, 0);
        while let Some(node) = tree {
            let dead_before_run = dead_below + dead(&node.left);
            if node.run.start - dead_before_run <= rank {
                dead_below = dead_before_run + node.run.end - node.run.start;
                tree = &node.right;
            } else {
                tree = &node.left;
            }
        }
        rank + dead_below
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn agrees_with_a_list_of_live_ordinals() {
        let mut random = StdRng::seed_from_u64(2);
        let mut tombstones = Tombstones::default();
        let mut live: Vec<u64> = (0..500).collect();
        for _ in 0..200 {
            let start = random.random_range(0..490);
            let run = start..start + random.random_range(1..4);
            let merged = tombstones.insert(run.clone());
            live.retain(|ordinal| !run.contains(ordinal));
            assert!(live.contains(&merged.end) && !live.iter().any(|it| merged.contains(it)));
            assert_eq!(tombstones.count(), 500 - live.len() as u64);
            assert_eq!(tombstones.run_count(), tombstones.iter().count() as u64);
            let mut long = Vec::new();
            tombstones.for_each_long_run(4, |run| long.push(run.clone()));
            assert!(tombstones.iter().filter(|run| run.end - run.start >= 4).eq(long));
            for (rank, &ordinal) in (0..).zip(&live) {
                assert_eq!((tombstones.rank(ordinal), tombstones.select(rank)), (rank, ordinal));
            }
        }
        let head = tombstones.advance(250);
        live.retain(|&ordinal| ordinal >= 250);
        assert_eq!((head, tombstones.count()), (live[0], 500 - head - live.len() as u64));
    }
}
