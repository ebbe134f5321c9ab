//! Counts and finds a stream's live entries by their ordinals.
//!
//! [`Stream`] itself answers what memory always can. [`Ranks`] answers the rest, and asks for the
//! gap map of a fold only if the answer depends on where its gaps are.

use std::ops::Range;
use std::sync::Arc;

use super::deleted::{Fold, gaps_of};
use super::stream::Stream;
use super::tombstones::Tombstones;
use crate::format::{GapMap, Span};
use crate::storage::SegmentRef;

impl Stream {
    /// The number of live entries in one of its extents.
    #[inline]
    pub fn live_in(&self, span: &Span) -> u64 {
        self.count_at_most(span.ordinals())
    }

    /// The number of live entries among `ordinals`, plus their gaps in any fold that they cover
    /// only in part.
    pub fn count_at_most(&self, ordinals: Range<u64>) -> u64 {
        let ordinals = self.clamp(ordinals.start)..self.clamp(ordinals.end);
        let mut folds = self.deleted.folds_in(&ordinals);
        if folds.first().is_some_and(|it| self.start_of(it) < ordinals.start) {
            folds = &folds[1..];
        }
        if folds.last().is_some_and(|it| it.segment.span.end > ordinals.end) {
            folds = &folds[..folds.len() - 1];
        }
        self.deleted.tombstones().live_in(ordinals).saturating_sub(gaps_of(folds))
    }

    /// Whether an entry that was live when it was looked up still is. It could have become a gap
    /// only if the state lock had been released since.
    pub fn is_still_live(&self, ordinal: u64) -> bool {
        self.ordinals().contains(&ordinal)
            && self.deleted.tombstones().next_live(ordinal) == ordinal
    }

    /// `load` gives a compacted segment's gap map.
    #[inline]
    pub fn ranks<F, E>(&self, load: F) -> Ranks<'_, F>
    where
        F: FnMut(&SegmentRef) -> Result<Arc<GapMap>, E>,
    {
        Ranks { stream: self, load }
    }

    #[inline]
    fn clamp(&self, ordinal: u64) -> u64 {
        ordinal.clamp(self.counters.head, self.counters.end)
    }

    /// The first ordinal of a fold that has not been trimmed. It is never a gap.
    pub(super) fn start_of(&self, fold: &Fold) -> u64 {
        fold.segment.span.first.max(self.counters.head)
    }

    fn live_after(&self, fold: &Fold) -> u64 {
        let rest = self.deleted.tombstones().live_in(fold.segment.span.end..self.counters.end);
        rest.saturating_sub(self.deleted.gaps_after(fold))
    }
}

pub(crate) struct Ranks<'a, F> {
    stream: &'a Stream,
    load: F,
}

