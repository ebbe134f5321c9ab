//! Finds entries by ID or ordinal without doing I/O.
//!
//! A block or index that is not in memory is *cold*. The reader records a request for it and
//! stops the operation with [`Stop::Cold`], so that it can be fetched outside the state lock.

use std::ops::Range;
use std::sync::Arc;

use super::fetched_blocks::{Detail, FetchedBlocks};
use super::step::{Step, Stop, unless_cold};
use super::view::view_of;
use crate::error::Error;
use crate::format::{Block, Found, Span};
use crate::state::{Extent, Stream};
use crate::storage::{
    BlockForm, BlockRef, BlockStore, CachedBlocks, Entries, Entry, SegmentIndex, SegmentRef, Source,
};
use crate::types::{Id, IdRange};

/// Blocks fetched beyond what a cold group read needs, for the reads that will follow.
const READ_AHEAD_BLOCKS: usize = 4;
/// The most blocks that one attempt requests under a limit in bytes. Their sizes are not known
/// before they are read.
const COLD_BLOCKS: usize = 128;

/// A block, and some of its ordinals.
type BlockPart = (Arc<Block>, Range<u64>);

pub(in crate::ops) struct Reader<'a> {
    pub(super) blocks: CachedBlocks<'a>,
    pub fetched: &'a mut FetchedBlocks,
    /// Set once the operation has had an effect, and so cannot be run again.
    pub has_effects: bool,
    /// Whether blocks that are found in the shared cache are also held in `fetched`.
    keeps_blocks: bool,
    /// Whether a search decodes its block too, for the fields that may be needed of it.
    searches_decode: bool,
}

/// Where an ID falls in a stream.
#[derive(Clone, Copy)]
struct Position {
    /// Live entries before this have lower IDs, and those from it on do not.
    ordinal: u64,
    /// Whether the entry at `ordinal`, live or dead, has exactly that ID.
    is_exact: bool,
}

impl<'a> Reader<'a> {
    pub fn new(blocks: &'a Arc<BlockStore>, fetched: &'a mut FetchedBlocks) -> Self {
        let blocks = CachedBlocks::new(blocks);
        Self { blocks, fetched, has_effects: false, keeps_blocks: false, searches_decode: false }
    }

    /// Keeps every block and index that is used from now on. An operation that will
    /// need them again after its first effect calls this, because other threads may
    /// push them out of the cache meanwhile.
    pub fn keep_blocks(&mut self) {
        (self.keeps_blocks, self.searches_decode) = (true, true);
    }

    /// The same, for an operation that will only search the blocks again.
    pub fn keep_blocks_to_search(&mut self) {
        self.keeps_blocks = true;
    }

    /// Turns [`Stop::Cold`] into an internal error, for a step that ran after the first effect.
    /// It is then too late to read from disk: the operation should have asked for its blocks
    /// earlier.
    pub fn expect_fetched<T>(&mut self, step: Step<T>) -> Step<T> {
        if let Err(Stop::Cold) = step {
            self.fetched.forget_wants();
            return Err(
                Error::Internal("an operation needs a block that it did not ask for").into()
            );
        }
        step
    }

    /// Stops the operation if any lookup so far found a block cold.
    pub fn check_all_fetched(&self) -> Step<()> {
        if self.fetched.has_wants() { Err(Stop::Cold) } else { Ok(()) }
    }

    fn index(&mut self, segment: &SegmentRef) -> Step<Arc<SegmentIndex>> {
        if let Some(index) = self.fetched.index(segment) {
            return Ok(index?);
        }
        let Some(index) = self.blocks.index(segment) else {
            self.fetched.want_index(segment);
            return Err(Stop::Cold);
        };
        if self.keeps_blocks {
            self.fetched.keep_index(segment, index.clone());
        }
        Ok(index)
    }

    /// The block, if it is in memory. A cold block is not requested.
    fn block_if_in_memory(&mut self, at: &BlockRef, detail: Detail) -> Step<Option<Arc<Block>>> {
        if let Some(block) = self.fetched.block(at, detail) {
            return Ok(Some(block?));
        }
        let cached = self.blocks.block(at);
        if self.keeps_blocks
            && let Some(block) = &cached
        {
            self.fetched.keep_block(at, block.clone());
        }
        Ok(cached)
    }

