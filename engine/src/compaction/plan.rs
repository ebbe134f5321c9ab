//! Chooses the segments to rewrite.
//!
//! Nothing is done until a third of a stream is dead, and then only to the segments that are a
//! third dead. So a rewrite copies at most two bytes for each that it frees, and shrinks its
//! segment by at least a third. A small neighbour is merged in only if the result is at least 1.5
//! times its size, so it can be copied only a few times before it is no longer small.
//!
//! A survey may miss a few dead bytes. Even so, less than half of a stream that is not rewritten is
//! dead.

use std::ops::Range;

use super::survey::Survey;
use crate::checkpoint::Sizes;
use crate::state::LEAST_WASTE;
use crate::storage::SegmentRef;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// To keep each stream within twice its live bytes.
    Proportion,
    /// To free whatever is worth the copying, because a limit or the end of the disk is near.
    Room,
    /// To free all but a trifle, because the stream is at its limit.
    Limit,
    /// To leave no dead entry and no former key.
    Erasure,
}

/// A run of a stream's segments, to be rewritten as one.
#[derive(Debug)]
pub(crate) struct Job {
    pub stream: u64,
    pub ordinals: Range<u64>,
    /// About the size of the result.
    pub live_bytes: u64,
}

/// A segment that could be rewritten.
pub(super) struct Candidate {
    pub segment: SegmentRef,
    pub live_bytes: u64,
    pub is_wanted: bool,
}

pub(super) fn is_sparse(dead_bytes: u64, bytes: u64) -> bool {
    dead_bytes * 3 > bytes
}

/// Whether a segment is worth rewriting where room is short. A stream that is consumed from its
/// head will soon lose the whole segment, so the entries there count for less.
pub(super) fn frees_room(survey: &Survey, bytes: u64) -> bool {
    survey.deleted * 8 > bytes || survey.dead_bytes() * 2 > bytes
}

/// Whether a segment is worth rewriting when its stream is at a limit.
pub(super) fn eases_limit(survey: &Survey, bytes: u64) -> bool {
    !survey.is_damaged && (survey.deleted * LEAST_WASTE > bytes || frees_room(survey, bytes))
}

/// Groups the wanted segments into jobs that write at most about `most` bytes, smallest first.
/// `None` stands for an extent that stays where it is.
pub(super) fn jobs(candidates: &[Option<Candidate>], most: u64, sizes: &Sizes) -> Vec<Job> {
    let (mut jobs, mut free_from) = (Vec::new(), 0);
    for (at, wanted) in candidates.iter().enumerate() {
        let Some(wanted) = wanted.as_ref().filter(|it| it.is_wanted && at >= free_from) else {
            continue;
        };
        let (mut taken, mut live_bytes) = (at..at + 1, wanted.live_bytes);
        let (mut first, mut last) = (wanted.segment.span, wanted.segment.span);
        loop {
            let joins = |it: &&Candidate| {
                let is_small = it.segment.sealed
                    && it.live_bytes < sizes.segment_target(0, None)
                    && it.live_bytes <= sizes.small_block().max(2 * live_bytes);
                (it.is_wanted || is_small) && live_bytes + it.live_bytes <= most
            };
            let after = candidates.get(taken.end).and_then(Option::as_ref).filter(joins);
            let before = candidates[free_from..taken.start].last().and_then(Option::as_ref);
            let before = before.filter(joins);
            if let Some(it) = after.filter(|it| last.may_precede(&it.segment.span)) {
                (taken.end, last) = (taken.end + 1, it.segment.span);
                live_bytes += it.live_bytes;
            } else if let Some(it) = before.filter(|it| it.segment.span.may_precede(&first)) {
                (taken.start, first) = (taken.start - 1, it.segment.span);
                live_bytes += it.live_bytes;
            } else {
                break;
            }
        }
        jobs.push(Job {
            stream: wanted.segment.stream,
            ordinals: first.first..last.end,
            live_bytes,
        });
        free_from = taken.end;
    }
    // On a nearly full disk, the space that small jobs free makes room for larger ones.
    jobs.sort_by_key(|job| job.live_bytes);
    jobs
}
