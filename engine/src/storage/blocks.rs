//! Reads stored blocks through bounded caches of maps, indexes and blocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::block_form::BlockForm;
use super::cache::Cache;
use super::directory::{Directory, Pace};
use super::index_cache::IndexCache;
use super::number_map::NumberMap;
use super::pins::{PinTable, Pins};
use super::segment_gaps::load_gaps;
use super::segment_index::{SegmentIndex, SegmentRef};
use super::store_file::read_error;
use crate::env::Mapping;
use crate::error::{Error, Result};
use crate::format::{
    Block, BlockHeader, CodedBlock, Decoded, FileId, Filter, GapMap, IndexRow, ListedFile,
    Malformed, Selection, Span,
};
use crate::sync::Mutex;
use crate::types::Stats;

/// Maps hold no descriptor, so this only bounds address space and kernel memory.
const MAX_MAPS: usize = 1024;
/// The limit where files are read rather than mapped. Each then holds a file descriptor.
const MAX_OPEN_FILES: usize = 32;

/// One block of a segment or tail file.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BlockRef {
    pub stream: u64,
    pub file: FileId,
    /// The file's checkpointed length, where it is known; else at least the block's end.
    pub file_len: u64,
    pub row: IndexRow,
}

impl BlockRef {
    pub fn in_segment(segment: &SegmentRef, row: &IndexRow) -> Self {
        let file_len = segment.len.max(row.offset + row.len);
        Self { stream: segment.stream, file: segment.file(), file_len, row: *row }
    }

    /// The cache key. It identifies the block's contents rather than its location, so a cached
    /// block stays valid when a checkpoint moves it to another file.
    pub fn key(&self) -> BlockKey {
        block_key(self.stream, &self.row.span)
    }
}

pub(crate) type BlockKey = (u64, u64, u64);

fn block_key(stream: u64, span: &Span) -> BlockKey {
    (stream, span.first, span.end)
}

pub(crate) struct BlockStore {
    directory: Arc<Directory>,
    caches: Mutex<Caches>,
    pins: Arc<PinTable>,
    /// Striped locks. Readers that miss the same block queue on one, so that only the first
    /// decodes it.
    loading: [Mutex<()>; 64],
    has_met_damage: AtomicBool,
}

struct Caches {
    blocks: Cache<BlockKey, BlockForm>,
    indexes: IndexCache,
    maps: Cache<FileId, Arc<dyn Mapping>>,
    tail_lens: NumberMap<FileId, u64>,
    hits: u64,
    misses: u64,
}

impl BlockStore {
    pub fn new(directory: Arc<Directory>, cache_bytes: usize) -> Self {
        let caches = Caches {
            blocks: Cache::new(cache_bytes / 2),
            indexes: IndexCache::new(cache_bytes / 2),
            maps: Cache::new(MAX_MAPS),
            tail_lens: NumberMap::default(),
            hits: 0,
            misses: 0,
        };
        let loading = std::array::from_fn(|_| Mutex::default());
        let (pins, has_met_damage) = Default::default();
        Self { directory, caches: Mutex::new(caches), pins, loading, has_met_damage }
    }

    /// The decoded block, if it is in the cache. This does no I/O.
    pub fn cached_block(&self, block: &BlockRef) -> Option<Arc<Block>> {
        self.cached(block, BlockForm::decoded)
    }

    /// The block, if it is in the cache in either form. This does no I/O.
    pub fn cached_form(&self, block: &BlockRef) -> Option<BlockForm> {
        self.cached(block, Some)
    }

    fn cached<T>(&self, block: &BlockRef, usable: fn(BlockForm) -> Option<T>) -> Option<T> {
        let mut caches = self.caches.lock();
        let found = caches.blocks.get(&block.key()).and_then(usable);
        caches.hits += u64::from(found.is_some());
        found
    }

    /// The block in whichever form is quickest to get. Unless it is in format 1, that decodes none
    /// of its values.
    pub fn any_form(&self, block: &BlockRef) -> Result<BlockForm> {
        if let Some(found) = self.cached_form(block) {
            return Ok(found);
        }
        let form = self.decode(block, |header, stored| match CodedBlock::new(header, stored)? {
            Some(coded) => Ok(BlockForm::Coded(Arc::new(coded))),
            None => header.decode_block(stored).map(|it| BlockForm::Decoded(Arc::new(it))),
        })?;
        let mut caches = self.caches.lock();
        caches.misses += 1;
        let evicted = caches.blocks.insert(block.key(), form.clone(), form.heap_bytes());
        drop(caches);
        drop(evicted);
        Ok(form)
    }

