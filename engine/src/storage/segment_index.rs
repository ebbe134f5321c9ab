//! A segment's sparse index: read from its footer, or rebuilt from its blocks.

use std::borrow::Cow;
use std::io;

use super::directory::Directory;
use super::store_file::read_error;
use crate::env::Mapping;
use crate::error::Result;
use crate::format::{
    BLOCK_MAGIC, BlockHeader, FILE_HEADER_BYTES, FOOTER_BYTES, FileId, Footer, IndexRow, Location,
    MAX_BLOCK_HEADER_BYTES, Span,
};
use crate::types::Id;

/// How much is read at a time in the search for a block's header.
const SEARCH_BYTES: u64 = 16 << 10;

/// A segment as the catalog knows it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SegmentRef {
    pub stream: u64,
    pub span: Span,
    pub len: u64,
    pub sealed: bool,
    /// The number that compaction gave it, or 0.
    pub rewrite: u64,
    /// How many of the span's ordinals it is known to lack.
    pub absent: u64,
}

impl SegmentRef {
    pub fn file(&self) -> FileId {
        FileId::segment(self.stream, self.span.first, self.rewrite)
    }

    pub fn location(&self) -> Location {
        let Self { len, sealed, rewrite, absent, .. } = *self;
        Location::Segment { len, sealed, rewrite, absent }
    }

    /// Whether it lists its gaps, as a compacted segment does that has any.
    pub fn has_gap_map(&self) -> bool {
        self.rewrite > 0 && self.absent > 0
    }
}

/// A segment's index, with one row for each block. Ordinals that fall between two rows belong
/// to entries that were trimmed or deleted before they could be written.
///
/// A damaged stretch in which no block can be found gets a row too, which covers every ordinal
/// and ID that the stretch might hold. Reads of those entries then fail, and other reads work.
#[derive(Debug, Clone, Default)]
pub(crate) struct SegmentIndex {
    pub rows: Vec<IndexRow>,
    /// The first ordinal of each row that stands for a damaged stretch. The IDs in such a row
    /// are only bounds, and need not be the IDs of real entries.
    pub guessed: Vec<u64>,
}

impl SegmentIndex {
    /// Whether the index reaches the end of the segment as `segment` knows it.
    pub fn covers(&self, segment: &SegmentRef) -> bool {
        self.rows.last().is_some_and(|row| row.span.end >= segment.span.end)
    }

    /// The rows from the first that reaches past `ordinal`.
    pub fn rows_from(&self, ordinal: u64) -> &[IndexRow] {
        &self.rows[self.rows.partition_point(|row| row.span.end <= ordinal)..]
    }

    pub fn holding(&self, ordinal: u64) -> Option<&IndexRow> {
        self.rows_from(ordinal).first().filter(|row| row.span.first <= ordinal)
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.rows.capacity() * size_of::<IndexRow>()
    }

    /// Loads the index. `known` is an index from when the segment was shorter, if there is one.
    /// Only the blocks after it are then scanned.
    pub(super) fn load(
        directory: &Directory,
        segment: &SegmentRef,
        map: &dyn Mapping,
        known: Option<&Self>,
    ) -> Result<Self> {
        if segment.sealed {
            match Self::read_stored(directory, segment, map) {
                Some(index) if index.covers(segment) => return Ok(index),
                _ => tracing::warn!(
                    "the index of {} is damaged; rebuilding it from the blocks",
                    directory.path(segment.file()).display()
                ),
            }
        }
        let mut index = known.cloned().unwrap_or_default();
        index
            .scan(directory, segment, map)
            .map_err(|cause| read_error("read", &directory.path(segment.file()), 0, cause))?;
        index.rows.shrink_to_fit();
        Ok(index)
    }

    fn read_stored(directory: &Directory, segment: &SegmentRef, map: &dyn Mapping) -> Option<Self> {
        let file = directory.header(segment.file());
        let footer_at = segment.len.checked_sub(FOOTER_BYTES)?;
        let offset =
            Footer::decode(&file, &map.read(footer_at..segment.len).ok()?).ok()?.index_offset;
        let rows = IndexRow::decode_all(&file, offset, &map.read(offset..footer_at).ok()?).ok()?;
        Some(Self { rows, guessed: Vec::new() })
    }

    fn scan(
        &mut self,
        directory: &Directory,
        segment: &SegmentRef,
        map: &dyn Mapping,
    ) -> io::Result<()> {
        let len = segment.len.min(map.size());
        while !self.covers(segment) {
            let from = self.rows.last().map_or(FILE_HEADER_BYTES, |row| row.offset + row.len);
            let fits = |header: &BlockHeader| {
                header.stream == segment.stream
                    && (segment.span.first..segment.span.end).contains(&header.span.first)
                    && self.rows.last().is_none_or(|last| last.precedes(&header.span))
            };
            let Some((offset, header)) = find_block(directory, map, from..len, fits)? else {
                self.push_unreadable(segment, from..segment.len.max(from), None);
                break;
            };
            // Skipped bytes may be damaged blocks. They may also be just the segment's label,
            // which precedes the first block, and then no row is added.
            if offset > from {
                self.push_unreadable(segment, from..offset, Some(&header.span));
            }
            self.rows.push(IndexRow { span: header.span, offset, len: header.stored_len() });
        }
        Ok(())
    }

    /// Adds a row for the unreadable `bytes`, if any ordinals are missing between the last row
    /// and `next`, or the end of the segment.
    fn push_unreadable(
        &mut self,
        segment: &SegmentRef,
        bytes: std::ops::Range<u64>,
        next: Option<&Span>,
    ) {
        let mut span = segment.span;
        if let Some(last) = self.rows.last() {
            span.first = last.span.end;
            span.first_id = last.span.last_id.next().unwrap_or(Id::MAX);
        }
        if let Some(next) = next {
            span.end = next.first;
            span.last_id = next.first_id.previous().unwrap_or(span.first_id);
            span.last_second = next.last_second;
        }
        if span.first < span.end {
            self.guessed.push(span.first);
            self.rows.push(IndexRow { span, offset: bytes.start, len: bytes.end - bytes.start });
        }
    }
}

/// Finds the first block header within `bytes` that passes its checksum and satisfies `fits`.
pub(crate) fn find_block(
    directory: &Directory,
    map: &dyn Mapping,
    bytes: std::ops::Range<u64>,
    fits: impl Fn(&BlockHeader) -> bool,
) -> io::Result<Option<(u64, BlockHeader)>> {
    // The header is nearly always right at the start, so look only there at first.
    let (mut start, mut reach) = (bytes.start, 1);
    let end = bytes.end.min(map.size());
    while start < end {
        let window = match map.read(start..end.min(start + reach - 1 + MAX_BLOCK_HEADER_BYTES)) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Cow::default(),
            window => window?,
        };
        let found = (start..start + reach)
            .zip((0..window.len()).map(|skipped| &window[skipped..]))
            .filter(|(_, bytes)| bytes.starts_with(&BLOCK_MAGIC))
            .filter_map(|(offset, bytes)| {
                Some((offset, BlockHeader::decode(directory.store, bytes).ok()?))
            })
            .find(|(_, header)| fits(header));
        if found.is_some() {
            return Ok(found);
        }
        (start, reach) = (start + reach, SEARCH_BYTES);
    }
    Ok(None)
}
