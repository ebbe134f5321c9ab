//! What compaction needs to know of a stream, read in turns at the state lock.

use super::worker::Worker;
use crate::checkpoint::{Turn, Turns};
use crate::error::Result;
use crate::state::{Budget, DbKey, Extent, Stream};
use crate::storage::{Pins, SegmentRef};

pub(super) struct Listing {
    pub stream: u64,
    pub key: DbKey,
    /// The extents that are in files, each with its number of live entries.
    pub extents: Vec<(Extent, u64)>,
    /// How many entries the stream has ever lost.
    pub deaths: u64,
    pub has_deletes: bool,
    /// Whether it is near its quota or at its limit on size.
    pub is_cramped: bool,
    /// See [`Stream::limit_for_segments`].
    pub limit: Option<u64>,
    /// Whether it has reached its quota or its limit on size.
    pub is_full: bool,
    end: u64,
}

impl Listing {
    fn new(stream: &Stream) -> Self {
        let stored = stream.extents.bytes().stored();
        Self {
            stream: stream.number(),
            key: stream.key(),
            extents: Vec::new(),
            deaths: stream.counters.end - stream.len(),
            has_deletes: stream.has_deletes(),
            is_cramped: stream.limit(|it| it.quota).is_some_and(|quota| stored >= quota / 2)
                || stream.limit(|it| it.max_bytes).is_some_and(|most| stored >= most),
            limit: stream.limit_for_segments(),
            is_full: stream.size_limit().is_some_and(|limit| stored >= limit),
            end: stream.counters.end,
        }
    }

    /// Returns whether it is complete.
    fn extend(&mut self, stream: &Stream, budget: &mut Budget) -> bool {
        let from = self.extents.last().map_or(0, |(last, _)| last.span.end);
        let extents = stream.extents.from(from);
        for extent in extents.take_while(|it| it.span.first < self.end && !it.is_in_memory()) {
            if !budget.try_spend(Budget::OBJECT) {
                return false;
            }
            // A checkpoint may have extended or merged the last ones since the previous turn.
            while self.extents.pop_if(|(last, _)| extent.span.first < last.span.end).is_some() {}
            self.extents.push((extent.clone(), stream.live_in(&extent.span)));
        }
        true
    }
}

impl<T: Turns> Worker<'_, T> {
    /// `None` if the stream has been removed.
    pub(super) fn list(&mut self, number: u64) -> Result<Option<Listing>> {
        let mut listing = None;
        loop {
            let is_complete = self.turns.take(|Turn { state, budget, .. }| {
                let stream = state.stream(number)?;
                Some(listing.get_or_insert_with(|| Listing::new(stream)).extend(stream, budget))
            })?;
            match is_complete {
                Some(false) => {}
                Some(true) => return Ok(listing),
                None => return Ok(None),
            }
        }
    }

    /// Keeps a listed segment from being unlinked, unless its stream has let go of it already.
    pub(super) fn pin(&mut self, segment: &SegmentRef) -> Result<Option<Pins>> {
        self.turns.take(|Turn { state, .. }| {
            let extent = state.stream(segment.stream)?.extents.holding(segment.span.first)?;
            let file = extent.own_file(segment.stream).filter(|it| *it == segment.file())?;
            Some(self.blocks.pin([file].into_iter()))
        })
    }
}