    /// The block, if it is in memory in a form that can be searched.
    fn searchable(&mut self, at: &BlockRef) -> Step<Option<BlockForm>> {
        if let Some(block) = self.fetched.block(at, Detail::Ids) {
            return Ok(Some(BlockForm::Decoded(block?)));
        } else if let Some(block) = self.fetched.searched(at) {
            return Ok(Some(block));
        }
        let is_enough =
            |it: &BlockForm| !self.searches_decode || matches!(it, BlockForm::Decoded(_));
        let cached = self.blocks.any_form(at).filter(is_enough);
        match cached.as_ref().filter(|_| self.keeps_blocks) {
            Some(BlockForm::Decoded(block)) => self.fetched.keep_block(at, block.clone()),
            Some(coded) => self.fetched.keep_searched(at, coded.clone()),
            None => {}
        }
        Ok(cached)
    }

    /// For [`Detail::Checksum`] the result may be an empty block.
    fn stored_block(&mut self, block: &BlockRef, detail: Detail) -> Step<Arc<Block>> {
        if detail == Detail::Checksum
            && let Some(checked) = self.searchable(block)?
        {
            return Ok(checked.decoded().unwrap_or_default());
        }
        self.block_if_in_memory(block, detail)?.ok_or_else(|| {
            self.fetched.want_block(block, detail);
            Stop::Cold
        })
    }

    fn search(&mut self, block: &BlockRef, id: Id) -> Step<Found> {
        if let Some(block) = self.searchable(block)? {
            return Ok(block.search(id));
        }
        self.fetched.found(block, id).ok_or_else(|| {
            self.fetched.want_search(block, id, self.searches_decode);
            Stop::Cold
        })
    }

    /// Finds the block that holds a live ordinal. Returns the block's range of ordinals, and
    /// the block itself unless it is cold. If the segment's index is cold too, the block's
    /// range is unknown, so the range of the whole segment is returned.
    fn block_at(
        &mut self,
        stream: &Stream,
        ordinal: u64,
        detail: Detail,
    ) -> Step<(Range<u64>, Option<Arc<Block>>)> {
        let extent = stream
            .extents
            .holding(ordinal)
            .ok_or(Error::Internal("a live entry is stored nowhere"))?;
        let block = match extent.source(stream.number()) {
            Source::Memory(block) => return Ok((block.ordinals(), Some(block))),
            Source::Block(block) => block,
            Source::Segment(segment) => match unless_cold(self.index(&segment))? {
                Some(index) => {
                    let row =
                        index.holding(ordinal).ok_or_else(|| self.blocks.missing_from(&segment))?;
                    BlockRef::in_segment(&segment, row)
                }
                None => return Ok((segment.span.ordinals(), None)),
            },
        };
        Ok((block.row.span.ordinals(), unless_cold(self.stored_block(&block, detail))?))
    }

    /// Finds where `id` falls in the stream.
    ///
    /// The first and last IDs of segments and blocks often give the answer without reading a
    /// block. That also lets a read or a trim step over a damaged block. Unless `needs_exact`
    /// is set, only the result's `ordinal` is reliable.
    fn position(&mut self, stream: &Stream, id: Id, needs_exact: bool) -> Step<Position> {
        let inexact = |ordinal| Position { ordinal, is_exact: false };
        if id > stream.counters.last_id {
            return Ok(inexact(stream.counters.end));
        }
        if id == Id::MIN {
            // No entry has this ID. Counting a whole stream so leaves its extents packed.
            return Ok(inexact(stream.counters.head));
        }
        let region = stream.region_of(id);
        let list = stream.extents.list();
        let at = list.partition_point(|it| {
            it.span.end <= region.start || (it.span.first < region.end && it.span.last_id < id)
        });
        let Some(extent) = list.get(at).filter(|it| it.span.first < region.end) else {
            return Ok(inexact(region.end));
        };
        let found = self.position_in(stream, extent, id, region.start, needs_exact)?;
        let ordinal = found.ordinal.max(region.start).min(region.end);
        Ok(if region.contains(&found.ordinal) { found } else { inexact(ordinal) })
    }

