//! Chooses where a view will read its entries: in memory if they are there, and else in files.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::fetched_blocks::{Detail, FetchedBlocks};
use crate::format::Block;
use crate::state::Stream;
use crate::storage::{BlockRef, CachedBlocks, Entries, Source};

/// A view holds on to at most this many cached blocks, and reads the rest later.
const VIEW_BLOCKS: usize = 64;
/// The most runs that are picked from one coded block.
const MAX_PICKS: usize = 4;

/// The blocks that an operation has at hand.
type InMemory<'a> = (CachedBlocks<'a>, &'a FetchedBlocks);

pub(super) fn view_of(
    stream: &Stream,
    runs: Vec<Range<u64>>,
    in_memory: InMemory,
    room: &mut usize,
) -> Entries {
    let mut sorted = Cow::from(&runs);
    if !runs.is_sorted_by_key(|run| run.start) {
        sorted.to_mut().sort_unstable_by_key(|run| run.start);
    }
    let (mut sources, mut covered) = (Vec::with_capacity(runs.len().min(1)), 0);
    for (at, run) in sorted.iter().enumerate() {
        covered = run.start.max(covered);
        while covered < run.end
            && let Some(extent) = stream.extents.holding(covered)
        {
            let mut source = extent.source(stream.number());
            if sources.len() < VIEW_BLOCKS
                && *room > 0
                && let Some(block) = resident(in_memory, &source, covered, &sorted[at..])
            {
                *room = room.saturating_sub(block.heap_bytes());
                source = Source::Memory(block);
            }
            covered = source.ordinals().end;
            sources.push(source);
        }
    }
    in_memory.0.view(runs, sources)
}

/// A block in memory that has the stored entry at `ordinal`, which is in the first of `runs`.
fn resident(
    (cached, fetched): InMemory,
    source: &Source,
    ordinal: u64,
    runs: &[Range<u64>],
) -> Option<Arc<Block>> {
    let block = match source {
        Source::Memory(_) => return None,
        Source::Block(block) => *block,
        Source::Segment(segment) => {
            BlockRef::in_segment(segment, cached.index(segment)?.holding(ordinal)?)
        }
    };
    if let Some(Ok(block)) = fetched.block(&block, Detail::Fields) {
        return Some(block);
    }
    // A few runs are picked from a coded block one by one. For more it is better decoded whole.
    let end = block.row.span.end;
    let has_few_runs = runs.get(MAX_PICKS).is_none_or(|run| run.start >= end);
    let wanted = ordinal..if has_few_runs { runs[0].end.min(end) } else { end };
    cached.any_form(&block).or_else(|| fetched.searched(&block))?.holding(wanted)
}
