//! Changes to one stream that make a salvaged state consistent. Each goes through
//! [`State::apply`], with values that it accepts.

use std::ops::Range;

use crate::error::Result;
use crate::format::{Counters, Effect, Location};
use crate::offline::blocks::{Blocks, overlap};
use crate::offline::unfolding::find_gaps;
use crate::state::State;
use crate::types::Id;

/// `change` must not lower the head or the end.
pub(in crate::offline) fn set_counters(
    state: &mut State,
    stream: u64,
    change: impl FnOnce(&mut Counters),
) {
    let mut counters = state[stream].counters;
    change(&mut counters);
    let _ = state.apply(&Effect::SetCounters { stream, counters });
}

/// Extends the stream's ordinals to `end`, and returns whether they were short of it.
pub(super) fn extend_to(state: &mut State, stream: u64, end: u64) -> bool {
    let added = end.saturating_sub(state[stream].counters.end);
    set_counters(state, stream, |counters| {
        counters.end += added;
        counters.entries_added = counters.entries_added.saturating_add(added);
    });
    added > 0
}

/// Deletes the entries at `ordinals`, ignoring any that are outside the stream.
pub(in crate::offline) fn add_tombstones(state: &mut State, stream: u64, ordinals: Range<u64>) {
    let ordinals = overlap(ordinals, &state[stream].ordinals());
    if !ordinals.is_empty() {
        let _ = state.apply(&Effect::AddTombstones { stream, ordinals });
    }
}

/// Deletes the entries that some of a stream's files were written without. That proves that they
/// were dead, even if their tombstones are lost or were folded.
pub(super) fn restore_tombstones(
    state: &mut State,
    blocks: &Blocks,
    number: u64,
    is_wanted: impl Fn(Location) -> bool,
) -> Result<()> {
    let stored = state[number].extents.stored_from(0);
    for extent in Vec::from_iter(stored.filter(|it| it.location().is_some_and(&is_wanted))) {
        let (gaps, _) = find_gaps(blocks, &state[number], &extent)?;
        gaps.runs_from(0).for_each(|run| add_tombstones(state, number, run));
    }
    Ok(())
}

/// Makes live IDs rise, and raises the last ID to the highest that is stored.
///
/// Stored IDs can go down only where XSETID lowered the last ID, and that is allowed only when
/// every higher entry has been deleted. So a drop in IDs proves that both happened, even if
/// their records are lost.
pub(in crate::offline) fn restore_id_order(
    state: &mut State,
    blocks: &Blocks,
    number: u64,
) -> Result<()> {
    let stream = &state[number];
    let (extents, mut rewinds) = (stream.extents.list(), Vec::from_iter(stream.rewinds.iter()));
    let (mut dead, mut ceiling) = (Vec::new(), Id::MAX);
    let highest = extents.iter().map(|it| it.span.last_id).max().unwrap_or_default();
    for (at, extent) in extents.iter().enumerate().rev() {
        let span = extent.span;
        let is_recorded =
            |until: u64| stream.rewinds.iter().any(|(end, _)| span.first < end && end <= until);
        if let Some(next) = extents.get(at + 1).map(|next| next.span)
            && span.last_id >= next.first_id
            && !is_recorded(next.first)
        {
            let id = next.first_id.previous().unwrap_or_default();
            rewinds.push((next.first, id));
            ceiling = ceiling.min(id);
        }
        if span.last_id <= ceiling {
            continue;
        }
        let pieces = blocks.pieces(stream, extent)?.unwrap_or_default();
        for piece in pieces.iter().filter(|it| it.span().last_id > ceiling) {
            if let Ok(block) = blocks.load(stream, piece)? {
                let kept = block.ids().partition_point(|id| *id <= ceiling);
                dead.push(block.ordinal_at(kept)..block.ordinals().end);
            }
        }
        blocks.release(stream, extent);
    }
    dead.into_iter().for_each(|it| add_tombstones(state, number, it));
    rewinds.sort_unstable();
    for (end, id) in rewinds {
        let stream = number;
        let _ = state.apply(&Effect::Rewind { stream, end, id });
    }
    set_counters(state, number, |it| it.last_id = it.last_id.max(highest));
    Ok(())
}
