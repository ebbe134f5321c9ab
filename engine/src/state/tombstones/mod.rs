//! Deleted ordinals, as runs in a treap that counts them.
//!
//! The counts make length, range counts and MAXLEN logarithmic, and let an effect be applied
//! without reading a file. Where many runs lie within one *window* of 4,096 ordinals, they give up
//! their nodes for one bitmap. So tombstones take 64 bytes for each run, and never much more than
//! a bit for each ordinal.

mod bitmap;
mod records;
mod tree;

use std::ops::Range;

use self::bitmap::{Bitmap, window_of};
use self::tree::{Node, Tree, dead, join, node_from, split, visit_long_runs, visit_within};
use crate::format::GapMap;

/// A window gets a bitmap when it has this many runs, whose nodes would be larger.
const MANY_RUNS: u64 = 10;
/// It gives the bitmap up when it has fewer than this, so that it does not go to and fro.
const FEW_RUNS: u64 = 5;

/// Adjacent runs are merged, so there is always a live ordinal between two runs. A bitmap holds
/// all the runs that lie wholly within its window, and no part of any other.
#[derive(Debug, Default)]
pub(crate) struct Tombstones(Tree);

impl Tombstones {
    pub const NONE: Self = Self(None);

    /// The number of dead ordinals.
    #[inline]
    pub fn count(&self) -> u64 {
        dead(&self.0)
    }

    /// Adds `run`, and returns the whole run that it is now part of.
    pub fn insert(&mut self, run: Range<u64>) -> Range<u64> {
        let before = self.run_from(run.start.saturating_sub(1));
        let run = before.map_or(run.start, |it| it.start.min(run.start))..self.next_live(run.end);
        let window = window_of(run.start);
        let is_within = run.end <= window.end;
        if is_within && let Some(runs) = mark(&mut self.0, &run, window.start) {
            if runs < FEW_RUNS {
                self.lay_out(&window);
            }
            return run;
        }
        let (before, after) = self.take_around(&run);
        self.0 = join(join(before, Node::leaf(run.clone(), None)), after);
        if is_within {
            let mut runs = 0;
            visit_within(&self.0, &window, &mut |it| {
                runs += u64::from(contains(&window, &it.range))
            });
            if runs >= MANY_RUNS {
                self.lay_out(&window);
            }
        }
        run
    }

    /// Empties the tree, and returns the runs before `ordinals` and those after. No run may cross
    /// either end, and no bitmap may have runs on both sides.
    fn take_around(&mut self, ordinals: &Range<u64>) -> (Tree, Tree) {
        let (before, rest) = split(self.0.take(), &|it| it.end <= ordinals.start);
        let (first, rest) = split(rest, &|it| it.start < ordinals.start);
        let (_, rest) = split(rest, &|it| it.end <= ordinals.end);
        let (last, after) = split(rest, &|it| it.start < ordinals.end);
        let remainder = |tree: Tree| {
            let mut bitmap = tree?.bitmap?;
            bitmap.set(ordinals.clone(), false);
            tree_of(bitmap)
        };
        (join(before, remainder(first)), join(remainder(last), after))
    }

    /// Gives the runs that lie wholly within `window` the form that suits their number.
    fn lay_out(&mut self, window: &Range<u64>) {
        let (before, rest) = split(self.0.take(), &|it| it.start < window.start);
        let (within, after) = split(rest, &|it| it.end <= window.end);
        let mut bitmap = Box::new(Bitmap::new(window.start));
        visit_within(&within, window, &mut |it| it.runs().for_each(|run| bitmap.set(run, true)));
        self.0 = join(join(before, tree_of(bitmap)), after);
    }

    /// Forgets the runs up to `head`, and returns the first live ordinal from there.
    pub fn advance(&mut self, head: u64) -> u64 {
        match self.run_from(0) {
            Some(first) if first.start <= head => {
                let head = self.next_live(head);
                self.0 = self.take_around(&(0..head)).1;
                head
            }
            _ => head,
        }
    }

    pub fn remove(&mut self, ordinals: Range<u64>) {
        let mut all = GapMap::default();
        all.push(ordinals.clone());
        self.subtract(&ordinals, &all);
    }

    /// Removes the tombstones of `gaps`, which are all among `ordinals`.
    pub fn subtract(&mut self, ordinals: &Range<u64>, gaps: &GapMap) {
        let (mut kept, rest) = split(self.0.take(), &|it| it.end <= ordinals.start);
        let (within, after) = split(rest, &|it| it.start < ordinals.end);
        let mut loose = Vec::new();
        visit_within(&within, ordinals, &mut |node| match node.bitmap.clone() {
            Some(mut bitmap) => {
                bitmap.clear(gaps.words_from(bitmap.base));
                kept = join(kept.take(), tree_of(bitmap));
            }
            None => {
                let mut start = gaps.next_entry(node.range.start);
                while start < node.range.end {
                    let end = gaps.next_gap(start).min(node.range.end);
                    loose.push(start..end);
                    start = gaps.next_entry(end);
                }
            }
        });
        self.0 = join(kept, after);
        loose.into_iter().for_each(|run| _ = self.insert(run));
    }

