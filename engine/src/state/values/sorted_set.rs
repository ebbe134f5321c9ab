//! Sorted sets. No score is NaN, and a negative zero is kept as zero.

use std::ops::Range;

use super::node::Place;
use super::packed::Entry;
use super::tree::Tree;
use crate::state::scan::{page, scan_hash};

/// Up to this size, a member is found by looking at all of them.
const UNINDEXED_MEMBERS: usize = 128;

#[derive(Debug, Clone, Default)]
pub(crate) struct SortedSet {
    /// The heads are the scores' [`sortable`] forms, and the keys are the members.
    pub(super) by_score: Tree<u64>,
    /// The members by hash, with those same heads as their values.
    pub(super) by_member: Option<Box<Tree<u32>>>,
}

impl SortedSet {
    pub fn len(&self) -> usize {
        self.by_score.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.by_score.bytes() + self.by_member.as_ref().map_or(0, |it| it.bytes())
    }

    #[inline]
    fn head(&self, member: &[u8]) -> Option<u64> {
        match &self.by_member {
            Some(index) => Some(head_in(index.get(Place::Key(scan_hash(member), member))?.value)),
            None => self.by_score.iter().find(|it| it.key == member).map(|it| it.head),
        }
    }

    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.head(member).map(score_of)
    }

    /// The member's rank and score.
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        self.head(member).map(|head| (self.by_score.rank(head, member), score_of(head)))
    }

    /// How many members have a score below `score`, or with `or_equal` not above it.
    pub fn count_below(&self, score: f64, or_equal: bool) -> usize {
        self.by_score.rank(sortable(score).saturating_add(or_equal.into()), b"")
    }

    /// How many members sort before `member`, or with `or_equal` not after it. That means
    /// something only if all scores are the same.
    pub fn count_before(&self, member: &[u8], or_equal: bool) -> usize {
        let is_before = |(it, _): (&[u8], f64)| it < member || (or_equal && it == member);
        super::partition_point(self.len(), |rank| self.nth(rank).is_some_and(is_before))
    }

    pub fn nth(&self, rank: usize) -> Option<(&[u8], f64)> {
        self.by_score.get(Place::Rank(rank)).map(|it| (it.key, score_of(it.head)))
    }

    /// The members and scores at those of `ranks` that exist.
    pub fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        self.by_score.range(ranks).map(|it| (it.key, score_of(it.head)))
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    /// The next cursor, and about `count` members from `cursor` on. A small set comes whole.
    pub fn scan(&self, cursor: u64, count: usize) -> (u64, Vec<(&[u8], f64)>) {
        let Some(index) = &self.by_member else {
            return (0, self.iter().collect());
        };
        let start = u32::try_from(cursor).map_or(self.len(), |hash| index.rank(hash, b""));
        let members = index.range(start..self.len());
        page(members.map(|it| (it.head, (it.key, score_of(head_in(it.value))))), count)
    }

    /// Adds a member or changes its score, and says whether it was added.
    pub fn insert(&mut self, member: &[u8], score: f64) -> bool {
        let head = sortable(score);
        let old = match &mut self.by_member {
            Some(index) => put_in_index(index, member, head),
            None => self.head(member),
        };
        if old != Some(head) {
            old.inspect(|old| _ = self.by_score.remove(Place::Key(*old, member)));
            self.by_score.add(head, member);
        }
        if self.by_member.is_none() && self.len() > UNINDEXED_MEMBERS {
            let index = self.by_member.insert(Box::default());
            self.by_score.iter().for_each(|it| _ = put_in_index(index, it.key, it.head));
        }
        old.is_none()
    }

    pub(super) fn remove(&mut self, member: &[u8]) {
        let head = match &mut self.by_member {
            Some(index) => {
                index.take(Place::Key(scan_hash(member), member), head_in).map(|(head, _)| head)
            }
            None => self.head(member),
        };
        head.inspect(|head| _ = self.by_score.remove(Place::Key(*head, member)));
    }

    pub(super) fn remove_range(&mut self, ranks: Range<usize>) {
        if let Some(index) = &mut self.by_member {
            for Entry { key, .. } in self.by_score.range(ranks.clone()) {
                index.remove(Place::Key(scan_hash(key), key));
            }
        }
        self.by_score.remove_range(ranks);
    }
}

/// Returns the member's former head.
#[inline]
fn put_in_index(index: &mut Tree<u32>, member: &[u8], head: u64) -> Option<u64> {
    let (hash, value) = (scan_hash(member), head.to_le_bytes());
    let old = index.put(Place::Key(hash, member), Entry::new(hash, member, &value), head_in);
    old.map(|(head, _)| head)
}

#[inline]
pub(super) fn head_in(value: &[u8]) -> u64 {
    u64::from_le_bytes(value.try_into().unwrap_or_default())
}

const SIGN: u64 = 1 << 63;

/// An integer that sorts as `score` does.
#[inline]
pub(super) fn sortable(score: f64) -> u64 {
    // Adding zero turns a negative zero into the positive one.
    let bits = (score + 0.0).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

#[inline]
fn score_of(head: u64) -> f64 {
    f64::from_bits(if head & SIGN == 0 { !head } else { head & !SIGN })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::prelude::*;

    use super::*;

    #[test]
    fn agrees_with_a_sorted_vector_before_and_after_it_is_indexed() {
        let scores = [f64::NEG_INFINITY, -2.5, -0.0, 0.0, 5e-324, 1.0, 1e300, f64::INFINITY];
        let mut random = StdRng::seed_from_u64(4);
        let (mut set, mut model) = (SortedSet::default(), BTreeMap::new());
        for _ in 0..700 {
            let member = random.random_range(0..400).to_string().into_bytes();
            let score = *scores.choose(&mut random).unwrap();
            if random.random_ratio(1, 5) {
                set.remove(&member);
                model.remove(&member);
            } else {
                assert_eq!(
                    set.insert(&member, score),
                    model.insert(member.clone(), score).is_none()
                );
            }
            let mut sorted = Vec::from_iter(model.iter().map(|(it, score)| (&it[..], *score)));
            sorted.sort_by(|one, other| one.1.partial_cmp(&other.1).unwrap());
            assert_eq!(Vec::from_iter(set.iter()), sorted);
            let rank = sorted.iter().position(|it| it.0 == member);
            assert_eq!(set.rank(&member), rank.map(|rank| (rank, sorted[rank].1)));
            assert_eq!(set.count_below(score, false), sorted.partition_point(|it| it.1 < score));
            assert_eq!(set.count_below(score, true), sorted.partition_point(|it| it.1 <= score));
        }
        let removed = set.nth(20).unwrap().0.to_vec();
        set.remove_range(10..60);
        assert_eq!((set.score(&removed), set.scan(0, 1000).1.len()), (None, model.len() - 50));
    }
}
