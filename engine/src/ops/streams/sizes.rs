//! How a stream's bytes count towards its quota and its limit on size.
//!
//! Dead bytes count, since they are on disk. But the last few are never freed, and if those counted
//! a stream could stay full for good. So some of them are allowed beyond a limit.

use crate::format::Span;
use crate::ops::exec::Op;
use crate::state::{Extent, FileUse, LEAST_WASTE, Stream, limited_segment_bytes};

#[derive(Clone, Copy)]
pub(in crate::ops) struct Allowance {
    /// The dead bytes that a stream may have beyond its limit: so many in its segments, and as many
    /// outside them.
    pub bytes: u64,
    largest_segment: u64,
}

impl Allowance {
    /// Whether the extent is a segment that is too large for the limit, such as one written before
    /// the limit was set. It is freed only when its last entry goes, so its trimmed entries do not
    /// count, however many they are.
    pub fn exempts(&self, extent: &Extent) -> bool {
        extent.bytes().segments > self.largest_segment
    }
}

/// What counts towards a quota.
pub(in crate::ops) struct Charge {
    pub bytes: u64,
    /// How many of them the next checkpoint is likely to drop.
    pub fleeting_bytes: u64,
}

impl Op<'_> {
    pub(in crate::ops) fn allowance(&self, stream: &Stream, limit: u64) -> Allowance {
        let limit = stream.size_limit().map_or(limit, |it| it.min(limit));
        // A segment passes its target by a block and an index, so both are doubled.
        let slack = self.services.stream_slack;
        Allowance { bytes: 2 * slack, largest_segment: 2 * limited_segment_bytes(limit, slack) }
    }

    pub(in crate::ops) fn charge(&self, stream: &Stream, quota: u64) -> Charge {
        let (allowance, list) = (self.allowance(stream, quota), stream.extents.list());
        let (stored, has_deletes) = (stream.extents.bytes().stored(), stream.has_deletes());
        // Nothing frees the trimmed part of the oldest segment until the rest is trimmed too. It never
        // counts, or a writer that trims one entry for each that it appends would be refused for good.
        let oldest = list.front().filter(|it| it.is_segment());
        let trimmed = oldest.map_or(0, |it| trimmed_share(stream, it));
        let mixed = list.iter().take(if has_deletes { usize::MAX } else { 1 });
        let loose = mixed.rev().take_while(|it| !it.is_segment());
        let loose: u64 = loose.map(|it| dead_share(stream, it)).sum();
        // The survey may be of segments that have gone since.
        let most_kept = if has_deletes { stored - trimmed - loose } else { 0 };
        let kept = stream.surveyed().kept_bytes.min(most_kept / LEAST_WASTE);
        // Half of the segments' allowance is left for the trimmed part. If the two shared it, deleted
        // entries could use it up, and a trim would make no room.
        let allowed = trimmed + kept.min(allowance.bytes / 2) + loose.min(allowance.bytes);
        Charge {
            bytes: stored - allowed,
            fleeting_bytes: loose
                .saturating_sub(allowance.bytes)
                .min(stream.extents.bytes().memory),
        }
    }
}

/// What a stored extent counts towards a limit on size.
pub(in crate::ops) struct Weight {
    /// What it will take once compaction has done all that it is going to.
    pub at_rest: u64,
    pub live: u64,
}

impl Weight {
    /// The entries that a segment has lost since its survey may have been its largest. Unless the
    /// caller `guesses` at that, little of it counts until the next survey.
    pub fn of(stream: &Stream, extent: &Extent, files: &FileUse, guesses: bool) -> Self {
        let (stored, count) = (extent.bytes().stored(), stream.live_in(&extent.span));
        let measure = extent.own_file(stream.number()).and_then(|file| files.measures.get(&file));
        let live = match measure {
            Some(it) => share(it.live_bytes, count, it.live_entries),
            None => stored - dead_share(stream, extent),
        };
        let (at_rest, live) = match measure.filter(|it| it.live_entries == count) {
            _ if !extent.is_segment() => (live, live),
            _ if !stream.has_deletes() || count == extent.entries() => (stored, live),
            Some(it) if it.is_kept => (stored, live),
            None if !guesses => (live / 16, live / 16),
            _ => (live, live),
        };
        Self { at_rest, live }
    }
}

/// `amount * part / whole`, rounded down.
pub(in crate::ops) fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// Estimates the bytes of an extent's dead entries, as if all its entries had the same size.
fn dead_share(stream: &Stream, extent: &Extent) -> u64 {
    let dead = extent.entries().saturating_sub(stream.live_in(&extent.span));
    share(extent.bytes().stored(), dead, extent.entries())
}

/// The same for its entries before the stream's head.
fn trimmed_share(stream: &Stream, extent: &Extent) -> u64 {
    let Span { first, end, .. } = extent.span;
    let before_head = stream.counters.head.saturating_sub(first);
    share(extent.bytes().stored(), before_head, end - first).min(dead_share(stream, extent))
}
