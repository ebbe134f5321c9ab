//! The part of the block store that may be used under the state lock.

use std::ops::Range;
use std::sync::Arc;

use super::block_form::BlockForm;
use super::blocks::{BlockRef, BlockStore};
use super::entries::{Entries, Source};
use super::segment_index::{SegmentIndex, SegmentRef};
use crate::error::Error;
use crate::format::{Block, GapMap};

/// A block store without the methods that touch a file. Operations read through
/// this alone, so none of them can wait for the disk while it holds the lock.
#[derive(Clone, Copy)]
pub(crate) struct CachedBlocks<'a>(&'a Arc<BlockStore>);

impl<'a> CachedBlocks<'a> {
    pub fn new(store: &'a Arc<BlockStore>) -> Self {
        Self(store)
    }

    pub fn block(self, block: &BlockRef) -> Option<Arc<Block>> {
        self.0.cached_block(block)
    }

    pub fn any_form(self, block: &BlockRef) -> Option<BlockForm> {
        self.0.cached_form(block)
    }

    pub fn index(self, segment: &SegmentRef) -> Option<Arc<SegmentIndex>> {
        self.0.cached_index(segment)
    }

    pub fn gaps(self, segment: &SegmentRef) -> Option<Arc<GapMap>> {
        self.0.cached_gaps(segment)
    }

    /// The error for a live entry that a segment's index does not have.
    pub fn missing_from(self, segment: &SegmentRef) -> Error {
        self.0.missing_from(segment)
    }

    /// A view for the caller to read once the lock is released.
    pub fn view(self, runs: Vec<Range<u64>>, sources: Vec<Source>) -> Entries {
        Entries::new(runs, sources, self.0)
    }
}