    /// A copy that has at least the runs that overlap `ordinals`.
    pub fn copy(&self, ordinals: &Range<u64>) -> Self {
        let mut copy = None;
        visit_within(&self.0, ordinals, &mut |node| {
            copy = join(copy.take(), Node::leaf(node.range.clone(), node.bitmap.clone()));
        });
        Self(copy)
    }

    pub fn next_live(&self, ordinal: u64) -> u64 {
        self.run_from(ordinal).filter(|run| run.start <= ordinal).map_or(ordinal, |run| run.end)
    }

    /// The first run that reaches past `ordinal`.
    pub fn run_from(&self, ordinal: u64) -> Option<Range<u64>> {
        let node = node_from(&self.0, ordinal)?;
        node.bitmap.as_ref().map_or_else(|| Some(node.range.clone()), |it| it.run_from(ordinal))
    }

    /// Visits the runs that overlap `ordinals` and have at least `min_len`. It skips subtrees that
    /// have none.
    pub fn for_each_long_run(
        &self,
        ordinals: &Range<u64>,
        min_len: u64,
        mut visit: impl FnMut(&Range<u64>),
    ) {
        visit_long_runs(&self.0, ordinals, min_len, &mut visit);
    }

    /// How many of `ordinals` have no tombstone.
    #[inline]
    pub fn live_in(&self, ordinals: Range<u64>) -> u64 {
        self.rank(ordinals.end).saturating_sub(self.rank(ordinals.start))
    }

    /// Adds those of `ordinals` that have no tombstone to `runs`.
    pub fn push_live_runs(&self, Range { mut start, end }: Range<u64>, runs: &mut Vec<Range<u64>>) {
        while start < end {
            let dead = self.run_from(start).unwrap_or(end..end);
            if start < dead.start {
                runs.push(start..dead.start.min(end));
            }
            start = dead.end;
        }
    }

    /// How many of the ordinals below `ordinal` have no tombstone.
    pub fn rank(&self, ordinal: u64) -> u64 {
        let (mut tree, mut dead_below) = (&self.0, 0);
        while let Some(node) = tree {
            if ordinal <= node.range.start {
                tree = &node.left;
                continue;
            }
            dead_below += dead(&node.left);
            dead_below += match &node.bitmap {
                _ if node.range.end <= ordinal => node.own_dead(),
                Some(bitmap) => bitmap.dead_below(ordinal),
                None => ordinal - node.range.start,
            };
            tree = &node.right;
        }
        ordinal - dead_below
    }

    /// The ordinal without a tombstone that has this [`rank`](Self::rank).
    pub fn select(&self, rank: u64) -> u64 {
        let (mut tree, mut dead_below) = (&self.0, 0);
        while let Some(node) = tree {
            let dead_before = dead_below + dead(&node.left);
            // Where it would be if it came before this node.
            let ordinal = rank + dead_before;
            match &node.bitmap {
                _ if ordinal < node.range.start => tree = &node.left,
                Some(bitmap) if ordinal + bitmap.dead < node.range.end => {
                    return bitmap.select(ordinal - bitmap.base);
                }
                _ => (tree, dead_below) = (&node.right, dead_before + node.own_dead()),
            }
        }
        rank + dead_below
    }
}

fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn tree_of(bitmap: Box<Bitmap>) -> Tree {
    if bitmap.runs < FEW_RUNS {
        bitmap.iter().fold(None, |tree, run| join(tree, Node::leaf(run, None)))
    } else {
        Node::leaf(bitmap.bounds(), Some(bitmap))
    }
}

/// Adds a whole run to the bitmap of the window at `base`, if there is one, and returns how many
/// runs that then has.
fn mark(tree: &mut Tree, run: &Range<u64>, base: u64) -> Option<u64> {
    let node = tree.as_mut()?;
    let runs = match &mut node.bitmap {
        Some(bitmap) if bitmap.base == base => {
            bitmap.set(run.clone(), true);
            node.range = node.range.start.min(run.start)..node.range.end.max(run.end);
            bitmap.runs
        }
        _ if run.start < node.range.start => mark(&mut node.left, run, base)?,
        _ => mark(&mut node.right, run, base)?,
    };
    node.recount();
    Some(runs)
}

#[cfg(test)]
mod tests;
