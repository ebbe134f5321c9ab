//! Decides, outside the state lock, which blocks a checkpoint writes and where.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sizes::Sizes;
use super::staging::{SegmentJob, Staged, StagedUnpacked};
use crate::format::Span;
use crate::state::{ClosedRows, Extent, Liveness};

/// Each segment that a checkpoint writes to costs a sync, so their number is limited. When more
/// streams than this have enough blocks for a segment, the rest stay in the tail journal until
/// a later checkpoint. A stream with enough in memory alone is exempt.
const MAX_SEGMENTS_FROM_TAILS: usize = 64;

/// Blocks of one stream to be written, in order of ordinals.
#[derive(Default)]
pub(super) struct Job<'a> {
    pub stream: u64,
    pub extents: Cow<'a, [Extent]>,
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

/// A destination for every staged block that needs one.
pub(super) struct Plan<'a> {
    staged: &'a BTreeMap<u64, Staged>,
    promoted: BTreeSet<u64>,
    may_copy: bool,
}

impl<'a> Plan<'a> {
    /// If `may_copy` is false, no block that is already stored is written again.
    pub fn new(staged: &'a BTreeMap<u64, Staged>, sizes: &Sizes, may_copy: bool) -> Self {
        Self { staged, promoted: choose_promoted(staged, sizes, may_copy), may_copy }
    }

    /// Each is made only when it is asked for, since there may be millions.
    pub fn jobs(&self) -> impl Iterator<Item = Job<'a>> {
        let new = self.staged.iter().map(|(stream, it)| self.new_entries(*stream, it));
        let moving = self.staged.iter().take_while(|_| self.may_copy);
        let jobs = new.chain(moving.map(|(stream, it)| self.evacuation(*stream, it)));
        jobs.filter(|it| !it.extents.is_empty() || it.rows.is_some())
    }

    /// The new entries, and the stored blocks that are written with them.
    fn new_entries(&self, stream: u64, staged: &'a Staged) -> Job<'a> {
        match staged {
            Staged::Packed(it) => {
                let count = if self.may_copy { it.merged_count as usize } else { 0 };
                let mut extents = Vec::from_iter(it.stored.newest_first().take(count));
                extents.reverse();
                let (extents, rows) = (extents.into(), it.rows.as_deref());
                Job { stream, extents, rows, is_read: it.has_groups, ..Job::default() }
            }
            Staged::Unpacked(it) => {
                let segment = it.segment.as_deref().filter(|_| self.promoted.contains(&stream));
                let count = match segment {
                    Some(_) => it.last_extents.len(),
                    None if self.may_copy => it.merged_count,
                    None => it.new_count,
                };
                let extents = it.last_extents[it.last_extents.len() - count..].into();
                let liveness = it.liveness.as_deref();
                Job { stream, extents, rows: None, segment, is_read: it.has_groups, liveness }
            }
        }
    }

    /// The other blocks that must move.
    fn evacuation(&self, stream: u64, staged: &'a Staged) -> Job<'a> {
        match staged {
            Staged::Packed(it) => {
                let count = it.stored.count() - it.merged_count as usize;
                let extents = it.stored.oldest_first().take(count).collect();
                Job { stream, extents, ..Job::default() }
            }
            Staged::Unpacked(it) => {
                let Job { extents, liveness, .. } = self.new_entries(stream, staged);
                let rewritten_from = extents.first().map_or(u64::MAX, |first| first.span.first);
                let left = it.evacuees.partition_point(|it| it.span.first < rewritten_from);
                Job { stream, extents: it.evacuees[..left].into(), liveness, ..Job::default() }
            }
        }
    }
}

/// Chooses the streams whose blocks go to a segment in this checkpoint. Streams with the most
/// bytes outside their segments have priority.
fn choose_promoted(staged: &BTreeMap<u64, Staged>, sizes: &Sizes, may_copy: bool) -> BTreeSet<u64> {
    let is_ready = |it: &StagedUnpacked| it.segment.is_some() && (may_copy || it.bytes.tails == 0);
    let mut ready = Vec::from_iter(staged.iter().filter_map(|(stream, it)| match it {
        Staged::Unpacked(it) if is_ready(it) => Some((*stream, it.bytes)),
        _ => None,
    }));
    ready.sort_by_key(|(_, bytes)| Reverse(bytes.loose()));
    let (mut promoted, mut copied) = (BTreeSet::new(), 0);
    for (stream, bytes) in ready {
        let fits = promoted.len() < MAX_SEGMENTS_FROM_TAILS && copied < sizes.tail_file();
        if fits || bytes.memory >= sizes.segment_run {
            promoted.insert(stream);
            copied += bytes.tails;
        }
    }
    promoted
}
