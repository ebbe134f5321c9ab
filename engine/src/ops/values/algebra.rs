//! Unions, intersections and differences. They work on snapshots, and so need no lock.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::members::{Members, PLAIN_SCORE, Scored, Snapshot};
use crate::error::{Error, Result};
use crate::state::Map;

/// Each mention of a key has its own weight, and so costs a pass over its members. Past this many
/// steps, a key may be named only so often.
const MANY_STEPS: usize = 100_000;
const MAX_MENTIONS: usize = 8;

/// A way to combine sets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    /// The members that any operand has.
    Union,
    /// The members that every operand has.
    Intersection,
    /// The members that only the first operand has.
    Difference,
}

/// What a member's weighted scores amount to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Aggregate {
    /// Their sum.
    #[default]
    Sum,
    /// The lowest.
    Min,
    /// The highest.
    Max,
    /// Their sum, with every score taken as 1.
    Count,
}

/// How a union or an intersection combines scores. A difference keeps those of its first operand.
#[derive(Debug, Clone, Default)]
pub struct Weighting {
    /// The factor for each operand's scores, or 1 for an operand past the end.
    pub weights: Vec<f64>,
    /// What becomes of the products.
    pub aggregate: Aggregate,
}

impl Aggregate {
    fn weigh(self, score: f64, weight: f64) -> f64 {
        weight * if self == Self::Count { PLAIN_SCORE } else { score }
    }

    /// Only `score` can be NaN.
    fn fold(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

/// Infinities that cancel, or that have no weight, count as zero.
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// What some keys held at one moment.
#[derive(Debug, Default)]
pub struct Operands {
    /// One for each different key, in the order of their first mentions.
    pub(super) distinct: Vec<Snapshot>,
    /// For each mention of a key, its index in `distinct`.
    pub(super) mentions: Vec<usize>,
}

impl Operands {
    /// About how many members combining them visits or looks up.
    pub fn steps(&self, operator: Operator) -> usize {
        let lens = self.mentions.iter().map(|&index| self.distinct[index].len());
        let cap = match operator {
            Operator::Union => None,
            Operator::Intersection => lens.clone().min(),
            Operator::Difference => lens.clone().next(),
        };
        lens.map(|len| len.min(cap.unwrap_or(len))).fold(0, usize::saturating_add)
    }

    /// The members of the result, without regard to scores.
    pub fn combine(&self, operator: Operator) -> Members {
        let mut members = self.plain(operator);
        let integer = |(member, _): &Scored| str::from_utf8(member).ok()?.parse::<i64>().ok();
        if operator == Operator::Union
            && members.len() <= Map::ORDERED_INTEGERS
            && members.iter().all(|it| integer(it).is_some())
        {
            members.sort_by_cached_key(integer);
        }
        Members::copied(members)
    }

    /// The members of the result, in the order of their combined scores.
    pub fn combine_scores(&self, operator: Operator, weighting: &Weighting) -> Result<Members> {
        self.scored(operator, weighting).map(Members::copied)
    }

    /// The size of the intersection, or `limit` if that is less.
    pub fn count_common(&self, limit: usize) -> usize {
        self.common().take(limit).count()
    }

    pub(super) fn plain(&self, operator: Operator) -> Vec<Scored<'_>> {
        match operator {
            Operator::Union => {
                let mut seen = HashSet::with_capacity(self.longest());
                let all = self.distinct.iter().flat_map(Snapshot::iter);
                all.filter(|(member, _)| seen.insert(*member)).collect()
            }
            Operator::Intersection => self.common().collect(),
            Operator::Difference => self.only_in_first(),
        }
    }

    pub(super) fn scored(
        &self,
        operator: Operator,
        weighting: &Weighting,
    ) -> Result<Vec<Scored<'_>>> {
        let mut members = match operator {
            Operator::Union => {
                let weighted = self.weighted(operator, weighting)?;
                weighted_union(&weighted, weighting.aggregate, self.longest())
            }
            Operator::Intersection => {
                weighted_intersection(&self.weighted(operator, weighting)?, weighting.aggregate)
            }
            Operator::Difference => self.only_in_first(),
        };
        members.sort_unstable_by(|(member, score), (other, other_score)| {
            score
                .partial_cmp(other_score)
                .unwrap_or(Ordering::Equal)
                .then_with(|| member.cmp(other))
        });
        Ok(members)
    }

