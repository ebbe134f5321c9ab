//! Ranges of sorted sets. Each is resolved to ranks, so an offset or a count costs no walk.

use std::ops::{Bound, Range};
use std::slice;

use super::members::{Direction, Members, Snapshot};
use crate::format::{ValueChange, Verb};
use crate::ops::exec::{Change, Op, Step};
use crate::state::{DbKey, SortedSet};

/// A run of a sorted set's members, from its low end to its high end.
#[derive(Debug, Clone, Copy)]
pub enum Interval<'a> {
    /// Both ranks are included. They count in the query's direction, and a negative one from the
    /// other end.
    Ranks(i64, i64),
    /// By score.
    Scores(Bound<f64>, Bound<f64>),
    /// By the members' bytes. This is meaningful only if they all have the same score.
    Members(LexBound<'a>, LexBound<'a>),
}

/// An end of a range of members. Either end may be either extreme.
#[derive(Debug, Clone, Copy)]
pub enum LexBound<'a> {
    /// Below every member.
    BeforeAll,
    /// At this member, which is in the range.
    Included(&'a [u8]),
    /// At this member, which is not in the range.
    Excluded(&'a [u8]),
    /// Above every member.
    AfterAll,
}

/// Which members of a sorted set to take.
#[derive(Debug, Clone, Copy)]
pub struct RangeQuery<'a> {
    /// Where they are.
    pub interval: Interval<'a>,
    /// Which end of the interval comes first.
    pub direction: Direction,
    /// How many to skip there.
    pub offset: usize,
    /// The most to take.
    pub count: usize,
}

impl Interval<'_> {
    /// The ranks, counted from the lowest score. The end is never before the start.
    fn ranks(&self, set: &SortedSet, direction: Direction) -> Range<usize> {
        let len = set.len();
        let by_score = |bound, is_end: bool| match bound {
            Bound::Included(score) => set.count_below(score, is_end),
            Bound::Excluded(score) => set.count_below(score, !is_end),
            Bound::Unbounded if is_end => len,
            Bound::Unbounded => 0,
        };
        let by_member = |bound, is_end: bool| match bound {
            LexBound::BeforeAll => 0,
            LexBound::Included(member) => set.count_before(member, is_end),
            LexBound::Excluded(member) => set.count_before(member, !is_end),
            LexBound::AfterAll => len,
        };
        let by_rank = |rank: i64, is_end: bool| {
            let rank = if rank < 0 { rank + len as i64 } else { rank };
            rank.saturating_add(is_end.into()).clamp(0, len as i64) as usize
        };
        let (start, end) = match (*self, direction) {
            (Self::Ranks(first, last), Direction::Ascending) => {
                (by_rank(first, false), by_rank(last, true))
            }
            (Self::Ranks(first, last), Direction::Descending) => {
                (len - by_rank(last, true), len - by_rank(first, false))
            }
            (Self::Scores(low, high), _) => (by_score(low, false), by_score(high, true)),
            (Self::Members(low, high), _) => (by_member(low, false), by_member(high, true)),
        };
        start..end.max(start)
    }
}

impl RangeQuery<'_> {
    pub(super) fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let within = self.interval.ranks(set, self.direction);
        let skipped = self.offset.min(within.len());
        let taken = self.count.min(within.len() - skipped);
        let start = match self.direction {
            Direction::Ascending => within.start + skipped,
            Direction::Descending => within.end - skipped - taken,
        };
        start..start + taken
    }
}

impl Op<'_> {
    pub fn sorted_set_range(&mut self, key: &DbKey, query: &RangeQuery) -> Step<Members> {
        let found = self.find_sorted_set(key)?;
        let run = found.map(|set| (Snapshot::Sorted(set.clone()), query.ranks(set)));
        let (snapshot, ranks) = run.unwrap_or_default();
        Ok(Members::run(snapshot, ranks, query.direction))
    }

    pub fn count_interval(&mut self, key: &DbKey, interval: &Interval) -> Step<usize> {
        Ok(self.find_interval(key, interval)?.len())
    }

    pub fn remove_interval(&mut self, key: &DbKey, interval: &Interval) -> Step<usize> {
        let ranks = self.find_interval(key, interval)?;
        if !ranks.is_empty() {
            let verb = match interval {
                Interval::Ranks(..) => Verb::Zremrangebyrank,
                Interval::Scores(..) => Verb::Zremrangebyscore,
                Interval::Members(..) => Verb::Zremrangebylex,
            };
            self.admit(Change::Freeing, key.name.len())?;
            self.emit_change(key, verb, ValueChange::RemoveRanks(slice::from_ref(&ranks).into()))?;
            self.count_changes(ranks.len());
        }
        Ok(ranks.len())
    }

    fn find_interval(&mut self, key: &DbKey, interval: &Interval) -> Step<Range<usize>> {
        let set = self.find_sorted_set(key)?;
        Ok(set.map(|set| interval.ranks(set, Direction::Ascending)).unwrap_or_default())
    }
}
