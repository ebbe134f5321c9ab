//! Where each of a stream's entries is.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::cache::prefetch_for_append;
use crate::format::{Block, FileId, IndexRow, Location, PackedFields, Span};
use crate::storage::{BlockRef, SegmentRef, Source};
use crate::types::Id;

/// A segment, or one block that is in a tail file or still in memory.
#[derive(Debug, Clone)]
pub(crate) struct Extent {
    pub span: Span,
    pub place: Place,
}

#[derive(Debug, Clone)]
pub(crate) enum Place {
    /// Appended since the last checkpoint, and so on disk only in the commit log.
    Memory(Arc<Block>),
    Stored(Location),
}

impl Extent {
    pub fn source(&self, stream: u64) -> Source {
        let span = self.span;
        match self.place {
            Place::Memory(ref block) => Source::Memory(block.clone()),
            Place::Stored(Location::Segment { len, sealed, rewrite, absent }) => {
                Source::Segment(SegmentRef { stream, span, len, sealed, rewrite, absent })
            }
            Place::Stored(Location::Tail { file, offset, len, .. }) => {
                let row = IndexRow { span, offset, len: len.into() };
                Source::Block(BlockRef {
                    stream,
                    file: FileId::Tail(file),
                    file_len: offset + row.len,
                    row,
                })
            }
        }
    }

    pub fn is_segment(&self) -> bool {
        matches!(self.place, Place::Stored(Location::Segment { .. }))
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.place, Place::Memory(_))
    }

    /// The segment file, if this extent is a segment. Tail files are shared between streams.
    pub fn own_file(&self, stream: u64) -> Option<FileId> {
        self.location()?.segment_file(stream, self.span.first)
    }

    pub fn location(&self) -> Option<Location> {
        match self.place {
            Place::Memory(_) => None,
            Place::Stored(location) => Some(location),
        }
    }

    /// How many of its ordinals have no entry in it.
    pub fn absent(&self) -> u64 {
        self.location().map_or(0, Location::absent)
    }

    /// How many entries it holds, live or dead.
    pub fn entries(&self) -> u64 {
        self.span.end - self.span.first - self.absent()
    }

    /// The number of the tail file that holds this extent, if one does.
    pub fn tail_file(&self) -> Option<u64> {
        match self.place {
            Place::Stored(Location::Tail { file, .. }) => Some(file),
            _ => None,
        }
    }

    pub fn bytes(&self) -> ExtentBytes {
        let mut bytes = ExtentBytes::default();
        match self.place {
            Place::Memory(ref block) => bytes.memory = block.raw_bytes() as u64,
            Place::Stored(Location::Segment { len, .. }) => bytes.segments = len,
            Place::Stored(Location::Tail { len, raw_len, .. }) => {
                (bytes.tails, bytes.tails_raw) = (len.into(), raw_len.into());
            }
        }
        bytes
    }
}

/// Sizes, by where the bytes are.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ExtentBytes {
    pub segments: u64,
    pub tails: u64,
    /// The size of the tail blocks' fields before compression.
    pub tails_raw: u64,
    pub memory: u64,
}

impl ExtentBytes {
    pub fn stored(&self) -> u64 {
        self.segments + self.tails + self.memory
    }

    /// The uncompressed size of what is not yet in a segment.
    pub fn loose(&self) -> u64 {
        self.tails_raw + self.memory
    }

    fn combine(&mut self, other: Self, with: fn(u64, u64) -> u64) {
        self.segments = with(self.segments, other.segments);
        self.tails = with(self.tails, other.tails);
        self.tails_raw = with(self.tails_raw, other.tails_raw);
        self.memory = with(self.memory, other.memory);
    }
}

/// A stream's extents, in order of ordinals and without overlap. An extent with no live entry
/// is dropped, so there may be gaps.
#[derive(Debug, Default)]
pub(crate) struct Extents {
    list: VecDeque<Extent>,
    bytes: ExtentBytes,
    /// Whether appends may go into the last block.
    is_open: bool,
    /// Whether checkpoints are to write again the tail blocks that hold dead entries.
    pub thins_tails: bool,
}

impl Extents {
    pub fn list(&self) -> &VecDeque<Extent> {
        &self.list
    }

