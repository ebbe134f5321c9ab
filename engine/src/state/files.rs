//! Which files of blocks the state still needs.

use std::collections::{BTreeMap, BTreeSet};

use super::extents::Extent;
use super::stream::Stream;
use crate::format::FileId;

/// What compaction found when it last read a segment that has dead entries.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Measure {
    pub live_entries: u64,
    pub live_bytes: u64,
    /// Whether the segment stays as it is, even with its stream at a limit.
    pub is_kept: bool,
}

#[derive(Debug, Default)]
pub(crate) struct FileUse {
    /// Segments that no stream needs any more. The next checkpoint unlinks them.
    pub dead_segments: BTreeSet<FileId>,
    /// The size of the live blocks in each tail file that has any.
    pub tail_bytes: BTreeMap<u64, u64>,
    /// The streams that compaction should look at.
    pub with_deletes: BTreeSet<u64>,
    pub measures: BTreeMap<FileId, Measure>,
    /// The size of the largest segment that the store has had since it was opened.
    pub largest_segment: u64,
}

impl FileUse {
    /// Notes that a stream has lost entries, or has stored some.
    #[inline]
    pub(super) fn note_change(&mut self, stream: &Stream) {
        let bytes = stream.extents.bytes();
        if bytes.segments + bytes.tails > 0 && stream.has_deletes() {
            self.with_deletes.insert(stream.number());
        }
    }

    /// Notes that a stream has gained an extent.
    pub(super) fn acquire(&mut self, stream: u64, extent: &Extent) {
        if let Some(segment) = extent.own_file(stream) {
            self.dead_segments.remove(&segment);
            self.largest_segment = self.largest_segment.max(extent.bytes().segments);
        }
        if let Some(file) = extent.tail_file() {
            *self.tail_bytes.entry(file).or_default() += extent.bytes().tails;
        }
    }

    /// Notes that a stream has lost an extent.
    pub(super) fn release(&mut self, stream: u64, extent: &Extent) {
        if let Some(segment) = extent.own_file(stream) {
            self.dead_segments.insert(segment);
            self.measures.remove(&segment);
        }
        if let Some(file) = extent.tail_file()
            && let Some(bytes) = self.tail_bytes.get_mut(&file)
        {
            *bytes -= extent.bytes().tails;
            if *bytes == 0 {
                self.tail_bytes.remove(&file);
            }
        }
    }
}
