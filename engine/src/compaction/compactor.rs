//! Which streams are looked at and when, and what is remembered of them in between.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::listing::Listing;
use super::plan::{Candidate, Goal, Job, eases_limit, frees_room, is_sparse, jobs};
use super::survey::Survey;
use super::worker::Worker;
use crate::checkpoint::{Turn, Turns};
use crate::error::{Error, Result};
use crate::format::FileId;
use crate::state::{Budget, LEAST_WASTE, Measure, Stream};
use crate::storage::{SegmentRef, Source};

/// A stream that keeps losing entries is put off for up to this many rounds, because what is
/// copied now might be dead a moment later. And every so many rounds, the streams with dead bytes
/// are looked at again, in case a limit or the end of the disk has come near.
const PATIENCE: u64 = 10;

#[derive(Default)]
pub(crate) struct Compactor {
    /// The streams that this round has yet to look at.
    due: BTreeSet<u64>,
    rounds: u64,
    /// The streams that had dead entries in their files when they were last looked at.
    watched: BTreeMap<u64, Watch>,
}

#[derive(Default)]
struct Watch {
    deaths: u64,
    times_put_off: u64,
    surveys: BTreeMap<FileId, Survey>,
}

/// What should be done for one stream.
#[derive(Default)]
pub(crate) struct Plan {
    pub jobs: Vec<Job>,
    pub thins_tails: bool,
}

impl Compactor {
    /// Starts a round, unless one is under way. Returns whether it has anything to look at.
    pub fn begin_round(&mut self, turns: &mut impl Turns, with_all: bool) -> Result<bool> {
        if self.due.is_empty() || with_all {
            self.rounds += 1;
            self.due.append(&mut turns.take(|turn| mem::take(&mut turn.state.files.with_deletes))?);
            if with_all || self.rounds.is_multiple_of(PATIENCE) {
                self.due.extend(self.watched.keys());
            }
        }
        Ok(!self.due.is_empty())
    }

