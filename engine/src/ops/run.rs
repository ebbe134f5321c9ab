//! Runs: independent writes that are prepared without the state lock, and then made in one hold
//! of it.
//!
//! A run is not a batch. Each write is checked, refused or committed by itself, and readers are
//! served between them, as if each had been a call of its own. They share the lock, the time, and
//! the trip to the log's queue.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::exec::{Op, Step, Stop};
use super::values::{ScoreCondition, ScoreCounts};
use crate::error::Result;
use crate::format::PackedFields;
use crate::state::{DbKey, PREFETCHED_KEYS, Upcoming};
use crate::types::{AppendOptions, Appended, NewExpiry, StringWrite};

/// Writes to one database that [`Session::write_run`](crate::Session::write_run) makes together,
/// and then their outcomes. Keep one, so that its buffers are used again.
#[derive(Debug, Default)]
pub struct Run {
    database: u8,
    /// A key that consecutive writes share is here once.
    keys: Vec<DbKey>,
    writes: Vec<Write>,
    /// The entries' packed names.
    names: Vec<u8>,
    /// Their packed values, and the strings and members of other writes.
    values: Vec<u8>,
    outcomes: Vec<Written>,
    marks: Vec<(usize, Instant)>,
}

#[derive(Debug)]
struct Write {
    key: usize,
    values: Range<usize>,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Append { options: AppendOptions, count: usize, names: Range<usize> },
    SetString { must_exist: Option<bool>, expiry: NewExpiry },
    PutScore { score: f64, condition: ScoreCondition },
}

/// The outcome of one write of a [`Run`].
#[derive(Debug)]
pub enum Written {
    /// The entry's ID, and what its trim removed.
    Append(Result<Appended>),
    /// Whether the condition held.
    SetString(Result<bool>),
    /// Whether the member is new, or has changed.
    PutScore(Result<ScoreCounts>),
}

impl Run {
    /// More writes than this would hold the lock for longer, and save next to nothing.
    pub const MAX_WRITES: usize = PREFETCHED_KEYS;

    pub(crate) fn reset(&mut self, database: u8) {
        self.database = database;
        self.keys.clear();
        self.writes.clear();
        self.names.clear();
        self.values.clear();
    }

    /// Adds what [`Stream::append_with`](crate::Stream::append_with) does. The entry's names and
    /// values lie at the `fields` of `bytes`, in turn.
    #[inline]
    pub fn append(
        &mut self,
        key: &[u8],
        options: AppendOptions,
        bytes: &[u8],
        fields: &[Range<usize>],
    ) {
        let (names_from, values_from) = (self.names.len(), self.values.len());
        let count = PackedFields::pack_ranges(bytes, fields, &mut self.names, &mut self.values);
        let names = names_from..self.names.len();
        self.add(key, values_from, Kind::Append { options, count, names });
    }

    /// Adds what [`Strings::set`](crate::collections::Strings::set) does, with no comparison.
    pub fn set_string(
        &mut self,
        key: &[u8],
        string: &[u8],
        must_exist: Option<bool>,
        expiry: NewExpiry,
    ) {
        let from = self.values.len();
        self.values.extend_from_slice(string);
        self.add(key, from, Kind::SetString { must_exist, expiry });
    }

    /// Adds what [`SortedSet::add`](crate::collections::SortedSet::add) does, for one member.
    pub fn put_score(&mut self, key: &[u8], member: &[u8], score: f64, condition: ScoreCondition) {
        let from = self.values.len();
        self.values.extend_from_slice(member);
        self.add(key, from, Kind::PutScore { score, condition });
    }

    #[inline]
    fn add(&mut self, key: &[u8], values_from: usize, kind: Kind) {
        if self.keys.last().is_none_or(|last| *last.name != *key) {
            self.keys.push(DbKey::new(self.database, key));
        }
        let values = values_from..self.values.len();
        self.writes.push(Write { key: self.keys.len() - 1, values, kind });
    }

    /// Takes the outcomes of the writes that were made or refused, in their order.
    pub fn take_outcomes(&mut self) -> impl ExactSizeIterator<Item = Written> {
        self.outcomes.drain(..)
    }

