//! Takes from a stream, under the state lock, the blocks that a checkpoint may write.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::sizes::Sizes;
use crate::format::Span;
use crate::state::{
    ClosedRows, DbKey, Extent, ExtentBytes, ExtentRecords, Liveness, PackedExtents, Stream,
};
use crate::storage::{SegmentRef, Source};

/// Small tail blocks are merged once a stream has this many in a row.
const MAX_SMALL_BLOCKS: usize = 8;
/// As few as two small blocks are merged if their average size is below this, since such a
/// block is hardly larger than its header and its catalog record.
const TINY_BLOCK_BYTES: u64 = 256;

/// A snapshot of what a checkpoint needs from one stream. It is valid until the stream changes,
/// and a stream that changes before the cut is staged again.
pub(super) enum Staged {
    Packed(StagedPacked),
    Unpacked(Box<StagedUnpacked>),
}

/// A checkpoint may hold a million of these, so they stay packed until their turn to be written.
pub(super) struct StagedPacked {
    /// The new entries, which must be written.
    pub rows: Option<Arc<ClosedRows>>,
    /// Its blocks in the tail files that are being emptied, and then the small tail blocks that
    /// may be merged with the new entries.
    pub stored: ExtentRecords,
    /// How many of `stored` are of the second kind.
    pub merged_count: u32,
    pub has_groups: bool,
}

pub(super) struct StagedUnpacked {
    /// The stream's last extents. The plan writes some suffix of these.
    pub last_extents: Vec<Extent>,
    /// How many of `last_extents` are only in memory, and so must be written.
    pub new_count: usize,
    /// How many of them to write if small tail blocks may be merged with the new ones.
    pub merged_count: usize,
    /// Present if the stream has enough bytes outside its segments to be worth moving to one.
    pub segment: Option<Box<SegmentJob>>,
    pub bytes: ExtentBytes,
    pub has_groups: bool,
    /// Its blocks in the tail files that are being emptied, and those that are to be thinned.
    pub evacuees: Vec<Extent>,
    /// Present if dead entries are to be left out of the blocks that are written.
    pub liveness: Option<Box<Liveness>>,
}

pub(super) struct SegmentJob {
    pub key: DbKey,
    /// The unsealed segment that the blocks follow.
    pub open: Option<SegmentRef>,
    pub target_bytes: u64,
}

/// Stages a stream, or returns `None` if it has nothing to write. `evacuated` holds the numbers
/// of the tail files that are being emptied.
pub(super) fn stage(stream: &Stream, evacuated: &BTreeSet<u64>, sizes: &Sizes) -> Option<Staged> {
    let bytes = stream.extents.bytes();
    if let Some(packed) = stream.extents.packed()
        && (packed.closed().is_none() || bytes.loose() < sizes.segment_run)
        && !stream.has_deletes()
    {
        return stage_packed(stream, packed, evacuated, sizes).map(Staged::Packed);
    }
    let list = stream.extents.list();
    let mut evacuees = Vec::new();
    let thins = stream.extents.thins_tails;
    if bytes.tails > 0 && (thins || !evacuated.is_empty()) {
        let moves = |it: &&Extent| {
            it.tail_file()
                .is_some_and(|file| evacuated.contains(&file) || (thins && stream.has_dead_in(it)))
        };
        evacuees.extend(list.iter().filter(moves).cloned());
    }
    let new_count = list.iter().rev().take_while(|it| it.is_in_memory()).count();
    if new_count == 0 && evacuees.is_empty() {
        return None;
    }

    let merged_count = list.get(list.len() - new_count).map_or(0, |first_new| {
        let older = list.iter().rev().skip(new_count).cloned();
        new_count + small_to_merge(older, first_new.span, new_count, bytes.memory, sizes)
    });
    let (mut start, mut segment) = (list.len() - merged_count, None);
    if new_count > 0 && bytes.loose() >= sizes.segment_run {
        start = list.iter().rposition(Extent::is_segment).map_or(0, |last| last + 1);
        let open = match start.checked_sub(1).map(|last| list[last].source(stream.number())) {
            Some(Source::Segment(segment)) if !segment.sealed => Some(segment),
            _ => None,
        };
        let target_bytes = sizes.segment_target(bytes.stored(), stream.limit_for_segments());
        segment = Some(Box::new(SegmentJob { key: stream.key(), open, target_bytes }));
    }
    let (last_extents, has_groups) =
        (list.range(start..).cloned().collect(), !stream.groups.is_empty());
    let liveness = (thins || stream.has_deletes()).then(|| {
        let firsts = evacuees.first().into_iter().chain(list.get(start)).map(|it| it.span.first);
        Box::new(stream.liveness(firsts.min().unwrap_or(0)..u64::MAX))
    });
    Some(Staged::Unpacked(Box::new(StagedUnpacked {
        last_extents,
        new_count,
        merged_count,
        segment,
        bytes,
        has_groups,
        evacuees,
        liveness,
    })))
}

/// Stages a stream whose blocks go whole to the tail journal, without unpacking it.
fn stage_packed(
    stream: &Stream,
    packed: &PackedExtents,
    evacuated: &BTreeSet<u64>,
    sizes: &Sizes,
) -> Option<StagedPacked> {
    let (bytes, rows) = (stream.extents.bytes(), packed.closed().cloned());
    let mut merged_count = 0;
    if let Some(rows) = rows.as_ref().filter(|_| bytes.tails > 0)
        && let mut spans = rows.spans()
        && let Some(first_new) = spans.next()
    {
        let (older, new_count) = (packed.stored().newest_first(), 1 + spans.count());
        merged_count = small_to_merge(older, first_new, new_count, bytes.memory, sizes);
    }
    let moves = |it: &Extent| it.tail_file().is_some_and(|file| evacuated.contains(&file));
    let stored = packed.stored().last(merged_count, (!evacuated.is_empty()).then_some(moves));
    let (merged_count, has_groups) = (merged_count as u32, !stream.groups.is_empty());
    (rows.is_some() || stored.count() > 0).then_some(StagedPacked {
        rows,
        stored,
        merged_count,
        has_groups,
    })
}

/// Says how many small tail blocks to merge with a stream's new ones. They are the first of the
/// `older` extents, which are in order from the newest.
///
/// The whole run of small blocks before the new ones is merged if it is long, if its blocks are
/// tiny, or if the result has a useful size. Otherwise none is, which avoids rewriting the same
/// entries at every checkpoint.
fn small_to_merge(
    older: impl Iterator<Item = Extent>,
    first_new: Span,
    new_count: usize,
    new_bytes: u64,
    sizes: &Sizes,
) -> usize {
    let (mut small, mut bytes, mut next) = (0, new_bytes, first_new);
    for extent in older {
        let raw_len = extent.bytes().tails_raw;
        if extent.is_segment() || raw_len >= sizes.small_block() || !extent.span.may_precede(&next)
        {
            break;
        }
        (bytes, next) = (bytes + raw_len, extent.span);
        small += 1;
    }
    let are_tiny = small >= 2 && bytes < (small + new_count) as u64 * TINY_BLOCK_BYTES;
    if are_tiny || small >= MAX_SMALL_BLOCKS || bytes >= sizes.small_block() { small } else { 0 }
}