    /// The round's next stream that could have too many dead bytes.
    pub fn next_due<T: Turns>(&mut self, worker: &mut Worker<T>) -> Result<Option<u64>> {
        let slack = worker.sizes.stream_slack();
        let is_large = |stream: &Stream| {
            let bytes = stream.extents.bytes();
            bytes.segments > 0
                || bytes.tails > slack
                || stream.size_limit().is_some_and(|limit| bytes.stored() >= limit)
        };
        while !self.due.is_empty() {
            let found = worker.turns.take(|Turn { state, budget, .. }| {
                while budget.try_spend(Budget::OBJECT) {
                    let number = self.due.pop_first()?;
                    if state.stream(number).is_some_and(is_large)
                        || self.watched.contains_key(&number)
                    {
                        return Some(number);
                    }
                }
                None
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Has the next round look at the stream.
    pub fn defer(turns: &mut impl Turns, stream: u64) -> Result<()> {
        turns.take(|turn| _ = turn.state.files.with_deletes.insert(stream))
    }

    /// Leaves a segment alone for as long as it loses no more entries.
    pub fn note_damage(&mut self, segment: &SegmentRef) {
        if let Some(watch) = self.watched.get_mut(&segment.stream) {
            watch.surveys.entry(segment.file()).and_modify(|it| it.is_damaged = true);
        }
    }

    /// A job is no larger than `room`, unless it has only one segment. With `may_wait`, a stream
    /// that has just lost entries may be put off.
    pub fn plan<T: Turns>(
        &mut self,
        worker: &mut Worker<T>,
        stream: u64,
        (goal, room): (Goal, u64),
        may_wait: bool,
    ) -> Result<Plan> {
        let listing = worker.list(stream)?;
        let Some(listing) = listing.filter(|it| it.has_deletes || goal == Goal::Erasure) else {
            self.watched.remove(&stream);
            return Ok(Plan::default());
        };
        let watch = self.watched.entry(stream).or_default();
        let is_losing = mem::replace(&mut watch.deaths, listing.deaths) != listing.deaths;
        let waits = may_wait && is_losing && watch.times_put_off < PATIENCE;
        watch.times_put_off = if waits { watch.times_put_off + 1 } else { 0 };
        if waits {
            Self::defer(&mut worker.turns, stream)?;
        }
        let goal = match goal {
            Goal::Erasure => goal,
            _ if listing.is_full && !waits => Goal::Limit,
            _ if listing.is_cramped => Goal::Room,
            Goal::Proportion if waits => return Ok(Plan::default()),
            _ => goal,
        };
        watch.survey(worker, &listing)?;
        let candidates = watch.candidates(worker, &listing, goal)?;
        let live_bytes = candidates.iter().flatten().map(|it| it.live_bytes).sum();
        let most = worker.sizes.segment_target(live_bytes, listing.limit).min(room);
        let thins_tails = goal != Goal::Erasure && has_sparse_tails(worker, &listing, goal)?;
        if watch.surveys.is_empty() && !thins_tails {
            self.watched.remove(&stream);
        }
        Ok(Plan { jobs: jobs(&candidates, most, worker.sizes), thins_tails })
    }
}

impl Watch {
    /// Keeps a survey for each segment that has dead entries.
    fn survey<T: Turns>(&mut self, worker: &mut Worker<T>, listing: &Listing) -> Result<()> {
        let mut earlier = mem::take(&mut self.surveys);
        for (extent, live) in listing.extents.iter().filter(|(it, live)| *live < it.entries()) {
            let Source::Segment(segment) = extent.source(listing.stream) else { continue };
            let mut survey = earlier.remove(&segment.file()).unwrap_or_default();
            if survey.subject != (segment.len, *live) {
                let Some(_pins) = worker.pin(&segment)? else { continue };
                worker.survey(&segment, *live, &mut survey)?;
                publish(worker, &segment, &survey)?;
            }
            self.surveys.insert(segment.file(), survey);
        }
        if listing.limit.is_none() {
            return Ok(());
        }
        let kept = self.surveys.values().filter(|it| !eases_limit(it, it.subject.0));
        let kept_bytes = kept.map(|it| it.deleted).sum();
        worker.turns.take(|turn| turn.state.note_survey(listing.stream, kept_bytes))
    }

    fn candidates<T: Turns>(
        &self,
        worker: &mut Worker<T>,
        listing: &Listing,
        goal: Goal,
    ) -> Result<Vec<Option<Candidate>>> {
        let dead_bytes: u64 = self.surveys.values().map(Survey::dead_bytes).sum();
        let bytes = listing.extents.iter().map(|(it, _)| it.bytes().segments).sum();
        let is_bloated = dead_bytes > worker.sizes.stream_slack() && is_sparse(dead_bytes, bytes);
        let mut candidates = Vec::new();
        for (extent, _) in &listing.extents {
            let Source::Segment(segment) = extent.source(listing.stream) else {
                candidates.push(None);
                continue;
            };
            let survey = self.surveys.get(&segment.file());
            let dead_bytes = survey.map_or(0, Survey::dead_bytes);
            let is_wanted = match goal {
                Goal::Erasure if survey.is_some() => true,
                Goal::Erasure => match worker.pin(&segment)? {
                    Some(_pins) => !worker.is_labelled(&segment, &listing.key)?,
                    None => false,
                },
                Goal::Room if survey.is_some_and(|it| frees_room(it, segment.len)) => true,
                Goal::Limit if survey.is_some_and(|it| eases_limit(it, segment.len)) => true,
                _ => is_bloated && is_sparse(dead_bytes, segment.len),
            };
            // An erasure must fail on damage, rather than pass over it.
            let is_usable = goal == Goal::Erasure || survey.is_none_or(|it| !it.is_damaged);
            let live_bytes = segment.len.saturating_sub(dead_bytes);
            candidates.push(is_usable.then_some(Candidate { segment, live_bytes, is_wanted }));
        }
        Ok(candidates)
    }
}

/// Tells retention by size what the survey has found.
fn publish<T: Turns>(worker: &mut Worker<T>, segment: &SegmentRef, survey: &Survey) -> Result<()> {
    let (len, live_entries) = survey.subject;
    let live_bytes = len.saturating_sub(survey.dead_bytes());
    let measure = Measure { live_entries, live_bytes, is_kept: !eases_limit(survey, len) };
    worker.turns.take(|Turn { state, .. }| {
        let Some(stream) = state.stream(segment.stream) else { return };
        let extent = stream.extents.holding(segment.span.first);
        if extent.is_some_and(|it| it.bytes().segments == len) {
            state.files.measures.insert(segment.file(), measure);
        }
    })
}

fn has_sparse_tails<T: Turns>(
    worker: &mut Worker<T>,
    listing: &Listing,
    goal: Goal,
) -> Result<bool> {
    let slack = if goal == Goal::Limit { 0 } else { worker.sizes.stream_slack() };
    let bytes = listing.extents.iter().map(|(it, _)| it.bytes().tails).sum();
    let mut dead_bytes = 0;
    for (extent, live) in listing.extents.iter().take_while(|_| bytes > slack) {
        if *live < extent.entries()
            && let Source::Block(block) = extent.source(listing.stream)
        {
            match worker.weigh_tail(&block) {
                // No checkpoint could thin the block either.
                Err(Error::Damaged(_)) => {}
                weighed => dead_bytes += weighed?,
            }
        }
    }
    Ok(match goal {
        Goal::Limit => dead_bytes * LEAST_WASTE > bytes,
        _ => dead_bytes > slack && is_sparse(dead_bytes, bytes),
    })
}
