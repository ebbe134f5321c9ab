//! The dead ordinals from a stream's head on: its tombstones, and the gaps of its compacted
//! segments.
//!
//! A compacted segment lists its gaps itself, so their tombstones are *folded* into one count. No
//! ordinal is both a tombstone and a gap of a fold. Whole extents can therefore be counted from
//! memory, and only a question about a part of a fold needs its map: see `ranks.rs`.

use std::cell::Cell;
use std::ops::Range;

use super::node_count::NodeMemo;
use super::tombstones::Tombstones;
use crate::storage::SegmentRef;

/// About the size of a fold's record in the catalog.
const FOLD_RECORD_BYTES: u64 = 12;

/// Boxed, so that a stream without deletes pays one word.
#[derive(Debug, Default)]
pub(crate) struct Deleted(Option<Box<Parts>>);

#[derive(Debug, Default)]
struct Parts {
    tombstones: Tombstones,
    /// In order of ordinals.
    folds: Vec<Fold>,
}

/// A compacted segment whose gaps have no tombstones.
#[derive(Debug)]
pub(crate) struct Fold {
    pub segment: SegmentRef,
    /// How many of its gaps the stream's head has yet to pass.
    pub gaps: u64,
    /// A running total of `gaps`. Only the differences between two folds have a meaning.
    total: u64,
    pub(super) nodes: Cell<Option<NodeMemo>>,
}

/// The gaps of some consecutive folds.
#[inline]
pub(super) fn gaps_of(folds: &[Fold]) -> u64 {
    let ends = folds.first().zip(folds.last());
    ends.map_or(0, |(first, last)| first.gaps + last.total - first.total)
}

impl Deleted {
    #[inline]
    pub fn count(&self) -> u64 {
        let count = |it: &Parts| it.tombstones.count() + gaps_of(&it.folds);
        self.0.as_deref().map_or(0, count)
    }

    #[inline]
    pub fn has_folds(&self) -> bool {
        !self.folds().is_empty()
    }

    #[inline]
    pub(super) fn tombstones(&self) -> &Tombstones {
        static NONE: Tombstones = Tombstones::NONE;
        self.0.as_ref().map_or(&NONE, |it| &it.tombstones)
    }

    pub(super) fn tombstones_mut(&mut self) -> &mut Tombstones {
        &mut self.0.get_or_insert_default().tombstones
    }

    #[inline]
    pub fn folds(&self) -> &[Fold] {
        self.0.as_ref().map_or(&[], |it| &it.folds)
    }

    /// The folds from the first that reaches past `ordinal`.
    #[inline]
    pub(super) fn folds_from(&self, ordinal: u64) -> &[Fold] {
        let folds = self.folds();
        &folds[folds.partition_point(|it| it.segment.span.end <= ordinal)..]
    }

    /// The folds that overlap `ordinals`.
    #[inline]
    pub(super) fn folds_in(&self, ordinals: &Range<u64>) -> &[Fold] {
        let folds = self.folds_from(ordinals.start);
        &folds[..folds.partition_point(|it| it.segment.span.first < ordinals.end)]
    }

    pub(super) fn fold_at(&self, ordinal: u64) -> Option<&Fold> {
        self.folds_from(ordinal).first().filter(|it| it.segment.span.first <= ordinal)
    }

    /// The gaps of the folds that follow this one.
    pub(super) fn gaps_after(&self, fold: &Fold) -> u64 {
        self.folds().last().map_or(0, |last| last.total - fold.total)
    }

    /// Cuts `ordinals` into the parts that are in a fold with gaps, and the parts between those.
    pub(super) fn regions(
        &self,
        ordinals: Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, Option<&Fold>)> {
        let mut folds = self.folds_in(&ordinals).iter().filter(|it| it.gaps > 0).peekable();
        let Range { mut start, end } = ordinals;
        std::iter::from_fn(move || {
            let fold = folds.next_if(|it| it.segment.span.first <= start);
            let bound = match fold {
                Some(fold) => fold.segment.span.end,
                None => folds.peek().map_or(end, |next| next.segment.span.first),
            };
            let region = start..bound.min(end);
            start = region.end;
            (!region.is_empty()).then_some((region, fold))
        })
    }

    /// Adds the segment's fold, or sets its count.
    pub(super) fn put_fold(&mut self, segment: SegmentRef, gaps: u64) {
        let fold = Fold { segment, gaps, total: 0, nodes: Cell::new(None) };
        self.splice(&segment.span.ordinals(), Some(fold));
    }

    /// Removes the folds that overlap `ordinals`. Nothing then says that their gaps are dead.
    pub(super) fn remove_folds(&mut self, ordinals: &Range<u64>) {
        if !self.folds_in(ordinals).is_empty() {
            self.splice(ordinals, None);
        }
    }

    fn splice(&mut self, ordinals: &Range<u64>, mut new: Option<Fold>) {
        let start = self.folds().len() - self.folds_from(ordinals.start).len();
        let replaced = start..start + self.folds_in(ordinals).len();
        let folds = &mut self.0.get_or_insert_default().folds;
        // Only differences of totals are used, and the first fold's gaps are in none of them. So a
        // trim, which changes only that fold, need not recount the rest.
        let keeps_totals = start == 0 && !replaced.is_empty();
        if keeps_totals && let Some(new) = &mut new {
            new.total = folds[replaced.end - 1].total;
        }
        folds.splice(replaced, new);
        if !keeps_totals {
            let mut total = start.checked_sub(1).map_or(0, |before| folds[before].total);
            for fold in &mut folds[start..] {
                total += fold.gaps;
                fold.total = total;
            }
        }
    }

    /// Forgets what lies before `head`, and returns the first ordinal from there that has no
    /// tombstone. The count of a fold that the head stops in is left to the caller.
    #[inline]
    pub(super) fn advance(&mut self, head: u64) -> u64 {
        let Some(parts) = &mut self.0 else { return head };
        let head = parts.tombstones.advance(head);
        parts.folds.drain(..parts.folds.partition_point(|it| it.segment.span.end <= head));
        if parts.folds.is_empty() && parts.tombstones.count() == 0 {
            self.0 = None;
        }
        head
    }

    /// About the size of the records of them all.
    pub(super) fn record_bytes(&self) -> u64 {
        self.tombstones().record_bytes() + self.folds().len() as u64 * FOLD_RECORD_BYTES
    }
}