    pub fn block(&self, block: &BlockRef) -> Result<Arc<Block>> {
        let stripe = (block.stream ^ block.row.offset) as usize % self.loading.len();
        let _guard = self.loading[stripe].lock();
        if let Some(found) = self.cached_block(block) {
            return Ok(found);
        }
        self.caches.lock().misses += 1;
        let decoded = Arc::new(self.uncached_block(block)?);
        self.keep(block.stream, decoded.clone());
        Ok(decoded)
    }

    /// The block, with an entry for `ordinal`. The cache may have a later version, from which that
    /// entry has been dropped.
    pub fn block_holding(&self, block: &BlockRef, ordinal: u64) -> Result<Arc<Block>> {
        let mut found = self.block(block)?;
        if !found.holds(ordinal) {
            found = Arc::new(self.uncached_block(block)?);
        }
        if found.holds(ordinal) { Ok(found) } else { Err(self.missing_from_block(block)) }
    }

    /// The error for a live entry that falls in a block's gap.
    pub fn missing_from_block(&self, block: &BlockRef) -> Error {
        self.damaged(block, Malformed("a block lacks entries that the catalog gives it"))
    }

    /// Gives back the memory of all cached blocks.
    pub fn clear_cache(&self) {
        // They are freed after the lock is released, as operations take it under the state lock.
        let blocks = self.caches.lock().blocks.take();
        drop(blocks);
    }

    /// Decodes a block that is unlikely to be read again.
    pub fn uncached_block(&self, block: &BlockRef) -> Result<Block> {
        self.decode(block, BlockHeader::decode_block)
    }

    /// Decodes only a block's IDs and append times, past the cache.
    pub fn block_without_fields(&self, block: &BlockRef) -> Result<Block> {
        self.decode(block, BlockHeader::decode_without_fields)
    }

    /// A block's entries that pass `filter`, and the size of all its fields. The block is not
    /// cached, so that a search does not push out those that readers are using.
    pub fn select(&self, block: &BlockRef, filter: &Filter) -> Result<(Selection, usize)> {
        self.decode(block, |header, stored| {
            Ok((header.select(stored, filter)?, header.raw_len as usize))
        })
    }

    fn decode<T>(
        &self,
        block: &BlockRef,
        decoder: impl FnOnce(&BlockHeader, &[u8]) -> Decoded<T>,
    ) -> Result<T> {
        self.with_checked(block, |header, stored| {
            decoder(header, stored).map_err(|problem| self.damaged(block, problem))
        })
    }

    /// Checks a block's checksums, and lends its stored bytes to `reader`.
    pub fn with_checked<T>(
        &self,
        block: &BlockRef,
        reader: impl FnOnce(&BlockHeader, &[u8]) -> Result<T>,
    ) -> Result<T> {
        let IndexRow { span, offset, len } = block.row;
        let map = self.map(block.file, block.file_len).map_err(|it| self.met(it, &span))?;
        let stored = map.read(offset..offset + len).map_err(|cause| {
            self.met(read_error("read", &self.directory.path(block.file), offset, cause), &span)
        })?;
        let header = BlockHeader::check(self.directory.store, &stored)
            .map_err(|problem| self.damaged(block, problem))?;
        if header.stream != block.stream || header.span != span {
            return Err(self.damaged(block, Malformed("another block lies where this one should")));
        }
        reader(&header, &stored)
    }

    pub fn check(&self, block: &BlockRef) -> Result<()> {
        self.with_checked(block, |_, _| Ok(()))
    }

    fn damaged(&self, block: &BlockRef, problem: Malformed) -> Error {
        self.met(self.directory.damaged(block.file, block.row.offset, problem), &block.row.span)
    }

    /// Adds to an error the entries that could not be read.
    fn met(&self, error: Error, span: &Span) -> Error {
        self.note(&error);
        error.affecting(span.ids())
    }

    fn note(&self, error: &Error) {
        self.has_met_damage.fetch_or(matches!(error, Error::Damaged(_)), Relaxed);
    }

    pub fn set_has_met_damage(&self, has_met_damage: bool) {
        self.has_met_damage.store(has_met_damage, Relaxed);
    }

    /// Whether a file has been found damaged or missing.
    pub fn has_met_damage(&self) -> bool {
        self.has_met_damage.load(Relaxed)
    }

