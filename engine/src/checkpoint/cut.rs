//! Decides, under the state lock, which blocks a checkpoint writes and where.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sizes::Sizes;
use crate::format::{ListedFile, Location};
use crate::state::{DbKey, Extent, Place, State, Stream};
use crate::storage::{SegmentRef, Source};

/// Small tail blocks are merged once a stream has this many in a row.
const MAX_SMALL_BLOCKS: usize = 8;
/// And once it has two, if on average they are smaller than this: hardly more than their bookkeeping.
const TINY_BLOCK_BYTES: u64 = 256;
/// Each segment that a checkpoint touches costs a sync. When many streams have a
/// run ready at once, the rest wait in the tail journal for a later checkpoint.
const MAX_SEGMENTS_FROM_TAILS: usize = 64;

/// Blocks of one stream to be written, in order of ordinals.
pub(super) struct Job {
    pub stream: u64,
    pub extents: Vec<Extent>,
    /// Without it, the blocks go to the tail journal.
    pub segment: Option<Box<SegmentJob>>,
    /// Whether the new blocks are likely to be read soon.
    pub is_read: bool,
}

pub(super) struct SegmentJob {
    pub key: DbKey,
    /// The unsealed segment that the blocks follow.
    pub open: Option<SegmentRef>,
    pub target_bytes: u64,
}

/// Gives every entry of `streams` that is still in memory a place. Without
/// `may_copy`, no block that is already stored is written again.
pub(super) fn plan_new_entries(
    state: &State,
    streams: &BTreeSet<u64>,
    sizes: &Sizes,
    may_copy: bool,
) -> Vec<Job> {
    let has_new_entries =
        |stream: &&Stream| stream.extents.list().back().is_some_and(Extent::is_in_memory);
    let streams: Vec<&Stream> =
        streams.iter().filter_map(|it| state.get(*it)).filter(has_new_entries).collect();

    let is_ready = |stream: &&Stream| {
        let bytes = stream.extents.bytes();
        bytes.loose() >= sizes.segment_run && (may_copy || bytes.tails == 0)
    };
    let mut ready: Vec<&Stream> = streams.iter().copied().filter(is_ready).collect();
    ready.sort_by_key(|stream| Reverse(stream.extents.bytes().loose()));
    let (mut promoted, mut copied) = (BTreeSet::new(), 0);
    for stream in ready {
        let bytes = stream.extents.bytes();
        let fits = promoted.len() < MAX_SEGMENTS_FROM_TAILS && copied < sizes.tail_file();
        if fits || bytes.memory >= sizes.segment_run {
            promoted.insert(stream.number);
            copied += bytes.tails;
        }
    }

    let job = |stream: &Stream| {
        let list = stream.extents.list();
        let to_segment = promoted.contains(&stream.number);
        let count = if to_segment {
            list.iter().rev().take_while(|it| !it.is_segment()).count()
        } else {
            tail_job_len(stream, sizes, may_copy)
        };
        let start = list.len() - count;
        let segment = to_segment.then(|| {
            let open = match start.checked_sub(1).map(|before| list[before].source(stream.number)) {
                Some(Source::Segment(segment)) if !segment.sealed => Some(segment),
                _ => None,
            };
            let target_bytes = sizes.segment_target(stream.extents.bytes().stored());
            Box::new(SegmentJob { key: stream.key.clone(), open, target_bytes })
        });
        let extents = list.range(start..).cloned().collect();
        Job { stream: stream.number, extents, segment, is_read: !stream.groups.is_empty() }
    };
    streams.into_iter().map(job).collect()
}

/// How many of a stream's last extents to write to the tail journal: the new
/// ones, and the small ones before them once those are many or add up.
fn tail_job_len(stream: &Stream, sizes: &Sizes, may_copy: bool) -> usize {
    let list = stream.extents.list();
    let new = list.iter().rev().take_while(|it| it.is_in_memory()).count();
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
    let merges =
        may_copy && (are_tiny || small >= MAX_SMALL_BLOCKS || bytes >= sizes.small_block());
    new + if merges { small } else { 0 }
}

/// Compacts the tail journal once it is mostly dead. Chooses the emptiest files,
/// adds jobs that move their live blocks, and returns the files' numbers.
pub(super) fn plan_tail_compaction(
    state: &State,
    files: &[ListedFile],
    jobs: &mut Vec<Job>,
    sizes: &Sizes,
    may_copy_from: impl Fn(u64) -> bool,
) -> BTreeSet<u64> {
    let total: u64 = files.iter().map(|file| file.len).sum();
    if total <= 2 * state.totals.tails + sizes.journal_slack() {
        return BTreeSet::new();
    }
    let rewritten_from: BTreeMap<u64, u64> =
        jobs.iter().filter_map(|job| Some((job.stream, job.extents.first()?.span.first))).collect();
    let staying = |stream: &Stream, extent: &Extent| match extent.place {
        Place::Stored(Location::Tail { file, len, .. })
            if rewritten_from.get(&stream.number).is_none_or(|from| extent.span.first < *from) =>
        {
            Some((file, u64::from(len)))
        }
        _ => None,
    };

    let mut live = BTreeMap::<u64, u64>::new();
    for stream in state.streams() {
        for (file, len) in stream.extents.list().iter().filter_map(|it| staying(stream, it)) {
            *live.entry(file).or_default() += len;
        }
    }
    let live = |file: &ListedFile| live.get(&file.number).copied().unwrap_or(0);
    let mut candidates: Vec<_> = files.iter().filter(|file| live(file) * 2 < file.len).collect();
    candidates.sort_by_key(|file| live(file));
    let (mut victims, mut copied) = (BTreeSet::new(), 0);
    for file in candidates {
        if live(file) == 0 || (may_copy_from(file.number) && copied < sizes.tail_file() / 2) {
            victims.insert(file.number);
            copied += live(file);
        }
    }

    for stream in state.streams().filter(|_| copied > 0) {
        let moves = |extent: &&Extent| {
            staying(stream, extent).is_some_and(|(file, _)| victims.contains(&file))
        };
        let extents: Vec<Extent> = stream.extents.list().iter().filter(moves).cloned().collect();
        if !extents.is_empty() {
            jobs.push(Job { stream: stream.number, extents, segment: None, is_read: false });
        }
    }
    victims
}
