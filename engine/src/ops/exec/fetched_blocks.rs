//! The blocks, segment indexes and gap maps that are read from disk for an operation, between
//! its attempts and outside the state lock.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use crate::error::Result;
use crate::format::{Block, FileId, Found, GapMap};
use crate::storage::{
    BlockForm, BlockKey, BlockRef, BlockStore, NumberMap, SegmentIndex, SegmentRef,
};
use crate::types::Id;

/// Once an operation holds this many bytes of whole blocks, it keeps of each further block only
/// the [`Detail`] that it asked for.
const WHOLE_BLOCK_BYTES: usize = 4 << 20;
/// Once it holds this many bytes of blocks that it only searches, it keeps of each further one only
/// the results.
const SEARCHED_BLOCK_BYTES: usize = 1 << 20;

/// How much of a block an operation needs. Each level includes the levels before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Checksum,
    Ids,
    Fields,
}

struct FetchRequest {
    block: BlockRef,
    detail: Detail,
    /// IDs to look for in the block.
    sought: Vec<Id>,
    /// Whether its values would be of no use, even where there is room for them.
    is_only_searched: bool,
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
    wanted_gaps: NumberMap<FileId, SegmentRef>,
    wanted_blocks: NumberMap<BlockKey, FetchRequest>,
    indexes: NumberMap<(FileId, u64), Result<Arc<SegmentIndex>>>,
    gaps: NumberMap<FileId, Result<Arc<GapMap>>>,
    blocks: NumberMap<BlockKey, (Detail, Result<Arc<Block>>)>,
    /// Blocks that were searched or checked, in whichever form that left them.
    searched: NumberMap<BlockKey, BlockForm>,
    /// The results of searching blocks whose IDs were not kept. Without this, looking up IDs
    /// that are scattered over a long stream would hold all of that stream's IDs in memory.
    found: BTreeMap<(BlockKey, Id), Found>,
    whole_bytes: usize,
    searched_bytes: usize,
}

impl FetchedBlocks {
    pub(super) fn index(&self, segment: &SegmentRef) -> Option<Result<Arc<SegmentIndex>>> {
        self.0.as_ref()?.indexes.get(&(segment.file(), segment.len)).cloned()
    }

    pub(super) fn gaps(&self, segment: &SegmentRef) -> Option<Result<Arc<GapMap>>> {
        self.0.as_ref()?.gaps.get(&segment.file()).cloned()
    }

    pub(super) fn block(&self, block: &BlockRef, detail: Detail) -> Option<Result<Arc<Block>>> {
        let (held, outcome) = self.0.as_ref()?.blocks.get(&block.key())?;
        (*held >= detail).then(|| outcome.clone())
    }

    pub(super) fn searched(&self, block: &BlockRef) -> Option<BlockForm> {
        self.0.as_ref()?.searched.get(&block.key()).cloned()
    }

    pub(in crate::ops) fn found(&self, block: &BlockRef, id: Id) -> Option<Found> {
        self.0.as_ref()?.found.get(&(block.key(), id)).copied()
    }

    pub(super) fn keep_index(&mut self, segment: &SegmentRef, index: Arc<SegmentIndex>) {
        self.contents().indexes.insert((segment.file(), segment.len), Ok(index));
    }

    pub(super) fn keep_gaps(&mut self, segment: &SegmentRef, gaps: Arc<GapMap>) {
        self.contents().gaps.insert(segment.file(), Ok(gaps));
    }

    pub(super) fn keep_block(&mut self, at: &BlockRef, block: Arc<Block>) {
        self.contents().blocks.insert(at.key(), (Detail::Fields, Ok(block)));
    }

    pub(super) fn keep_searched(&mut self, at: &BlockRef, block: BlockForm) {
        self.contents().searched.insert(at.key(), block);
    }

    pub(super) fn want_index(&mut self, segment: &SegmentRef) {
        self.contents().wanted_indexes.insert(segment.file(), *segment);
    }

    pub(super) fn want_gaps(&mut self, segment: &SegmentRef) {
        self.contents().wanted_gaps.insert(segment.file(), *segment);
    }

    pub(super) fn want_block(&mut self, block: &BlockRef, detail: Detail) {
        let want = self.want(block);
        want.detail = detail.max(want.detail);
    }

    pub(super) fn want_search(&mut self, block: &BlockRef, id: Id, decodes: bool) {
        let want = self.want(block);
        want.sought.push(id);
        want.is_only_searched = !decodes;
    }

    fn want(&mut self, block: &BlockRef) -> &mut FetchRequest {
        let (detail, sought) = (Detail::Checksum, Vec::new());
        let least = FetchRequest { block: *block, detail, sought, is_only_searched: false };
        self.contents().wanted_blocks.entry(block.key()).or_insert(least)
    }

    /// The size of the blocks that were fetched with their fields.
    pub(in crate::ops) fn whole_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |it| it.whole_bytes)
    }

    pub(super) fn has_wants(&self) -> bool {
        self.0.as_ref().is_some_and(|it| {
            !(it.wanted_indexes.is_empty()
                && it.wanted_gaps.is_empty()
                && it.wanted_blocks.is_empty())
        })
    }

    pub(in crate::ops) fn forget_wants(&mut self) {
        if let Some(contents) = &mut self.0 {
            contents.wanted_indexes.clear();
            contents.wanted_gaps.clear();
            contents.wanted_blocks.clear();
        }
    }

    pub fn wanted_files(&self) -> impl Iterator<Item = FileId> {
        self.0.iter().flat_map(|it| {
            it.wanted_indexes
                .keys()
                .chain(it.wanted_gaps.keys())
                .copied()
                .chain(it.wanted_blocks.values().map(|want| want.block.file))
        })
    }

    /// Reads everything that was requested. Call this without the state lock.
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
        for (file, segment) in mem::take(&mut self.wanted_gaps) {
            self.gaps.insert(file, store.gaps(&segment));
        }
        let mut wanted: Vec<_> = self.wanted_blocks.drain().collect();
        wanted.sort_unstable_by_key(|(key, _)| *key);
        let nothing = Arc::<Block>::default();
        for (key, FetchRequest { block, detail, sought, is_only_searched }) in wanted {
            let detail = match detail {
                Detail::Checksum if is_only_searched && !self.blocks.contains_key(&key) => detail,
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
                Detail::Checksum => store.any_form(&block).map(|it| {
                    self.keep_search(key, it, sought);
                    nothing.clone()
                }),
                Detail::Ids => store.block_without_fields(&block).map(Arc::new),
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

    fn keep_search(&mut self, key: BlockKey, block: BlockForm, sought: Vec<Id>) {
        if self.searched_bytes < SEARCHED_BLOCK_BYTES {
            self.searched_bytes += block.heap_bytes();
            self.searched.insert(key, block);
        } else {
            self.found.extend(sought.into_iter().map(|id| ((key, id), block.search(id))));
        }
    }
}