    /// The error for a live entry that a segment's index does not have.
    pub fn missing_from(&self, segment: &SegmentRef) -> Error {
        let problem = Malformed("the segment lacks entries that the catalog gives it");
        self.met(self.directory.damaged(segment.file(), 0, problem), &segment.span)
    }

    /// Caches a block that is already in memory.
    pub fn keep(&self, stream: u64, block: Arc<Block>) {
        let (key, weight) = (block_key(stream, &block.span()), block.heap_bytes());
        let _evicted = self.caches.lock().blocks.insert(key, BlockForm::Decoded(block), weight);
    }

    /// The segment's index, if the cache has one that covers the whole segment. This does no
    /// I/O.
    pub fn cached_index(&self, segment: &SegmentRef) -> Option<Arc<SegmentIndex>> {
        self.caches.lock().indexes.index(segment.file()).filter(|index| index.covers(segment))
    }

    pub fn index(&self, segment: &SegmentRef) -> Result<Arc<SegmentIndex>> {
        let known = self.caches.lock().indexes.index(segment.file());
        if let Some(index) = known.as_ref().filter(|index| index.covers(segment)) {
            return Ok(index.clone());
        }
        let map =
            self.map(segment.file(), segment.len).map_err(|it| self.met(it, &segment.span))?;
        let index = SegmentIndex::load(&self.directory, segment, &*map, known.as_deref());
        let index = Arc::new(index.inspect_err(|error| self.note(error))?);
        let _evicted = self.caches.lock().indexes.keep_index(segment.file(), index.clone());
        Ok(index)
    }

    /// A compacted segment's gap map, if it is in the cache. This does no I/O.
    pub fn cached_gaps(&self, segment: &SegmentRef) -> Option<Arc<GapMap>> {
        self.caches.lock().indexes.gaps(segment.file())
    }

    pub fn gaps(&self, segment: &SegmentRef) -> Result<Arc<GapMap>> {
        if let Some(gaps) = self.cached_gaps(segment) {
            return Ok(gaps);
        }
        let gaps = Arc::new(load_gaps(&self.directory, self, segment)?);
        let _evicted = self.caches.lock().indexes.keep_gaps(segment.file(), gaps.clone());
        Ok(gaps)
    }

    pub fn map(&self, file: FileId, len: u64) -> Result<Arc<dyn Mapping>> {
        let mut caches = self.caches.lock();
        if let Some(map) = caches.maps.get(&file).filter(|map| map.size() >= len) {
            return Ok(map);
        }
        let len = len.max(caches.tail_lens.get(&file).copied().unwrap_or(0));
        drop(caches);
        let map: Arc<dyn Mapping> = self.directory.map(file, len)?.into();
        let weight = if map.holds_descriptor() { MAX_MAPS / MAX_OPEN_FILES } else { 1 };
        let _evicted = self.caches.lock().maps.insert(file, map.clone(), weight);
        Ok(map)
    }

    /// Records how much of each tail file is checkpointed, and so can be mapped.
    pub fn set_tails(&self, tails: &[ListedFile]) {
        self.caches.lock().tail_lens =
            tails.iter().map(|it| (FileId::Tail(it.number), it.len)).collect();
    }

    pub fn pin(&self, files: impl Iterator<Item = FileId>) -> Pins {
        self.pins.pin(files)
    }

    pub fn is_pinned(&self, file: FileId) -> bool {
        self.pins.is_pinned(file)
    }

    /// Unlinks a file that the state no longer refers to, unless a read has it pinned.
    pub fn try_discard(&self, pace: Pace, file: FileId) -> bool {
        if self.pins.is_pinned(file) {
            return false;
        }
        // The cached map is dropped first, because an unlinked file keeps its space while it is
        // mapped.
        self.forget(file);
        self.directory.discard_at(pace, file);
        true
    }

    /// Drops the file's map, index and gap map.
    pub fn forget(&self, file: FileId) {
        let mut caches = self.caches.lock();
        let evicted = (caches.maps.remove(&file), caches.indexes.remove(file));
        drop(caches);
        drop(evicted);
    }

    pub fn report(&self, stats: &mut Stats) {
        let caches = self.caches.lock();
        stats.cache_bytes = (caches.blocks.weight() + caches.indexes.weight()) as u64;
        (stats.cache_hits, stats.cache_misses) = (caches.hits, caches.misses);
    }
}
