//! The two forms in which a stored block is kept in memory.

use std::ops::Range;
use std::sync::Arc;

use crate::format::{Block, CodedBlock, Found};
use crate::types::Id;

/// Up to this many entries are read from a coded block by themselves. For more, all of its entries
/// are decoded and cached, because the next read is likely to want those that follow.
pub(super) const FEW_ENTRIES: u64 = 24;

/// A block in memory, in one of its two forms. Either has passed its checksums.
#[derive(Clone)]
pub(crate) enum BlockForm {
    Decoded(Arc<Block>),
    /// What a lookup by ID leaves.
    Coded(Arc<CodedBlock>),
}

impl BlockForm {
    pub fn search(&self, id: Id) -> Found {
        match self {
            Self::Decoded(block) => block.search(id),
            Self::Coded(block) => block.search(id),
        }
    }

    pub fn decoded(self) -> Option<Arc<Block>> {
        match self {
            Self::Decoded(block) => Some(block),
            Self::Coded(_) => None,
        }
    }

    /// A decoded block for the entries at `ordinals`, if one can be had in microseconds. It has the
    /// first, and any others that were live when this version of the block was written.
    pub fn holding(self, ordinals: Range<u64>) -> Option<Arc<Block>> {
        match self {
            Self::Decoded(block) => block.holds(ordinals.start).then_some(block),
            Self::Coded(_) if ordinals.end - ordinals.start > FEW_ENTRIES => None,
            Self::Coded(block) => block.pick(ordinals).map(Arc::new),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Decoded(block) => block.heap_bytes(),
            Self::Coded(block) => block.heap_bytes(),
        }
    }
}
