//! Takes from a stream, under the state lock, the blocks that a checkpoint may write.

use std::collections::BTreeSet;

use super::sizes::Sizes;
use crate::state::{DbKey, Extent, ExtentBytes, Stream};
use crate::storage::{SegmentRef, Source};

/// Small tail blocks are merged once a stream has this many in a row.
const MAX_SMALL_BLOCKS: usize = 8;
/// And once it has two, if on average they are smaller than this: hardly more than their bookkeeping.
const TINY_BLOCK_BYTES: u64 = 256;

/// What a checkpoint knows of one stream. It stays true until the stream changes,
/// and the stream is then staged again.
pub(super) struct Staged {
    /// The stream's last extents: all that any plan could write.
    pub last_extents: Vec<Extent>,
    /// How many of those are in memory, and how many to write if small ones may be merged.
    pub new_count: usize,
    pub merged_count: usize,
    /// Present if the stream has enough outside its segments to add to one.
    pub segment: Option<Box<SegmentJob>>,
    pub bytes: ExtentBytes,
    pub has_groups: bool,
    /// Its blocks in the tail files that are being emptied.
    pub evacuees: Vec<Extent>,
}

pub(super) struct SegmentJob {
    pub key: DbKey,
    /// The unsealed segment that the blocks follow.
    pub open: Option<SegmentRef>,
    pub target_bytes: u64,
}

/// `None` if the stream has nothing to write. `evacuated` are the tail files being emptied.
pub(super) fn stage(stream: &Stream, evacuated: &BTreeSet<u64>, sizes: &Sizes) -> Option<Staged> {
    let (list, bytes) = (stream.extents.list(), stream.extents.bytes());
    let mut evacuees = Vec::new();
    if bytes.tails > 0 && !evacuated.is_empty() {
        let moves = |it: &&Extent| it.tail_file().is_some_and(|file| evacuated.contains(&file));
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
        segment = Some(Box::new(SegmentJob { key: stream.key().clone(), open, target_bytes }));
    }
    let (last_extents, has_groups) =
        (list.range(start..).cloned().collect(), !stream.groups.is_empty());
    Some(Staged { last_extents, new_count, merged_count, segment, bytes, has_groups, evacuees })
}

/// How many small tail blocks before the stream's `new` ones to merge with those: all
/// of them once they are many or add up to a useful size, and otherwise none.
fn small_to_merge(stream: &Stream, new: usize, sizes: &Sizes) -> usize {
    let list = stream.extents.list();
    let (mut small, mut bytes) = (0, stream.extents.bytes().memory);
    for at in (0..list.len() - new).rev() {
        let raw_len = list[at].bytes().tails_raw;
        if list[at].is_segment()
            || raw_len >= sizes.small_block()
            || !list[at].span.runs_into(&list[at + 1].span)
        {
            break;
        }
        (small, bytes) = (small + 1, bytes + raw_len);
    }
    let are_tiny = small >= 2 && bytes < (small + new) as u64 * TINY_BLOCK_BYTES;
    let merges = are_tiny || small >= MAX_SMALL_BLOCKS || bytes >= sizes.small_block();
    if merges { small } else { 0 }
}
