//! What an operation has had fetched from disk between its attempts.

use std::mem;
use std::sync::Arc;

use crate::error::Result;
use crate::format::{Block, FileId};
use crate::storage::{BlockKey, BlockRef, BlockStore, NumberMap, SegmentIndex, SegmentRef};

/// Past this, an operation keeps of each block only the detail that it asked for.
const WHOLE_BLOCK_BYTES: usize = 4 << 20;

/// How much of a block is needed. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Checksum,
    Ids,
    Fields,
}

/// Holding the results here, and not only in the shared cache, lets an operation
/// finish however small that cache is. Failures are held too: they matter only
/// if the next attempt still needs the block.
#[derive(Default)]
pub(crate) struct Loaded {
    wanted_indexes: NumberMap<FileId, SegmentRef>,
    wanted_blocks: NumberMap<BlockKey, (BlockRef, Detail)>,
    indexes: NumberMap<(FileId, u64), Result<Arc<SegmentIndex>>>,
    blocks: NumberMap<BlockKey, (Detail, Result<Arc<Block>>)>,
    whole_bytes: usize,
}

impl Loaded {
    pub(super) fn index(&self, segment: &SegmentRef) -> Option<Result<Arc<SegmentIndex>>> {
        self.indexes.get(&(segment.file(), segment.len)).cloned()
    }

    pub(super) fn block(&self, block: &BlockRef, detail: Detail) -> Option<Result<Arc<Block>>> {
        self.blocks.get(&block.key()).filter(|(held, _)| *held >= detail).map(|(_, it)| it.clone())
    }

    pub(super) fn want_index(&mut self, segment: &SegmentRef) {
        self.wanted_indexes.insert(segment.file(), *segment);
    }

    pub(super) fn want_block(&mut self, block: &BlockRef, detail: Detail) {
        let (_, wanted) = self.wanted_blocks.entry(block.key()).or_insert((*block, detail));
        *wanted = detail.max(*wanted);
    }

    pub(super) fn has_wants(&self) -> bool {
        !self.wanted_indexes.is_empty() || !self.wanted_blocks.is_empty()
    }

    pub(super) fn forget_wants(&mut self) {
        self.wanted_indexes.clear();
        self.wanted_blocks.clear();
    }

    pub fn wanted_files(&self) -> impl Iterator<Item = FileId> {
        self.wanted_indexes
            .keys()
            .copied()
            .chain(self.wanted_blocks.values().map(|(block, _)| block.file))
    }

    /// Reads all that is wanted.
    pub fn fetch(&mut self, store: &BlockStore) {
        for (file, segment) in mem::take(&mut self.wanted_indexes) {
            self.indexes.insert((file, segment.len), store.index(&segment));
        }
        let mut wanted: Vec<_> = self.wanted_blocks.drain().collect();
        wanted.sort_unstable_by_key(|(key, _)| *key);
        for (key, (block, detail)) in wanted {
            let detail = if self.whole_bytes < WHOLE_BLOCK_BYTES { Detail::Fields } else { detail };
            let outcome = match detail {
                Detail::Checksum => store.check(&block).map(|()| Arc::default()),
                Detail::Ids => store.uncached_block(&block).map(|it| Arc::new(it.without_fields())),
                Detail::Fields => {
                    store.block(&block).inspect(|it| self.whole_bytes += it.heap_bytes())
                }
            };
            self.blocks.insert(key, (detail, outcome));
        }
    }
}
