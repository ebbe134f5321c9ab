//! The blocks and segment indexes that are read from disk for an operation, between its
//! attempts and outside the state lock.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use crate::error::Result;
use crate::format::{Block, FileId};
use crate::storage::{BlockKey, BlockRef, BlockStore, NumberMap, SegmentIndex, SegmentRef};
use crate::types::Id;

/// Once an operation holds this many bytes of whole blocks, it keeps of each further block only
/// the [`Detail`] that it asked for.
const WHOLE_BLOCK_BYTES: usize = 4 << 20;

/// How much of a block an operation needs. Each level includes the levels before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Checksum,
    Ids,
    Fields,
}

/// The ordinal of an ID in a block, or else that of the next entry.
pub(super) type Found = std::result::Result<u64, u64>;

pub(super) fn find(block: &Block, id: Id) -> Found {
    let ordinal = |index| block.ordinal_at(index);
    block.ids().binary_search(&id).map(ordinal).map_err(ordinal)
}

struct FetchRequest {
    block: BlockRef,
    detail: Detail,
    /// IDs to look for in the block.
    sought: Vec<Id>,
}

/// What an operation has asked to have fetched, and the results.
///
/// The shared cache could evict a block before the next attempt uses it. Holding the results
/// here as well lets an operation finish however small that cache is. Read errors are held too,
/// and are reported only if the next attempt still needs the block.
///
/// Every operation has one and most never use it, so the contents are made on first use.
#[derive(Default)]
pub(crate) struct FetchedBlocks(Option<Box<Contents>>);

#[derive(Default)]
struct Contents {
    wanted_indexes: NumberMap<FileId, SegmentRef>,
    wanted_blocks: NumberMap<BlockKey, FetchRequest>,
    indexes: NumberMap<(FileId, u64), Result<Arc<SegmentIndex>>>,
    blocks: NumberMap<BlockKey, (Detail, Result<Arc<Block>>)>,
    /// The results of searching blocks whose IDs were not kept. Without this, looking up IDs
    /// that are scattered over a long stream would hold all of that stream's IDs in memory.
    found: BTreeMap<(BlockKey, Id), Found>,
    whole_bytes: usize,
}

impl FetchedBlocks {
    pub(super) fn index(&self, segment: &SegmentRef) -> Option<Result<Arc<SegmentIndex>>> {
        self.0.as_ref()?.indexes.get(&(segment.file(), segment.len)).cloned()
    }

    pub(super) fn block(&self, block: &BlockRef, detail: Detail) -> Option<Result<Arc<Block>>> {
        let (held, outcome) = self.0.as_ref()?.blocks.get(&block.key())?;
        (*held >= detail).then(|| outcome.clone())
    }

    pub(in crate::ops) fn found(&self, block: &BlockRef, id: Id) -> Option<Found> {
        self.0.as_ref()?.found.get(&(block.key(), id)).copied()
    }

    pub(super) fn keep_index(&mut self, segment: &SegmentRef, index: Arc<SegmentIndex>) {
        self.contents().indexes.insert((segment.file(), segment.len), Ok(index));
    }

    pub(super) fn keep_block(&mut self, at: &BlockRef, block: Arc<Block>) {
        self.contents().blocks.insert(at.key(), (Detail::Fields, Ok(block)));
    }

    pub(super) fn want_index(&mut self, segment: &SegmentRef) {
        self.contents().wanted_indexes.insert(segment.file(), *segment);
    }

    pub(super) fn want_block(&mut self, block: &BlockRef, detail: Detail) {
        let want = self.want(block);
        want.detail = detail.max(want.detail);
    }

    pub(super) fn want_search(&mut self, block: &BlockRef, id: Id) {
        self.want(block).sought.push(id);
    }

    fn want(&mut self, block: &BlockRef) -> &mut FetchRequest {
        let least = FetchRequest { block: *block, detail: Detail::Checksum, sought: Vec::new() };
        self.contents().wanted_blocks.entry(block.key()).or_insert(least)
    }

    /// The size of the blocks that were fetched with their fields.
    pub(in crate::ops) fn whole_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |it| it.whole_bytes)
    }

    pub(super) fn has_wants(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|it| !it.wanted_indexes.is_empty() || !it.wanted_blocks.is_empty())
    }

    pub(in crate::ops) fn forget_wants(&mut self) {
        if let Some(contents) = &mut self.0 {
            contents.wanted_indexes.clear();
            contents.wanted_blocks.clear();
        }
    }

    pub fn wanted_files(&self) -> impl Iterator<Item = FileId> {
        self.0.iter().flat_map(|it| {
            it.wanted_indexes
                .keys()
                .copied()
                .chain(it.wanted_blocks.values().map(|want| want.block.file))
        })
    }

    /// Reads every index and block that was requested. Call this without the state lock.
    pub fn fetch(&mut self, store: &BlockStore) {
        self.contents().fetch(store);
    }

    fn contents(&mut self) -> &mut Contents {
        self.0.get_or_insert_default()
    }
}

impl Contents {
    fn fetch(&mut self, store: &BlockStore) {
        for (file, segment) in mem::take(&mut self.wanted_indexes) {
            self.indexes.insert((file, segment.len), store.index(&segment));
        }
        let mut wanted: Vec<_> = self.wanted_blocks.drain().collect();
        wanted.sort_unstable_by_key(|(key, _)| *key);
        let nothing = Arc::<Block>::default();
        for (key, FetchRequest { block, detail, sought }) in wanted {
            let detail = match detail {
                _ if self.whole_bytes < WHOLE_BLOCK_BYTES => Detail::Fields,
                // This block was fetched before, and the operation may keep coming back to
                // search it. Keep its IDs this time.
                Detail::Checksum if self.blocks.contains_key(&key) => Detail::Ids,
                asked_for => asked_for,
            };
            let outcome = match detail {
                Detail::Checksum if sought.is_empty() => {
                    store.check(&block).map(|()| nothing.clone())
                }
                Detail::Checksum => store.uncached_block(&block).map(|it| {
                    let search = |id| ((key, id), find(&it, id));
                    self.found.extend(sought.into_iter().map(search));
                    nothing.clone()
                }),
                Detail::Ids => store.uncached_block(&block).map(|it| Arc::new(it.without_fields())),
                Detail::Fields => {
                    store.block(&block).inspect(|it| self.whole_bytes += it.heap_bytes())
                }
            };
            // Record an error at the highest level of detail, so that any later request for the
            // block finds the error and does not fetch it again.
            let detail = if outcome.is_ok() { detail } else { Detail::Fields };
            self.blocks.insert(key, (detail, outcome));
        }
    }
}
