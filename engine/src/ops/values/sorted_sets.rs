//! Setting, reading and removing the scores of named members.

use std::collections::HashMap;

use super::members::{Direction, Members, Scanner, Snapshot};
use super::sample::Sample;
use crate::error::Error;
use crate::format::{ElementList, ValueChange, Verb};
use crate::ops::exec::{Op, Step};
use crate::state::DbKey;

const NOT_A_NUMBER: Error = Error::InvalidArgument("resulting score is not a number (NaN)");

/// When a member is given its score. All that are set must hold.
#[derive(Debug, Clone, Copy, Default)]
pub struct ScoreCondition {
    /// The member is new.
    pub only_new: bool,
    /// It is not.
    pub only_existing: bool,
    /// It is new, or its score rises.
    pub only_higher: bool,
    /// It is new, or its score falls.
    pub only_lower: bool,
}

impl ScoreCondition {
    #[inline]
    fn allows(self, old: Option<f64>, new: f64) -> bool {
        let Some(old) = old else { return !self.only_existing };
        !(self.only_new || (self.only_higher && new <= old) || (self.only_lower && new >= old))
    }
}

/// What setting scores did. A member that is named twice can count twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ScoreCounts {
    /// The members that are new.
    pub added: usize,
    /// The others whose scores changed.
    pub updated: usize,
}

impl Op<'_> {
    #[inline]
    pub fn put_scores(
        &mut self,
        key: &DbKey,
        members: &[(&[u8], f64)],
        condition: ScoreCondition,
    ) -> Step<ScoreCounts> {
        self.check_memory()?;
        let set = self.find_sorted_set(key)?;
        let bytes = members.iter().map(|(member, score)| member.len() + size_of_val(score)).sum();
        let mut changes = ElementList::with_capacity(members.len(), bytes);
        let mut counts = ScoreCounts::default();
        // A member that comes again meets the score that it has just been given.
        let mut given = (members.len() > 1).then(HashMap::new);
        for &(member, score) in members {
            if score.is_nan() {
                return Err(NOT_A_NUMBER.into());
            }
            let recent = given.as_ref().and_then(|given| given.get(member).copied());
            let old = recent.or_else(|| set?.score(member));
            if old != Some(score) && condition.allows(old, score) {
                *(if old.is_some() { &mut counts.updated } else { &mut counts.added }) += 1;
                changes.push_scored(member, score);
                if let Some(given) = &mut given {
                    given.insert(member, score);
                }
            }
        }
        if !changes.is_empty() {
            self.emit_scores(key, Verb::Zadd, &changes)?;
            self.count_changes(counts.added + counts.updated);
        }
        Ok(counts)
    }

    /// Returns the new score, if `condition` allows it.
    pub fn increment_score(
        &mut self,
        key: &DbKey,
        member: &[u8],
        increment: f64,
        condition: ScoreCondition,
    ) -> Step<Option<f64>> {
        self.check_memory()?;
        let old = self.score(key, member)?;
        let score = old.map_or(increment, |old| old + increment);
        // NaN is neither higher nor lower, so those conditions let it through to its error.
        if !condition.allows(old, score) {
            return Ok(None);
        } else if score.is_nan() {
            return Err(NOT_A_NUMBER.into());
        }
        if old != Some(score) {
            let mut change = ElementList::with_capacity(1, member.len() + size_of_val(&score));
            self.emit_scores(key, Verb::Zincr, change.push_scored(member, score))?;
            self.count_changes(1);
        }
        Ok(Some(score))
    }

    #[inline]
    fn emit_scores(&mut self, key: &DbKey, verb: Verb, scores: &ElementList) -> Step<()> {
        self.admit_growth(key.name.len() + scores.bytes())?;
        self.emit_change(key, verb, ValueChange::PutScores(scores.as_elements()))
    }

    pub fn remove_scored<'m>(
        &mut self,
        key: &DbKey,
        members: impl Iterator<Item = &'m [u8]>,
    ) -> Step<usize> {
        let Some(set) = self.find_sorted_set(key)? else { return Ok(0) };
        let present = members.filter(|member| set.score(member).is_some()).collect();
        let len = set.len();
        self.remove_present(key, Verb::Zrem, &present, len)
    }

    pub fn sorted_set_len(&mut self, key: &DbKey) -> Step<usize> {
        Ok(self.find_sorted_set(key)?.map_or(0, |set| set.len()))
    }

    pub fn score(&mut self, key: &DbKey, member: &[u8]) -> Step<Option<f64>> {
        Ok(self.find_sorted_set(key)?.and_then(|set| set.score(member)))
    }

    pub fn scores<'m>(
        &mut self,
        key: &DbKey,
        members: impl Iterator<Item = &'m [u8]>,
    ) -> Step<Vec<Option<f64>>> {
        let set = self.find_sorted_set(key)?;
        Ok(members.map(|member| set?.score(member)).collect())
    }

    /// The member's rank and score.
    pub fn member_rank(
        &mut self,
        key: &DbKey,
        member: &[u8],
        direction: Direction,
    ) -> Step<Option<(usize, f64)>> {
        let Some(set) = self.find_sorted_set(key)? else { return Ok(None) };
        Ok(set.rank(member).map(|(rank, score)| match direction {
            Direction::Ascending => (rank, score),
            Direction::Descending => (set.len() - 1 - rank, score),
        }))
    }

    /// As in Redis, a sample of all the members starts with the highest score.
    pub fn sample_sorted_set(&mut self, key: &DbKey, sample: Sample) -> Step<Members> {
        Ok(Members::sample(self.sorted_set_snapshot(key)?, sample, Direction::Descending)?)
    }

    pub fn sorted_set_scanner(&mut self, key: &DbKey) -> Step<Scanner> {
        self.sorted_set_snapshot(key).map(Scanner)
    }

    fn sorted_set_snapshot(&mut self, key: &DbKey) -> Step<Snapshot> {
        Ok(self.find_sorted_set(key)?.cloned().map_or(Snapshot::Missing, Snapshot::Sorted))
    }
}
