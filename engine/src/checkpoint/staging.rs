//! Takes from a stream, under the state lock, the blocks that a checkpoint may write.

use std::collections::BTreeSet;

use super::sizes::Sizes;
use crate::state::{DbKey, Extent, ExtentBytes, Liveness, Stream};
use crate::storage::{SegmentRef, Source};

/// Small tail blocks are merged once a stream has this many in a row.
const MAX_SMALL_BLOCKS: usize = 8;
/// As few as two small blocks are merged if their average size is below this, since such a
/// block is hardly larger than its header and its catalog record.
const TINY_BLOCK_BYTES: u64 = 256;

/// A snapshot of what a checkpoint needs from one stream. It is valid until the stream changes,
/// and a stream that changes before the cut is staged again.
pub(super) struct Staged {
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
    let (list, bytes) = (stream.extents.list(), stream.extents.bytes());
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

    let merged_count =
        if new_count == 0 { 0 } else { new_count + small_to_merge(stream, new_count, sizes) };
    let (mut start, mut segment) = (list.len() - merged_count, None);
    if new_count > 0 && bytes.loose() >= sizes.segment_run {
        start = list.iter().rposition(Extent::is_segment).map_or(0, |last| last + 1);
        let open = match start.checked_sub(1).map(|last| list[last].source(stream.number())) {
            Some(Source::Segment(segment)) if !segment.sealed => Some(segment),
            _ => None,
        };
        let target_bytes = sizes.segment_target(bytes.stored());
        segment = Some(Box::new(SegmentJob { key: stream.key(), open, target_bytes }));
    }
    let (last_extents, has_groups) =
        (list.range(start..).cloned().collect(), !stream.groups.is_empty());
    let liveness = (thins || stream.has_deletes()).then(|| {
        let firsts = evacuees.first().into_iter().chain(list.get(start)).map(|it| it.span.first);
        Box::new(stream.liveness(firsts.min().unwrap_or(0)..u64::MAX))
    });
    Some(Staged {
        last_extents,
        new_count,
        merged_count,
        segment,
        bytes,
        has_groups,
        evacuees,
        liveness,
    })
}

/// Counts the small tail blocks to merge with the stream's last `new` blocks, which are in
/// memory. The whole run of small blocks before those is merged if it is long, if its blocks
/// are tiny, or if the result has a useful size. Otherwise none is, which avoids rewriting the
/// same entries at every checkpoint.
fn small_to_merge(stream: &Stream, new: usize, sizes: &Sizes) -> usize {
    let list = stream.extents.list();
    let (mut small, mut bytes) = (0, stream.extents.bytes().memory);
    for at in (0..list.len() - new).rev() {
        let raw_len = list[at].bytes().tails_raw;
        if list[at].is_segment()
            || raw_len >= sizes.small_block()
            || !list[at].span.may_precede(&list[at + 1].span)
        {
            break;
        }
        (small, bytes) = (small + 1, bytes + raw_len);
    }
    let are_tiny = small >= 2 && bytes < (small + new) as u64 * TINY_BLOCK_BYTES;
    let merges = are_tiny || small >= MAX_SMALL_BLOCKS || bytes >= sizes.small_block();
    if merges { small } else { 0 }
}