    fn longest(&self) -> usize {
        self.distinct.iter().map(Snapshot::len).max().unwrap_or(0)
    }

    /// Walks the smallest operand. The next smallest is the most likely to rule a member out.
    fn common(&self) -> impl Iterator<Item = Scored<'_>> {
        let mut by_size = Vec::from_iter(&self.distinct);
        by_size.sort_by_key(|it| it.len());
        let candidates = by_size.first().copied().into_iter().flat_map(Snapshot::iter);
        candidates
            .filter(move |(member, _)| by_size[1..].iter().all(|it| it.score(member).is_some()))
    }

    /// An operand that is smaller than the first is walked, and any other is probed. So each costs
    /// the lesser of the two sizes, however many there are.
    fn only_in_first(&self) -> Vec<Scored<'_>> {
        let [first, others @ ..] = &self.distinct[..] else { return Vec::new() };
        if self.mentions[1..].contains(&0) {
            return Vec::new();
        }
        let (walked, probed): (Vec<_>, Vec<_>) =
            others.iter().partition(|it| it.len() < first.len());
        let excluded: HashSet<_> =
            walked.into_iter().flat_map(Snapshot::iter).map(|it| it.0).collect();
        let is_kept = |(member, _): &Scored| {
            !excluded.contains(member) && probed.iter().all(|it| it.score(member).is_none())
        };
        first.iter().filter(is_kept).collect()
    }

    /// Each mention with its weight, smallest first. Redis adds scores in that order, which decides
    /// how a sum is rounded.
    fn weighted(&self, operator: Operator, weighting: &Weighting) -> Result<Vec<(&Snapshot, f64)>> {
        if self.steps(operator) > MANY_STEPS && self.most_mentions() > MAX_MENTIONS {
            return Err(Error::InvalidArgument(
                "a key is named too often: the limit is 8 times, once there are 100000 members to \
                 combine",
            ));
        }
        let weights = weighting.weights.iter().copied().chain(std::iter::repeat(1.0));
        let operands = self.mentions.iter().map(|&index| &self.distinct[index]);
        let mut weighted = Vec::from_iter(operands.zip(weights));
        weighted.sort_by_key(|(operand, _)| operand.len());
        Ok(weighted)
    }

    fn most_mentions(&self) -> usize {
        let mut counts = vec![0; self.distinct.len()];
        for &index in &self.mentions {
            counts[index] += usize::from(self.distinct[index].len() > 0);
        }
        counts.into_iter().max().unwrap_or(0)
    }
}

fn weighted_union<'a>(
    operands: &[(&'a Snapshot, f64)],
    aggregate: Aggregate,
    least_len: usize,
) -> Vec<Scored<'a>> {
    let mut totals = HashMap::with_capacity(least_len);
    for &(operand, weight) in operands {
        for (member, score) in operand.iter() {
            let score = zero_if_nan(aggregate.weigh(score, weight));
            totals.entry(member).and_modify(|it| *it = aggregate.fold(*it, score)).or_insert(score);
        }
    }
    totals.into_iter().collect()
}

fn weighted_intersection<'a>(
    operands: &[(&'a Snapshot, f64)],
    aggregate: Aggregate,
) -> Vec<Scored<'a>> {
    let [(smallest, weight), others @ ..] = operands else { return Vec::new() };
    let combined = |(member, score): Scored<'a>| {
        // As in Redis, a NaN among the later products is folded as it is, which a union never does.
        let first = zero_if_nan(aggregate.weigh(score, *weight));
        let total = others.iter().try_fold(first, |total, (operand, weight)| {
            Some(aggregate.fold(total, aggregate.weigh(operand.score(member)?, *weight)))
        });
        Some((member, total?))
    };
    smallest.iter().filter_map(combined).collect()
}
