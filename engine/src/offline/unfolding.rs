//! Gives the gaps of compacted segments their tombstones back, so that the tool can ask about any
//! ordinal of a store whose files may be damaged.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::Blocks;
use crate::error::{Error, Result};
use crate::format::GapMap;
use crate::state::{Extent, State, Stream};
use crate::storage::{SegmentRef, Source};

/// These hold for a state without folds, as a snapshot's is.
impl Stream {
    /// The number of live entries among `ordinals`.
    pub(super) fn count(&self, ordinals: Range<u64>) -> u64 {
        self.count_at_most(ordinals)
    }

    /// The live entries among `ordinals`, as runs.
    pub(super) fn live_runs(&self, ordinals: Range<u64>) -> Vec<Range<u64>> {
        self.last_runs(ordinals, u64::MAX)
    }

    fn last_runs(&self, ordinals: Range<u64>, count: u64) -> Vec<Range<u64>> {
        let mut ranks = self.ranks(|_: &SegmentRef| Err(()));
        ranks.last_runs(ordinals, count.try_into().unwrap_or(usize::MAX)).unwrap_or_default()
    }

    pub(super) fn newest(&self) -> Option<u64> {
        self.last_runs(self.ordinals(), 1).pop().map(|run| run.start)
    }
}

pub(super) fn unfold(state: &mut State, blocks: &Blocks) -> Result<()> {
    let folded = state.streams().filter(|it| it.deleted.has_folds());
    for number in Vec::from_iter(folded.map(Stream::number)) {
        for (segment, count) in state.take_folds(number) {
            let (stream, head) = (&state[number], state[number].counters.head);
            let Some(extent) = stream.extents.holding(segment.span.first) else { continue };
            let (gaps, unreadable) = find_gaps(blocks, stream, extent)?;
            state.unfold(number, gaps.runs_from(head + 1));
            // The rest are somewhere among the entries that are lost. Where makes no difference,
            // but their number does.
            let mut unplaced = count.saturating_sub(gaps.count(head..segment.span.end));
            for Range { start, end } in unreadable.into_iter().rev() {
                let runs = state[number].last_runs(start.max(head + 1)..end, unplaced);
                unplaced -= runs.iter().map(|it| it.end - it.start).sum::<u64>();
                state.unfold(number, runs);
            }
        }
    }
    Ok(())
}

/// The ordinals that an extent is known to lack, and those about which it cannot tell.
pub(super) fn find_gaps(
    blocks: &Blocks,
    stream: &Stream,
    extent: &Extent,
) -> Result<(Arc<GapMap>, Vec<Range<u64>>)> {
    let stored = match extent.source(stream.number()) {
        Source::Segment(segment) if segment.has_gap_map() => Some(blocks.store.gaps(&segment)),
        _ => None,
    };
    let found = match stored {
        None | Some(Err(Error::Damaged(_))) => gaps_of_blocks(blocks, stream, extent)?,
        Some(gaps) => (gaps?, Vec::new()),
    };
    blocks.release(stream, extent);
    Ok(found)
}

fn gaps_of_blocks(
    blocks: &Blocks,
    stream: &Stream,
    extent: &Extent,
) -> Result<(Arc<GapMap>, Vec<Range<u64>>)> {
    let Ok(pieces) = blocks.pieces(stream, extent)? else {
        return Ok((Arc::default(), vec![extent.span.ordinals()]));
    };
    let (mut gaps, mut unreadable, mut next) = (GapMap::default(), Vec::new(), None);
    for piece in &pieces {
        let span = piece.span();
        gaps.push(next.replace(span.end).unwrap_or(span.first)..span.first);
        if blocks.may_have_gaps(piece) {
            match blocks.load(stream, piece)? {
                Ok(block) => gaps.push_gaps_in(&block),
                Err(_) => unreadable.push(span.ordinals()),
            }
        }
    }
    Ok((Arc::new(gaps), unreadable))
}
