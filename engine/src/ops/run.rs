//! Runs: independent writes that are prepared without the state lock, and then made in one hold
//! of it.
//!
//! A run is not a batch. Each write is checked, and refused or made, by itself, and readers are
//! served between them, as if each had been a call of its own. They share the lock and the time,
//! and a commit too unless a reader or a subscriber comes between them.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::exec::{Op, Step, Stop};
use super::streams::KnownStream;
use super::values::{ScoreCondition, ScoreCounts};
use crate::error::Result;
use crate::format::{FieldPacker, PackedAt};
use crate::state::{DbKey, PREFETCHED_KEYS, Upcoming};
use crate::types::{AppendOptions, Appended, NewExpiry, StringWrite};

/// Writes to one database that [`Session::write_run`](crate::Session::write_run) makes together,
/// and then their outcomes. Keep one, so that its buffers are used again.
#[derive(Debug, Default)]
pub struct Run {
    database: u8,
    /// A key that consecutive writes share is here once.
    keys: Vec<DbKey>,
    /// So are the options of appends.
    options: Vec<AppendOptions>,
    writes: Vec<Write>,
    entries: FieldPacker,
    /// The strings and members of other writes.
    elements: Vec<u8>,
    outcomes: Vec<Written>,
    marks: Vec<(usize, Instant)>,
}

#[derive(Debug)]
struct Write {
    key: usize,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Append { options: usize, fields: PackedAt },
    SetString { string: Range<usize>, must_exist: Option<bool>, expiry: NewExpiry },
    PutScore { member: Range<usize>, score: f64, condition: ScoreCondition },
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
        self.options.clear();
        self.entries.clear();
        self.elements.clear();
    }

    /// Sets the options of the appends that follow. A run begins with the default ones.
    pub fn set_append_options(&mut self, options: AppendOptions) {
        self.options.push(options);
    }

    /// Adds what [`Stream::append_with`](crate::Stream::append_with) does. The entry's names and
    /// values lie at the `fields` of `bytes`, in turn.
    #[inline]
    pub fn append(&mut self, key: &[u8], bytes: &[u8], fields: &[Range<usize>]) {
        if self.options.is_empty() {
            self.set_append_options(AppendOptions::new());
        }
        let (options, fields) = (self.options.len() - 1, self.entries.pack_ranges(bytes, fields));
        self.add(key, Kind::Append { options, fields });
    }

    /// Adds what [`Strings::set`](crate::collections::Strings::set) does, with no comparison.
    pub fn set_string(
        &mut self,
        key: &[u8],
        string: &[u8],
        must_exist: Option<bool>,
        expiry: NewExpiry,
    ) {
        let string = self.keep(string);
        self.add(key, Kind::SetString { string, must_exist, expiry });
    }

    /// Adds what [`SortedSet::add`](crate::collections::SortedSet::add) does, for one member.
    pub fn put_score(&mut self, key: &[u8], member: &[u8], score: f64, condition: ScoreCondition) {
        let member = self.keep(member);
        self.add(key, Kind::PutScore { member, score, condition });
    }

    fn keep(&mut self, element: &[u8]) -> Range<usize> {
        let start = self.elements.len();
        self.elements.extend_from_slice(element);
        start..self.elements.len()
    }

    #[inline(always)]
    fn add(&mut self, key: &[u8], kind: Kind) {
        if self.keys.last().is_none_or(|last| *last.name != *key) {
            self.keys.push(DbKey::new(self.database, key));
        }
        self.writes.push(Write { key: self.keys.len() - 1, kind });
    }

    /// Takes the outcomes of the writes that were made or refused, in their order.
    pub fn take_outcomes(&mut self) -> impl ExactSizeIterator<Item = Written> {
        self.outcomes.drain(..)
    }

    /// Readings of the clock. Each has the index of the write that is charged with the time since
    /// the previous reading. The first is taken once the lock is held, and the last just before its
    /// release. Those between follow the writes that may have taken long, because they trimmed or
    /// served readers.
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

    /// Whether the write at `index` appends to the key that the one before it has.
    #[inline]
    fn repeats_stream(&self, index: usize) -> bool {
        matches!(self.writes.get(index.wrapping_sub(1)..=index), Some([before, write])
            if before.key == write.key && matches!(write.kind, Kind::Append { .. }))
    }

    /// What each write will use, but for those that repeat a stream.
    fn upcoming(&self) -> Vec<Upcoming<'_>> {
        let writes = self.writes.iter().enumerate().take(PREFETCHED_KEYS);
        let uses = writes.filter(|(index, _)| !self.repeats_stream(*index)).map(|(_, write)| {
            let (element, score) = match &write.kind {
                Kind::Append { .. } => (None, None),
                Kind::SetString { string, .. } => (Some(string), None),
                Kind::PutScore { member, score, .. } => (Some(member), Some(*score)),
            };
            let element = element.map(|it| &self.elements[it.clone()]);
            Upcoming { key: &self.keys[write.key].name, element, score }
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
        let mut likely_streams = Default::default();
        if self.state.gains_from_prefetch(run.database) {
            likely_streams = self.state.prefetch(run.database, &run.upcoming());
        }
        let mut likely_streams = likely_streams.iter().copied();
        self.admit_ahead(run.entries.bytes() + run.elements.len(), run.writes.len());
        // The stream that the last write appended to, if this one appends to it too.
        let mut same_stream = None;
        for (index, write) in run.writes.iter().enumerate() {
            let (key, mut has_trimmed) = (&run.keys[write.key], false);
            let known = match same_stream.take() {
                Some(number) => KnownStream::Sure(number),
                None if run.repeats_stream(index) => KnownStream::Likely(None),
                None => KnownStream::Likely(likely_streams.next().flatten()),
            };
            let step = match write.kind {
                Kind::Append { options, ref fields } => {
                    let (options, fields) = (&run.options[options], run.entries.get(fields));
                    let step = self.append_to(known, key, options, fields);
                    if let Ok(appended) = &step {
                        if run.repeats_stream(index + 1) {
                            same_stream = known.sure().or_else(|| self.state.find(key));
                        }
                        has_trimmed = appended.trimmed > 0;
                    }
                    self.settle(step).map(Written::Append)
                }
                Kind::SetString { ref string, must_exist, expiry } => {
                    let how = StringWrite { must_exist, expiry, ..StringWrite::default() };
                    let step = self.set_string(key, &run.elements[string.clone()], &how);
                    self.settle(step.map(|(is_set, _)| is_set)).map(Written::SetString)
                }
                Kind::PutScore { ref member, score, condition } => {
                    let member = &run.elements[member.clone()];
                    let step = self.put_scores(key, &[(member, score)], condition);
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