    fn position_in(
        &mut self,
        stream: &Stream,
        extent: &Extent,
        id: Id,
        head: u64,
        needs_exact: bool,
    ) -> Step<Position> {
        if let Some(found) = Position::by_bounds(&extent.span, id) {
            return Ok(found);
        }
        let found = match extent.source(stream.number()) {
            Source::Memory(block) => block.search(id),
            Source::Block(block) => self.search(&block, id)?,
            Source::Segment(segment) => {
                let index = self.index(&segment)?;
                let rows = index.rows_from(head);
                let row = rows.get(rows.partition_point(|row| row.span.last_id < id));
                let row = row.ok_or_else(|| self.blocks.missing_from(&segment))?;
                if let Some(found) = Position::by_bounds(&row.span, id)
                    && !(needs_exact && found.is_exact && index.guessed.contains(&row.span.first))
                {
                    return Ok(found);
                }
                self.search(&BlockRef::in_segment(&segment, row), id)?
            }
        };
        Ok(Position { ordinal: found.unwrap_or_else(|after| after), is_exact: found.is_ok() })
    }

    /// The ordinal that separates the live entries below `id` from those at or above it.
    pub fn seek(&mut self, stream: &Stream, id: Id) -> Step<u64> {
        Ok(self.position(stream, id, false)?.ordinal)
    }

    /// The ordinal that separates the live entries at or below `id` from those above it.
    pub fn seek_after(&mut self, stream: &Stream, id: Id) -> Step<u64> {
        id.next().map_or(Ok(stream.counters.end), |next| self.seek(stream, next))
    }

    pub fn ordinals(&mut self, stream: &Stream, range: IdRange) -> Step<Range<u64>> {
        if range.first > range.last {
            return Ok(stream.counters.end..stream.counters.end);
        }
        let (start, end) = (self.seek(stream, range.first), self.seek_after(stream, range.last));
        Ok(start?..end?)
    }

    /// The ordinal of the live entry with this ID.
    pub fn locate(&mut self, stream: &Stream, id: Id) -> Step<Option<u64>> {
        let Position { ordinal, is_exact } = self.position(stream, id, true)?;
        Ok((is_exact && self.ranks(stream).holds(ordinal)?).then_some(ordinal))
    }

    pub fn locate_all(
        &mut self,
        stream: &Stream,
        ids: impl Iterator<Item = Option<Id>>,
    ) -> Step<Vec<Option<u64>>> {
        let locate = |id: Option<Id>| match id {
            Some(id) => Ok(unless_cold(self.locate(stream, id))?.flatten()),
            None => Ok(None),
        };
        let ordinals = ids.map(locate).collect::<Step<_>>()?;
        self.check_all_fetched().map(|()| ordinals)
    }

    /// Finds the first entry of `extent`, live or dead, that was appended after `cutoff`, which
    /// is in Unix seconds. Returns its ordinal and its append time. The extent's last entry
    /// must have been appended after `cutoff`.
    ///
    /// In a damaged block, every entry is assumed to be as young as the last one, so that
    /// retention removes nothing early.
    pub fn seek_second(
        &mut self,
        stream: &Stream,
        extent: &Extent,
        cutoff: Option<u64>,
    ) -> Step<(u64, u64)> {
        let is_old = |span: &Span| Some(span.last_second) <= cutoff;
        let (span, block) = match extent.source(stream.number()) {
            Source::Memory(block) => (extent.span, Ok(block)),
            Source::Block(block) => (extent.span, self.stored_block(&block, Detail::Ids)),
            Source::Segment(segment) => match self.index(&segment) {
                Ok(index) => {
                    let rows = index.rows_from(stream.counters.head);
                    let row = rows.get(rows.partition_point(|row| is_old(&row.span)));
                    let row = row.ok_or_else(|| self.blocks.missing_from(&segment))?;
                    let block = BlockRef::in_segment(&segment, row);
                    (row.span, self.stored_block(&block, Detail::Ids))
                }
                Err(stop) => (extent.span, Err(stop)),
            },
        };
        match block {
            Ok(block) => {
                let ordinal = cutoff.map_or(span.first, |cutoff| block.seek_second(cutoff));
                Ok((ordinal, block.second(block.index_of(ordinal))))
            }
            Err(Stop::Refused(Error::Damaged(_))) => Ok((span.first, span.last_second)),
            Err(stop) => Err(stop),
        }
    }

    pub fn id_at(&mut self, stream: &Stream, ordinal: u64) -> Step<Id> {
        let block = self.block_at(stream, ordinal, Detail::Ids)?.1.ok_or(Stop::Cold)?;
        Ok(block.ids()[block.index_of(ordinal)])
    }