    /// Moments at which the clock was read, each with the write that the time since the one before
    /// went to. The first is when the lock was had, and the last is just before its release. Those
    /// between follow the writes that may have taken long, because they trimmed or served readers.
    pub fn marks(&self) -> &[(usize, Instant)] {
        &self.marks
    }

    /// How long the state lock was held.
    pub fn lock_time(&self) -> Duration {
        let ends = self.marks.first().zip(self.marks.last());
        ends.map_or(Duration::ZERO, |((_, first), (_, last))| *last - *first)
    }

    pub(crate) fn forget_outcomes(&mut self) {
        self.outcomes.clear();
        self.marks.clear();
    }

    fn upcoming(&self) -> Vec<Upcoming<'_>> {
        let mut last_key = None;
        let uses = self.writes.iter().take(PREFETCHED_KEYS).filter_map(|write| {
            let is_repeat = last_key.replace(write.key) == Some(write.key);
            let (key, element) = (&*self.keys[write.key].name, &self.values[write.values.clone()]);
            Some(match write.kind {
                Kind::Append { .. } if is_repeat => return None,
                Kind::Append { .. } => Upcoming { key, ..Upcoming::default() },
                Kind::SetString { .. } => Upcoming { key, element: Some(element), score: None },
                Kind::PutScore { score, .. } => {
                    Upcoming { key, element: Some(element), score: Some(score) }
                }
            })
        });
        let mut upcoming = Vec::with_capacity(self.writes.len());
        upcoming.extend(uses);
        upcoming
    }
}

impl Op<'_> {
    /// Makes the run's writes, up to the first that would have to wait for something.
    pub fn write_run(&mut self, run: &mut Run) -> Step<()> {
        run.marks.push((0, Instant::now()));
        if self.state.gains_from_prefetch(run.database) {
            self.state.prefetch(run.database, &run.upcoming());
        }
        self.admit_ahead(run.names.len() + run.values.len(), run.writes.len());
        // The stream that the last write appended to, if this one has the same key.
        let mut same_stream = None;
        for (index, write) in run.writes.iter().enumerate() {
            let (key, values) = (&run.keys[write.key], &run.values[write.values.clone()]);
            let (known, mut has_trimmed) = (same_stream.take(), false);
            let step = match write.kind {
                Kind::Append { ref options, count, ref names } => {
                    let fields = PackedFields { count, names: &run.names[names.clone()], values };
                    let step = self.append_to(known, key, options, fields).inspect(|appended| {
                        if run.writes.get(index + 1).is_some_and(|next| next.key == write.key) {
                            same_stream = known.or_else(|| self.state.find(key));
                        }
                        has_trimmed = appended.trimmed > 0;
                    });
                    self.settle(step).map(Written::Append)
                }
                Kind::SetString { must_exist, expiry } => {
                    let how = StringWrite { must_exist, expiry, ..StringWrite::default() };
                    let step = self.set_string(key, values, &how).map(|(is_set, _)| is_set);
                    self.settle(step).map(Written::SetString)
                }
                Kind::PutScore { score, condition } => {
                    let step = self.put_scores(key, &[(values, score)], condition);
                    self.settle(step).map(Written::PutScore)
                }
            };
            match step {
                Ok(outcome) => run.outcomes.push(outcome),
                Err(broken @ Stop::Poisoned(_)) => return Err(broken),
                Err(_) => break,
            }
            if self.finish_part()? || has_trimmed {
                run.marks.push((index, Instant::now()));
            }
        }
        if !self.in_transaction {
            self.commit();
        }
        run.marks.push((run.outcomes.len().saturating_sub(1), Instant::now()));
        Ok(())
    }

    /// Makes a refusal the write's own outcome. Any other stop ends the run.
    #[inline(always)]
    fn settle<T>(&mut self, step: Step<T>) -> Step<Result<T>> {
        let stop = match step {
            Ok(value) => return Ok(Ok(value)),
            Err(stop) => stop,
        };
        self.reader.fetched.forget_wants();
        match self.all_or_nothing(Err(stop)) {
            Err(Stop::Refused(error)) => Ok(Err(error)),
            stopped => stopped,
        }
    }
}
