//! Folds a compacted segment's tombstones, in the state and in the catalog.
//!
//! The two happen at different moments. The catalog has the state at the checkpoint's cut, and the
//! state learns of the segment only once that is durable. Entries may be deleted throughout, and
//! those that the segment still holds must keep their tombstones in both.

use std::ops::Range;
use std::sync::Arc;

use super::deleted::Fold;
use super::store::State;
use super::stream::Stream;
use super::tombstones::Tombstones;
use crate::format::{Decoded, Effect, GapMap, Malformed};
use crate::storage::{SegmentRef, Source};

/// A segment that compaction has written. Its gaps are all dead.
#[derive(Debug, Clone)]
pub(crate) struct Compacted {
    pub segment: SegmentRef,
    pub gaps: Arc<GapMap>,
}

/// What the catalog needs to know of a stream, as of a cut, to fold one segment.
pub(crate) struct Folding {
    compacted: Compacted,
    head: u64,
    overhangs: [Range<u64>; 2],
    tombstones: Tombstones,
}

impl Folding {
    /// The records that must follow the segment's placement. Call this without the state lock.
    pub fn into_records(self) -> Vec<u8> {
        let Self { compacted: Compacted { segment, gaps }, head, overhangs, mut tombstones } = self;
        let (SegmentRef { stream, span, .. }, mut out) = (segment, Vec::new());
        if segment.has_gap_map() {
            let count = gaps.count(head..span.end);
            Effect::Fold { stream, first: span.first, gaps: count }.encode(&mut out);
            tombstones.subtract(&span.ordinals(), &gaps);
            // The copy may reach into a neighbour, which may be about to be folded too.
            tombstones.remove(0..span.first);
            tombstones.remove(span.end..u64::MAX / 2);
            let mut next = Some(0);
            while let Some(from) = next {
                next = tombstones.encode_next(stream, from, &mut out);
            }
        }
        for ordinals in overhangs.into_iter().filter(|it| !it.is_empty()) {
            Effect::AddTombstones { stream, ordinals }.encode(&mut out);
        }
        out
    }
}

impl State {
    /// `None` if the segment has no live entry left.
    pub fn plan_folding(&self, compacted: &Compacted) -> Option<Folding> {
        let SegmentRef { stream, span, .. } = compacted.segment;
        let stream = self.stream(stream).filter(|it| it.count_at_most(span.ordinals()) > 0)?;
        Some(Folding {
            compacted: compacted.clone(),
            head: stream.counters.head,
            overhangs: stream.overhangs(span.ordinals()),
            tombstones: stream.deleted.tombstones().copy(&span.ordinals()),
        })
    }

    /// Puts a compacted segment in the place of those that it was made from, and folds it.
    pub fn adopt(&mut self, Compacted { segment, gaps }: &Compacted) -> Decoded<()> {
        let stream = self.objects.stream_mut(segment.stream);
        let stream = stream.ok_or(Malformed("a segment has no stream"))?;
        let ordinals = segment.span.ordinals();
        let (overhangs, is_needed) =
            (stream.overhangs(ordinals.clone()), stream.count_at_most(ordinals.clone()) > 0);
        stream.place(segment.span, segment.location(), &mut self.files)?;
        if is_needed && segment.has_gap_map() {
            stream.deleted.tombstones_mut().subtract(&ordinals, gaps);
            stream.deleted.put_fold(*segment, gaps.count(stream.counters.head..ordinals.end));
            stream.mark_runs_again(&ordinals);
        }
        for overhang in overhangs.into_iter().filter(|it| !it.is_empty()) {
            stream.add_tombstones(overhang, &mut self.files)?;
        }
        // This brings on another checkpoint, which compacts the catalog if it is now mostly dead.
        self.changes.mark_dirty(&mut stream.header);
        Ok(())
    }

    /// Takes a stream's folds, for a caller that gives their gaps tombstones again.
    #[cfg(feature = "unstable")]
    pub fn take_folds(&mut self, stream: u64) -> Vec<(SegmentRef, u64)> {
        let Some(stream) = self.objects.stream_mut(stream) else { return Vec::new() };
        let folds = Vec::from_iter(stream.deleted.folds().iter().map(|it| (it.segment, it.gaps)));
        stream.deleted.remove_folds(&stream.ordinals());
        folds
    }

    /// Adds tombstones that the catalog already accounts for. They must be past the head.
    #[cfg(feature = "unstable")]
    pub fn unfold(&mut self, stream: u64, runs: impl IntoIterator<Item = Range<u64>>) {
        if let Some(stream) = self.objects.stream_mut(stream) {
            runs.into_iter().for_each(|run| _ = stream.deleted.tombstones_mut().insert(run));
        }
    }
}

impl Stream {
    /// The parts of the folds that a segment with these ordinals replaces and does not cover. They
    /// are dead, since it has all their live entries, and no map will say so any more.
    fn overhangs(&self, ordinals: Range<u64>) -> [Range<u64>; 2] {
        let folds = self.deleted.folds_in(&ordinals);
        let start = folds.first().map_or(ordinals.start, |it| self.start_of(it));
        let end = folds.last().map_or(ordinals.end, |it| it.segment.span.end);
        [start..ordinals.start, ordinals.end..end]
    }

    /// A run that has grown since the cut is known by one of its ordinals. Folding may have
    /// removed that one or split the run, and the next checkpoint would then miss a delete.
    fn mark_runs_again(&mut self, ordinals: &Range<u64>) {
        let Some(changes) = self.changes.as_mut().filter(|it| !it.tombstoned.is_empty()) else {
            return;
        };
        let mark = |run: &Range<u64>| changes.tombstoned.push(run.start);
        self.deleted.tombstones().for_each_long_run(ordinals, 1, mark);
    }

    /// Applies [`Effect::Fold`].
    pub(super) fn fold(&mut self, first: u64, gaps: u64) -> Decoded<()> {
        let source = self.extents.stored_from(first).next().map(|it| it.source(self.number()));
        // A new catalog follows the stream's changes before it has all of its extents.
        let Some(Source::Segment(segment)) = source.filter(|it| it.ordinals().start == first)
        else {
            return Ok(());
        };
        if self.deleted.fold_at(first).is_none() {
            self.deleted.tombstones_mut().remove(segment.span.ordinals());
        }
        self.set_gaps(segment, gaps)
    }

    pub(super) fn set_gaps(&mut self, segment: SegmentRef, gaps: u64) -> Decoded<()> {
        let rest = segment.span.first.max(self.counters.head)..segment.span.end;
        let leaves_an_entry = gaps < self.deleted.tombstones().live_in(rest);
        if !(segment.has_gap_map() && gaps <= segment.absent && leaves_an_entry) {
            return Err(Malformed("a record gives a segment gaps that it cannot have"));
        }
        self.deleted.put_fold(segment, gaps);
        Ok(())
    }

    /// Writes the counters for the catalog. The count of the head's fold must follow at once: with
    /// a new head and an old count, a replay could take the segment for wholly dead.
    pub(super) fn encode_counters(&self, out: &mut Vec<u8>) {
        Effect::SetCounters { stream: self.number(), counters: self.counters }.encode(out);
        self.encode_fold_at(self.counters.head, out);
    }

    pub(super) fn encode_fold_at(&self, ordinal: u64, out: &mut Vec<u8>) {
        if let Some(&Fold { segment, gaps, .. }) = self.deleted.fold_at(ordinal) {
            Effect::Fold { stream: segment.stream, first: segment.span.first, gaps }.encode(out);
        }
    }
}