    pub fn bytes(&self) -> ExtentBytes {
        self.bytes
    }

    /// The extents from the first that reaches past `ordinal`.
    pub fn from(&self, ordinal: u64) -> impl Iterator<Item = &Extent> {
        self.list.range(self.list.partition_point(|it| it.span.end <= ordinal)..)
    }

    pub fn holding(&self, ordinal: u64) -> Option<&Extent> {
        self.from(ordinal).next().filter(|it| it.span.first <= ordinal)
    }

    /// Has the next append start a new block, so that the last never changes again.
    pub fn close(&mut self) {
        self.is_open = false;
    }

    #[inline]
    pub fn append(
        &mut self,
        ordinal: u64,
        id: Id,
        second: u64,
        fields: PackedFields,
        block_bytes: usize,
    ) {
        if let Some(Extent { span, place: Place::Memory(block) }) = self.list.back_mut()
            && self.is_open
            && (span.end == ordinal && span.last_id < id && span.last_second <= second)
            && may_change(block, block_bytes)
        {
            let block = Arc::make_mut(block);
            let before = block.raw_bytes();
            block.push(id, second, fields);
            // The next append writes to memory that is not yet in the cache. The processor sees
            // that coming for one stream, but not for dozens that take turns.
            prefetch_for_append(block);
            self.bytes.memory += (block.raw_bytes() - before) as u64;
            (span.end, span.last_id, span.last_second) = (ordinal + 1, id, second);
            self.is_open = block.raw_bytes() < block_bytes;
            return;
        }
        // Size the new block like the previous one, to avoid reallocating as it fills.
        let last = self.list.back().filter(|it| !it.is_segment());
        let expected = last.map_or(0, |it| (it.span.end - it.span.first) as usize);
        let mut block = Block::with_room(ordinal, expected, fields, block_bytes);
        block.push(id, second, fields);
        self.is_open = block.raw_bytes() < block_bytes;
        self.insert(
            self.list.len(),
            Extent { span: block.span(), place: Place::Memory(Arc::new(block)) },
        );
    }

    fn insert(&mut self, at: usize, extent: Extent) {
        self.bytes.combine(extent.bytes(), u64::wrapping_add);
        if self.list.len() == self.list.capacity() {
            // Grow in small steps, because most streams have very few extents and there may be
            // very many streams.
            self.list.reserve_exact(1 + self.list.len() / 2);
        }
        self.list.insert(at, extent);
    }

    fn remove(&mut self, indexes: Range<usize>, mut removed: impl FnMut(Extent)) {
        self.is_open &= indexes.is_empty() || indexes.end < self.list.len();
        for extent in self.list.drain(indexes) {
            self.bytes.combine(extent.bytes(), u64::wrapping_sub);
            removed(extent);
        }
        if self.list.len() * 4 + 4 < self.list.capacity() {
            self.list.shrink_to_fit();
        }
    }

    /// Removes the extents that lie wholly within `dead`.
    pub fn remove_within(&mut self, dead: Range<u64>, removed: impl FnMut(Extent)) {
        let start = self.list.partition_point(|it| it.span.first < dead.start);
        let count = self.list.range(start..).take_while(|it| it.span.end <= dead.end).count();
        if count > 0 {
            self.remove(start..start + count, removed);
        }
    }

    /// Puts `extent` in the place of those that it overlaps.
    pub fn replace(&mut self, extent: Extent, removed: impl FnMut(Extent)) {
        let start = self.list.partition_point(|it| it.span.end <= extent.span.first);
        let end = self.list.partition_point(|it| it.span.first < extent.span.end);
        self.remove(start..end, removed);
        self.insert(start, extent);
    }
}

/// Whether an append may add to the open block rather than start a new one.
///
/// Readers' views share the open block, and a shared block must be copied before it is changed.
/// That is done only if the block is small. Never copying would produce tiny blocks whenever a
/// reader follows the stream, and always copying would leave each view with a large private
/// copy.
#[inline]
fn may_change(block: &Arc<Block>, block_bytes: usize) -> bool {
    Arc::strong_count(block) == 1 || block.copy_bytes() <= block_bytes / 16
}
