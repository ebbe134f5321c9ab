//! Sorted sets.

use crate::api::Database;
use crate::error::Result;
use crate::ops::DbKey;
use crate::ops::values::{
    Destination, Direction, Interval, Members, Operands, Operator, RangeQuery, Sample, Scanner,
    ScoreCondition, ScoreCounts, Weighting,
};

/// The sorted set that a key holds at the time of each call. A missing key is an empty one.
#[derive(Debug)]
pub struct SortedSet<'a> {
    database: &'a Database,
    key: DbKey,
    reports_misses: bool,
}

#[doc(hidden)]
impl Database {
    /// The sorted set with this key. It need not exist yet.
    #[inline]
    pub fn sorted_set(&self, key: &[u8]) -> SortedSet<'_> {
        SortedSet { database: self, key: self.db_key(key), reports_misses: false }
    }

    /// The sorted sets and plain sets with these keys, as they are now.
    pub fn scored_operands<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> Result<Operands> {
        let keys = Vec::from_iter(keys.map(|key| self.db_key(key)));
        self.session.run(|op| op.scored_operands(&keys))
    }
}

#[allow(clippy::len_without_is_empty, reason = "an empty set is a missing key")]
impl SortedSet<'_> {
    /// Makes a store report the sources that it finds missing, as
    /// [`Key::report_if_missing`](crate::Key::report_if_missing) does, ahead of its own events.
    pub fn reporting_misses(self, reports_misses: bool) -> Self {
        Self { reports_misses, ..self }
    }

    /// Gives each member its score in turn, where `condition` holds.
    pub fn add(&self, members: &[(&[u8], f64)], condition: ScoreCondition) -> Result<ScoreCounts> {
        self.database.session.run(|op| op.put_scores(&self.key, members, condition))
    }

    /// Adds to a member's score, which starts at 0. Returns the sum, if `condition` holds for it.
    pub fn increment(
        &self,
        member: &[u8],
        increment: f64,
        condition: ScoreCondition,
    ) -> Result<Option<f64>> {
        self.database.session.run(|op| op.increment_score(&self.key, member, increment, condition))
    }

    /// Removes members, and counts those that it had.
    pub fn remove<'m>(&self, members: impl Iterator<Item = &'m [u8]> + Clone) -> Result<usize> {
        self.database.session.run(|op| op.remove_scored(&self.key, members.clone()))
    }

    /// Removes the members in `interval`, and counts them.
    pub fn remove_range(&self, interval: &Interval) -> Result<usize> {
        self.database.session.run(|op| op.remove_interval(&self.key, interval))
    }

    /// Replaces whatever the key holds with a combination of sorted sets and plain sets, and
    /// returns its size.
    pub fn store<'k>(
        &self,
        operator: Operator,
        keys: impl Iterator<Item = &'k [u8]>,
        weighting: &Weighting,
    ) -> Result<usize> {
        let keys = Vec::from_iter(keys.map(|key| self.database.db_key(key)));
        self.database
            .session
            .run(|op| op.store_sorted_set(self.destination(), operator, &keys, weighting))
    }

    /// Replaces whatever the key holds with a range of the sorted set with the key `source`, and
    /// returns its size.
    pub fn store_range(&self, source: &[u8], query: &RangeQuery) -> Result<usize> {
        let source = self.database.db_key(source);
        self.database.session.run(|op| op.store_range(self.destination(), &source, query))
    }

    /// Counts the members.
    pub fn len(&self) -> Result<usize> {
        self.database.session.run(|op| op.sorted_set_len(&self.key))
    }

    /// Counts the members in `interval`.
    pub fn count(&self, interval: &Interval) -> Result<usize> {
        self.database.session.run(|op| op.count_interval(&self.key, interval))
    }

    /// The member's score, if it is one.
    pub fn score(&self, member: &[u8]) -> Result<Option<f64>> {
        self.database.session.run(|op| op.score(&self.key, member))
    }

    /// The score of each of these members.
    pub fn scores<'m>(
        &self,
        members: impl Iterator<Item = &'m [u8]> + Clone,
    ) -> Result<Vec<Option<f64>>> {
        self.database.session.run(|op| op.scores(&self.key, members.clone()))
    }

    /// How many members come before this one in `direction`, and its score.
    pub fn rank(&self, member: &[u8], direction: Direction) -> Result<Option<(usize, f64)>> {
        self.database.session.run(|op| op.member_rank(&self.key, member, direction))
    }

    /// The members that `query` asks for.
    pub fn range(&self, query: &RangeQuery) -> Result<Members> {
        self.database.session.run(|op| op.sorted_set_range(&self.key, query))
    }

    /// Members picked at random.
    pub fn sample(&self, sample: Sample) -> Result<Members> {
        self.database.session.run(|op| op.sample_sorted_set(&self.key, sample))
    }

    /// The sorted set as it is now, for one page of a scan.
    pub fn scanner(&self) -> Result<Scanner> {
        self.database.session.run(|op| op.sorted_set_scanner(&self.key))
    }

    fn destination(&self) -> Destination<'_> {
        Destination { key: &self.key, reports_misses: self.reports_misses }
    }
}
