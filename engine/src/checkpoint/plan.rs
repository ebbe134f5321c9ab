//! Decides, outside the state lock, which blocks a checkpoint writes and where.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sizes::Sizes;
use super::staging::{SegmentJob, Staged};
use crate::format::Span;
use crate::state::{ClosedRows, Extent, Liveness};

/// Each segment that a checkpoint writes to costs a sync, so their number is limited. When more
/// streams than this have enough blocks for a segment, the rest stay in the tail journal until
/// a later checkpoint. A stream with enough in memory alone is exempt.
const MAX_SEGMENTS_FROM_TAILS: usize = 64;

/// Blocks of one stream to be written, in order of ordinals.
pub(super) struct Job<'a> {
    pub stream: u64,
    pub extents: &'a [Extent],
    /// New entries that follow the extents.
    pub rows: Option<&'a ClosedRows>,
    /// The segment to append to. If this is `None`, the blocks go to the tail journal.
    pub segment: Option<&'a SegmentJob>,
    /// Whether the new blocks are likely to be read soon.
    pub is_read: bool,
    /// Present if dead entries are to be left out.
    pub liveness: Option<&'a Liveness>,
}

impl Job<'_> {
    /// What to thin the extent by, if it holds dead entries that are to be left out.
    pub fn thins(&self, extent: &Extent) -> Option<&Liveness> {
        self.liveness.filter(|it| it.count(extent.span.ordinals()) < extent.entries())
    }

    /// Whether no live entry is known to lie between two spans.
    pub fn adjoins(&self, first: &Span, second: &Span) -> bool {
        first.end == second.first
            || self.liveness.is_some_and(|it| it.count(first.end..second.first) == 0)
    }
}

/// Chooses a destination for every staged block that needs one. If `may_copy` is false, no
/// block that is already stored is written again.
pub(super) fn plan_jobs<'a>(
    staged: &'a BTreeMap<u64, Staged>,
    sizes: &Sizes,
    may_copy: bool,
) -> Vec<Job<'a>> {
    let promoted = choose_promoted(staged, sizes, may_copy);
    let (mut jobs, mut evacuations) = (Vec::with_capacity(staged.len()), Vec::new());
    for (&stream, it) in staged {
        let segment = it.segment.as_deref().filter(|_| promoted.contains(&stream));
        let count = match segment {
            Some(_) => it.last_extents.len(),
            None if may_copy => it.merged_count,
            None => it.new_count,
        };
        let extents = &it.last_extents[it.last_extents.len() - count..];
        let rewritten_from = extents.first().map_or(u64::MAX, |first| first.span.first);
        let left = it.evacuees.partition_point(|it| it.span.first < rewritten_from);
        let (rows, liveness) = (it.rows.as_deref(), it.liveness.as_deref());
        let job = Job { stream, extents, rows, segment, is_read: it.has_groups, liveness };
        if left > 0 && may_copy {
            let extents = &it.evacuees[..left];
            evacuations.push(Job { extents, rows: None, segment: None, is_read: false, ..job });
        }
        if count > 0 || rows.is_some() {
            jobs.push(job);
        }
    }
    jobs.append(&mut evacuations);
    jobs
}

/// Chooses the streams whose blocks go to a segment in this checkpoint. Streams with the most
/// bytes outside their segments have priority.
fn choose_promoted(staged: &BTreeMap<u64, Staged>, sizes: &Sizes, may_copy: bool) -> BTreeSet<u64> {
    let is_ready = |it: &Staged| it.segment.is_some() && (may_copy || it.bytes.tails == 0);
    let mut ready = Vec::from_iter(staged.iter().filter(|(_, it)| is_ready(it)));
    ready.sort_by_key(|(_, it)| Reverse(it.bytes.loose()));
    let (mut promoted, mut copied) = (BTreeSet::new(), 0);
    for (&stream, Staged { bytes, .. }) in ready {
        let fits = promoted.len() < MAX_SEGMENTS_FROM_TAILS && copied < sizes.tail_file();
        if fits || bytes.memory >= sizes.segment_run {
            promoted.insert(stream);
            copied += bytes.tails;
        }
    }
    promoted
}