impl<'a, F, E> Ranks<'a, F>
where
    F: FnMut(&SegmentRef) -> Result<Arc<GapMap>, E>,
{
    /// Whether the entry at `ordinal` is live.
    #[inline]
    pub fn holds(&mut self, ordinal: u64) -> Result<bool, E> {
        if !self.stream.is_still_live(ordinal) {
            return Ok(false);
        }
        Ok(self.open_around(ordinal)?.is_none_or(|it| !it.gaps.contains(ordinal)))
    }

    /// The number of live entries among `ordinals`.
    #[inline]
    pub fn count(&mut self, ordinals: Range<u64>) -> Result<u64, E> {
        let ordinals = self.stream.clamp(ordinals.start)..self.stream.clamp(ordinals.end);
        if ordinals.is_empty() || self.stream.deleted.folds_from(ordinals.start).is_empty() {
            return Ok(self.stream.deleted.tombstones().live_in(ordinals));
        }
        let (all, after) = (self.live_from(ordinals.start), self.live_from(ordinals.end));
        Ok(all?.saturating_sub(after?))
    }

    fn live_from(&mut self, ordinal: u64) -> Result<u64, E> {
        let stream = self.stream;
        Ok(match self.open_around(ordinal)? {
            Some(open) => open.live_from(ordinal) + stream.live_after(open.fold),
            None => stream.count_at_most(ordinal..stream.counters.end),
        })
    }

    /// The ordinal that is reached by skipping `skipped` live entries from `start`. It is that
    /// of a live entry, or the end of the stream if there are too few.
    #[inline]
    pub fn skip(&mut self, start: u64, skipped: u64) -> Result<u64, E> {
        let (stream, start) = (self.stream, self.stream.clamp(start));
        if !stream.deleted.folds_from(start).is_empty() {
            return self.skip_among_folds(start, skipped);
        }
        let (tombstones, end) = (stream.deleted.tombstones(), stream.counters.end);
        Ok(tombstones.select(tombstones.rank(start) + skipped.min(end)).min(end))
    }

    fn skip_among_folds(&mut self, start: u64, skipped: u64) -> Result<u64, E> {
        let (stream, tombstones) = (self.stream, self.stream.deleted.tombstones());
        // The entry that is sought, and the live ones after it.
        let left = self.live_from(start)?.saturating_sub(skipped);
        if left == 0 {
            return Ok(stream.counters.end);
        }
        let folds = stream.deleted.folds_from(start);
        let folds = &folds[folds.partition_point(|it| stream.live_after(it) >= left)..];
        // Where it is if all the gaps of those folds come after it. It cannot be earlier.
        let rank = tombstones.rank(stream.counters.end).saturating_sub(left + gaps_of(folds));
        let earliest = tombstones.select(rank);
        match folds.first().filter(|it| it.gaps > 0 && earliest > stream.start_of(it)) {
            Some(fold) => {
                Ok(self.open(fold)?.find(earliest.max(start), left - stream.live_after(fold)))
            }
            None => Ok(earliest),
        }
    }

    pub fn newest(&mut self) -> Result<Option<u64>, E> {
        let (head, len) = (self.stream.counters.head, self.stream.len());
        len.checked_sub(1).map(|older| self.skip(head, older)).transpose()
    }

    /// The first `count` live entries among `ordinals`, as runs.
    pub fn first_runs(&mut self, ordinals: Range<u64>, count: usize) -> Result<Vec<Range<u64>>, E> {
        let (stream, start) = (self.stream, self.stream.clamp(ordinals.start));
        let (tombstones, mut runs) = (stream.deleted.tombstones(), Vec::new());
        if stream.deleted.folds_from(start).is_empty() {
            let end = ordinals.end.min(self.skip(start, count as u64)?);
            tombstones.push_live_runs(start..end, &mut runs);
            return Ok(runs);
        }
        let Some(before_last) = self.count(ordinals)?.min(count as u64).checked_sub(1) else {
            return Ok(runs);
        };
        let ordinals = start..self.skip(start, before_last)? + 1;
        self.load_all(stream.deleted.folds_in(&ordinals))?;
        for (region, fold) in stream.deleted.regions(ordinals) {
            match fold {
                Some(fold) => self.open(fold)?.push_live_runs(region, &mut runs),
                None => tombstones.push_live_runs(region, &mut runs),
            }
        }
        runs.dedup_by(|next, run| {
            let adjoins = run.end == next.start;
            run.end = if adjoins { next.end } else { run.end };
            adjoins
        });
        Ok(runs)
    }

    /// The last `count` live entries among `ordinals`, as runs.
    pub fn last_runs(&mut self, ordinals: Range<u64>, count: usize) -> Result<Vec<Range<u64>>, E> {
        let start = match self.count(ordinals.clone())?.saturating_sub(count as u64) {
            0 => ordinals.start,
            older => self.skip(ordinals.start, older)?,
        };
        self.first_runs(start..ordinals.end, count)
    }

    /// Asks for every map that is needed to move the head past up to `entries` live entries.
    pub fn load_oldest(&mut self, entries: u64) -> Result<(), E> {
        let (stream, folds) = (self.stream, self.stream.deleted.folds());
        let is_reached = |it: &Fold| stream.count_at_most(0..it.segment.span.first) <= entries;
        self.load_all(&folds[..folds.partition_point(is_reached)])
    }

    /// It goes on after an error, so that one attempt requests all the maps that are cold.
    fn load_all(&mut self, folds: &[Fold]) -> Result<(), E> {
        let mut outcome = Ok(());
        for fold in folds.iter().filter(|it| it.gaps > 0) {
            outcome = outcome.and((self.load)(&fold.segment).map(drop));
        }
        outcome
    }

    fn open(&mut self, fold: &'a Fold) -> Result<OpenFold<'a>, E> {
        Ok(OpenFold::new(self.stream, fold, (self.load)(&fold.segment)?))
    }

    /// The fold that may have gaps both before `ordinal` and from it on.
    #[inline]
    fn open_around(&mut self, ordinal: u64) -> Result<Option<OpenFold<'a>>, E> {
        let stream = self.stream;
        let fold = stream.deleted.fold_at(ordinal);
        let fold = fold.filter(|it| it.gaps > 0 && stream.start_of(it) < ordinal);
        fold.map(|it| self.open(it)).transpose()
    }
}

/// A fold with its map. Its methods look no further than its end.
pub(super) struct OpenFold<'a> {
    fold: &'a Fold,
    tombstones: &'a Tombstones,
    gaps: Arc<GapMap>,
}

impl<'a> OpenFold<'a> {
    pub fn new(stream: &'a Stream, fold: &'a Fold, gaps: Arc<GapMap>) -> Self {
        Self { fold, tombstones: stream.deleted.tombstones(), gaps }
    }

    fn end(&self) -> u64 {
        self.fold.segment.span.end
    }

    fn live_from(&self, ordinal: u64) -> u64 {
        let rest = ordinal..self.end();
        self.tombstones.live_in(rest.clone()).saturating_sub(self.gaps.count(rest))
    }

    /// The live entry that is the first of the last `left`. It is not before `from`, and is
    /// usually close to that, so the search starts with short steps.
    pub fn find(&self, mut from: u64, left: u64) -> u64 {
        let (mut past, mut step) = (self.end(), 1);
        while past.saturating_sub(from) > 1 {
            let probe = from + step.min((past - from) / 2);
            if self.live_from(probe) >= left {
                (from, step) = (probe, 2 * step.min(past));
            } else {
                past = probe;
            }
        }
        from
    }

    /// The first live entry from `ordinal` on, or the end.
    pub fn next_live(&self, ordinal: u64) -> u64 {
        let entry = self.gaps.next_entry(ordinal).min(self.end());
        if entry == self.end() || self.tombstones.next_live(entry) == entry {
            return entry;
        }
        // Tombstones and gaps may take turns for a long way.
        match self.live_from(entry) {
            0 => self.end(),
            left => self.find(entry, left),
        }
    }

    fn push_live_runs(&self, ordinals: Range<u64>, runs: &mut Vec<Range<u64>>) {
        let mut start = self.next_live(ordinals.start);
        while start < ordinals.end {
            let tombstone = self.tombstones.run_from(start).map_or(u64::MAX, |it| it.start);
            let end = tombstone.min(self.gaps.next_gap(start)).clamp(start + 1, ordinals.end);
            runs.push(start..end);
            start = self.next_live(end);
        }
    }
}

#[cfg(test)]
mod tests;
