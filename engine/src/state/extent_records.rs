//! Stored extents as the records that the catalog has for them, in a third of the memory.

use std::iter;

use smallvec::SmallVec;

use super::extents::{Extent, Place};
use crate::format::{CommitDecoder, Effect, Location, Span};

/// An encoded [`Effect::Place`] for each extent, in order. Each is followed by a byte with its
/// length, because checkpoints work from the end.
#[derive(Debug, Default)]
pub(crate) struct ExtentRecords(Box<[u8]>);

impl ExtentRecords {
    pub(super) fn byte_len(&self) -> usize {
        self.0.len()
    }

    pub fn count(&self) -> usize {
        self.records_newest_first().count()
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Extent> {
        self.records_newest_first().map(decode)
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = Extent> {
        let records = SmallVec::<[_; 8]>::from_iter(self.records_newest_first());
        records.into_iter().rev().map(decode)
    }

    pub(super) fn oldest(&self) -> Option<Extent> {
        self.records_newest_first().last().map(decode)
    }

    /// A copy of the last `count`, and of the earlier ones that are `also` wanted.
    pub fn last(&self, count: usize, also: Option<impl Fn(&Extent) -> bool>) -> Self {
        let mut records = self.records_newest_first();
        let mut chosen = SmallVec::<[_; 8]>::from_iter(records.by_ref().take(count));
        if let Some(also) = also {
            chosen.extend(records.filter(|it| also(&decode(it))));
        }
        chosen.reverse();
        Self(chosen.concat().into())
    }

    /// Puts an extent in the place of those that it overlaps.
    pub(super) fn replace(
        &mut self,
        span: Span,
        location: Location,
        mut removed: impl FnMut(Extent),
    ) {
        let (mut start, mut end) = (self.0.len(), self.0.len());
        for record in self.records_newest_first() {
            let old = decode(record);
            if old.span.end <= span.first {
                break;
            }
            start -= record.len();
            if old.span.first >= span.end {
                end = start;
            } else {
                removed(old);
            }
        }
        let mut record = Vec::with_capacity(128);
        Effect::Place { stream: 0, span, location }.encode(&mut record);
        record.push(record.len() as u8);
        self.0 = [&self.0[..start], &record, &self.0[end..]].concat().into();
    }

    /// Each ends with its length.
    fn records_newest_first(&self) -> impl Iterator<Item = &[u8]> {
        let mut left = &self.0[..];
        iter::from_fn(move || {
            let record;
            (left, record) = left.split_at(left.len().checked_sub(usize::from(*left.last()?) + 1)?);
            Some(record)
        })
    }
}

fn decode(record: &[u8]) -> Extent {
    match CommitDecoder::new(record).next() {
        Some(Ok(Effect::Place { span, location, .. })) => {
            Extent { span, place: Place::Stored(location) }
        }
        _ => unreachable!("the records are what `replace` wrote"),
    }
}
