//! What a quota or a limit on size means for a stream's files.
//!
//! A trim frees only whole segments, and a stream that is only trimmed is never compacted. So a
//! limit can go by the files only if they are small: the stream's segments are sealed early.

use super::store::State;
use super::stream::Stream;
use crate::types::References;

/// No segment is rewritten to free less than one part in this many, even at a limit.
pub(crate) const LEAST_WASTE: u64 = 32;
/// A stream at its limit has up to about this many segments.
const SEGMENTS_AT_LIMIT: u64 = 256;

/// The size at which the segments of a stream with this limit are sealed, at the latest.
pub(crate) fn limited_segment_bytes(limit: u64, least: u64) -> u64 {
    (limit / SEGMENTS_AT_LIMIT).max(least)
}

/// What compaction has told a stream's limits. This is not stored.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Surveyed {
    /// The bytes of the deleted entries that it leaves in the stream's segments.
    pub kept_bytes: u64,
    /// Whether it has measured the segments since retention last ran.
    pub is_fresh: bool,
}

impl Stream {
    /// The lower of its quota and its limit on size.
    pub fn size_limit(&self) -> Option<u64> {
        self.limit(|it| it.quota).into_iter().chain(self.limit(|it| it.max_bytes)).min()
    }

    /// The limit by which its segments are sized. A stuck group can hold a stream far beyond its
    /// limit on size. Its segments then grow with it, or it would have countless small files.
    pub fn limit_for_segments(&self) -> Option<u64> {
        let is_held = self.retention_references() == References::Acked;
        let least = if is_held { self.extents.bytes().segments } else { 0 };
        self.size_limit().map(|limit| limit.max(least))
    }

    pub fn surveyed(&self) -> Surveyed {
        self.policies.as_ref().map(|it| it.surveyed).unwrap_or_default()
    }
}

impl State {
    pub fn note_survey(&mut self, number: u64, kept_bytes: u64) {
        if let Some(policies) = self.policies_mut(number) {
            policies.surveyed = Surveyed { kept_bytes, is_fresh: true };
            self.review_size(number);
        }
    }

    pub fn note_retention_by_size(&mut self, number: u64) {
        if let Some(policies) = self.policies_mut(number) {
            policies.surveyed.is_fresh = false;
        }
    }

    /// Has retention by size look at the stream again, if it has such a limit.
    pub fn review_size(&mut self, number: u64) {
        if self.stream(number).is_some_and(|it| it.limit(|it| it.max_bytes).is_some()) {
            self.schedule_policies(number, 0);
        }
    }
}
