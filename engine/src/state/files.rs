//! Which files of blocks the state still needs.

use std::collections::{BTreeMap, BTreeSet};

use super::extents::Extent;
use crate::format::FileId;

#[derive(Debug, Default)]
pub(crate) struct FileUse {
    /// Segments that no stream needs any more. The next checkpoint unlinks them.
    pub dead_segments: BTreeSet<FileId>,
    /// The size of the live blocks in each tail file that has any.
    pub tail_bytes: BTreeMap<u64, u64>,
}

impl FileUse {
    /// Notes that a stream has gained an extent.
    pub(super) fn acquire(&mut self, stream: u64, extent: &Extent) {
        if let Some(segment) = extent.own_file(stream) {
            self.dead_segments.remove(&segment);
        }
        if let Some(file) = extent.tail_file() {
            *self.tail_bytes.entry(file).or_default() += extent.bytes().tails;
        }
    }

    /// Notes that a stream has lost an extent.
    pub(super) fn release(&mut self, stream: u64, extent: &Extent) {
        self.dead_segments.extend(extent.own_file(stream));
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