    /// An entry's append time, in Unix seconds.
    pub fn second_at(&mut self, stream: &Stream, ordinal: u64) -> Step<u64> {
        let block = self.block_at(stream, ordinal, Detail::Ids)?.1.ok_or(Stop::Cold)?;
        Ok(block.second(block.index_of(ordinal)))
    }

    pub fn entry(&mut self, stream: &Stream, ordinal: u64) -> Step<Entry> {
        let block = self.block_at(stream, ordinal, Detail::Fields)?.1.ok_or(Stop::Cold)?;
        Ok(Entry::new(block, ordinal))
    }

    /// The IDs of the entries at `runs`, which are to be delivered.
    pub fn ids(&mut self, stream: &Stream, runs: &[Range<u64>]) -> Step<Vec<Id>> {
        let mut ids = Vec::new();
        self.walk(stream, runs, Detail::Ids, |block, part| {
            ids.extend_from_slice(
                &block.ids()[block.index_of(part.start)..block.index_of(part.end)],
            );
        })?;
        Ok(ids)
    }

    /// Checks that the entries at `runs` can be read, so that a delivery is not committed for
    /// entries in a damaged block.
    pub fn check(&mut self, stream: &Stream, runs: &[Range<u64>]) -> Step<()> {
        self.walk(stream, runs, Detail::Checksum, |_, _| {})
    }

    /// The blocks that hold the entries at `runs`, each with a part of those, or `None` if the
    /// blocks have more than `max_bytes`.
    pub fn blocks(
        &mut self,
        stream: &Stream,
        runs: &[Range<u64>],
        max_bytes: u64,
    ) -> Step<Option<Vec<BlockPart>>> {
        let (mut parts, mut bytes, mut cold) = (Vec::new(), 0, 0);
        let (mut held, mut block) = (0..0, None);
        for run in runs {
            let mut ordinal = run.start;
            while ordinal < run.end {
                if !held.contains(&ordinal) {
                    (held, block) = self.block_at(stream, ordinal, Detail::Fields)?;
                    bytes += block.as_ref().map_or(0, |block| block.raw_bytes() as u64);
                    cold += usize::from(block.is_none());
                    if bytes > max_bytes {
                        self.fetched.forget_wants();
                        return Ok(None);
                    } else if cold == COLD_BLOCKS {
                        return Err(Stop::Cold);
                    }
                }
                parts.extend(block.clone().map(|block| (block, ordinal..held.end.min(run.end))));
                ordinal = held.end;
            }
        }
        self.check_all_fetched().map(|()| Some(parts))
    }

    fn walk(
        &mut self,
        stream: &Stream,
        runs: &[Range<u64>],
        detail: Detail,
        mut visit: impl FnMut(&Block, Range<u64>),
    ) -> Step<()> {
        let (mut held, mut block) = (0..0, None);
        for run in runs {
            let mut ordinal = run.start;
            while ordinal < run.end {
                if !held.contains(&ordinal) {
                    (held, block) = self.block_at(stream, ordinal, detail)?;
                }
                block.as_deref().inspect(|block| visit(block, ordinal..held.end.min(run.end)));
                ordinal = held.end;
            }
        }
        if self.fetched.has_wants() {
            self.read_ahead(stream, held.end);
        }
        self.check_all_fetched()
    }

    fn read_ahead(&mut self, stream: &Stream, mut ordinal: u64) {
        for _ in 0..READ_AHEAD_BLOCKS {
            let next = self.ranks(stream).skip(ordinal, 0);
            let Ok((held, _)) = next.and_then(|it| self.block_at(stream, it, Detail::Checksum))
            else {
                return;
            };
            ordinal = held.end;
        }
    }

    /// A view of the live entries at `runs`. It reads nothing now, and shares the blocks
    /// that are in memory. Cached ones are held only while there is `room`, in bytes.
    pub fn view(&self, stream: &Stream, runs: Vec<Range<u64>>, room: &mut usize) -> Entries {
        view_of(stream, runs, (self.blocks, self.fetched), room)
    }
}

impl Position {
    fn by_bounds(span: &Span, id: Id) -> Option<Self> {
        (id <= span.first_id).then_some(Self { ordinal: span.first, is_exact: id == span.first_id })
    }
}
