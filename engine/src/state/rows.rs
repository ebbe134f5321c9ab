//! A few new entries of one stream, as *rows* in a single allocation.
//!
//! A [`Block`] can be searched and indexed, and pays for that with four allocations and about 30
//! bytes an entry. Most entries of a store with many streams are not read before a checkpoint
//! takes them, so they wait in this form, which can only be appended to and read in order.

use std::iter;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::cache::{prefetch, prefetch_after};
use super::extents::{Extent, Place};
use crate::format::{Block, Decoded, Decoder, PackedFields, Put, Span};
use crate::types::Id;

/// Rows take no more than about this, so that making a block of them takes microseconds.
const MAX_BYTES: usize = 8 << 10;
/// Eight bytes for the milliseconds of the last entry's ID, and four each for its sequence number
/// and its append time.
const HEADER_BYTES: usize = 16;
/// What the first ordinal and a first row's numbers usually take.
const FIRST_ROW_BYTES: usize = 16;
/// What a later row's numbers usually take.
const ROW_BYTES: usize = 4;

/// Entries that one block could hold.
///
/// After the header comes the first ordinal, and then for each entry: its ID's milliseconds and
/// its append time, as differences from the entry before; its ID's sequence number; twice the
/// length of its values, plus one if it has other names than the entry before; in that case the
/// count, length and bytes of the names; and the values.
#[derive(Debug, Default)]
pub(super) struct Rows {
    bytes: Vec<u8>,
    count: u16,
    /// What [`Block::raw_bytes`] would be.
    raw_bytes: u16,
    /// Where the count of the latest names is.
    names_at: u16,
    /// The size to expect, so that the bytes need not be moved as they grow.
    expected_bytes: u16,
}

/// One of the entries.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub ordinal: u64,
    pub id: Id,
    pub second: u64,
    pub fields: PackedFields<'a>,
}

impl Rows {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn raw_bytes(&self) -> u64 {
        self.raw_bytes.into()
    }

    pub fn ordinals(&self) -> Range<u64> {
        let first = self.body().varint().unwrap_or(0);
        first..first + u64::from(self.count)
    }

    pub fn span(&self) -> Option<Span> {
        let (Range { start: first, end }, (last_id, last_second)) = (self.ordinals(), self.last());
        Some(Span { first, end, first_id: self.iter().next()?.id, last_id, last_second })
    }

    #[inline]
    fn body(&self) -> Decoder<'_> {
        Decoder::new(self.bytes.get(HEADER_BYTES..).unwrap_or_default())
    }

    /// The ID and the append time of the last entry, or zeros.
    #[inline]
    fn last(&self) -> (Id, u64) {
        let (numbers, _) = self.bytes.as_chunks();
        let [ms, rest] = numbers.first_chunk().map_or([0; 2], |it| it.map(u64::from_le_bytes));
        (Id::new(ms, rest >> 32), (rest as u32).into())
    }

    #[inline]
    fn has_names_of(&self, fields: PackedFields) -> bool {
        let mut names = Decoder::new(&self.bytes[self.names_at.into()..]);
        names.varint() == Ok(fields.count as u64) && names.bytes() == Ok(fields.names)
    }

    /// Adds an entry and returns true, unless it does not fit: in this form, or with the others in
    /// one block of under `block_bytes`.
    #[inline]
    pub fn push(&mut self, Row { ordinal, id, second, fields }: Row, block_bytes: usize) -> bool {
        let (last_id, last_second) = self.last();
        let has_names = self.is_empty() || !self.has_names_of(fields);
        let count_bytes = (fields.count | 1).ilog2() as usize / 7 + 1;
        let names_bytes = if has_names { count_bytes + fields.names.len() } else { 1 };
        let added = names_bytes + fields.values.len();
        let raw_bytes = usize::from(self.raw_bytes) + added;
        if raw_bytes >= block_bytes
            || self.bytes.len() + added > MAX_BYTES
            || id.seq.max(second) > u32::MAX.into()
        {
            return false;
        }
        if self.is_empty() {
            // There is room for a few short entries from the start. When all streams outgrow one
            // size together, the allocator is left with pages that it can neither use nor free.
            let more = (3 * (ROW_BYTES + fields.values.len())).min(256);
            let least = HEADER_BYTES + FIRST_ROW_BYTES + added + more;
            self.bytes.reserve_exact(least.max(self.expected_bytes.into()).next_multiple_of(64));
            self.bytes.resize(HEADER_BYTES, 0);
            self.bytes.put_varint(ordinal);
        } else if ordinal != self.ordinals().end || id <= last_id || second < last_second {
            return false;
        }

        let bytes = &mut self.bytes;
        bytes[..HEADER_BYTES]
            .copy_from_slice([id.ms, id.seq << 32 | second].map(u64::to_le_bytes).as_flattened());
        bytes.put_varint(id.ms - last_id.ms);
        bytes.put_varint(second - last_second);
        bytes.put_varint(id.seq);
        bytes.put_varint(2 * fields.values.len() as u64 + u64::from(has_names));
        if has_names {
            self.names_at = bytes.len() as u16;
            bytes.put_varint(fields.count as u64);
            bytes.put_bytes(fields.names);
        }
        bytes.extend_from_slice(fields.values);
        (self.count, self.raw_bytes) = (self.count + 1, raw_bytes as u16);
        true
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let mut input = self.body();
        let first = input.varint().unwrap_or(0);
        let (mut ms, mut second) = (0, 0);
        let mut fields = PackedFields { count: 0, names: &[], values: &[] };
        let mut decode = move |ordinal| -> Decoded<Row> {
            (ms, second) = (ms + input.varint()?, second + input.varint()?);
            let (id, lengths) = (Id::new(ms, input.varint()?), input.varint()?);
            if lengths % 2 == 1 {
                (fields.count, fields.names) = (input.narrow()?, input.bytes()?);
            }
            fields.values = input.take(lengths / 2)?;
            Ok(Row { ordinal, id, second, fields })
        };
        (first..first + u64::from(self.count))
            .map(move |ordinal| decode(ordinal).expect("rows hold only what `push` wrote"))
    }

    /// Takes the entries, and expects about as many again.
    pub fn take(&mut self) -> Self {
        // A large count of entries is unlikely to repeat exactly, so it gets a quarter to spare.
        let expected_bytes = (self.bytes.len() + self.bytes.len().saturating_sub(256) / 4) as u16;
        mem::replace(self, Self { expected_bytes, ..Self::default() })
    }

    /// Expects entries like those of a stored block, unless it has seen some of its own.
    pub fn expect_like(&mut self, block: &Extent) {
        if self.expected_bytes == 0 {
            let numbers = ROW_BYTES as u64 * (block.entries().min(512) - 1);
            let bytes = (HEADER_BYTES + FIRST_ROW_BYTES) as u64 + block.bytes().loose() + numbers;
            self.expected_bytes = bytes.min(512) as u16;
        }
    }

    /// Starts to load what the next [`push`](Self::push) will touch.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.bytes[..self.bytes.len().min(128)]);
        prefetch_after(&self.bytes);
    }
}

/// Rows that a checkpoint is about to write. They never change, so it shares them.
#[derive(Debug)]
pub(crate) struct ClosedRows {
    pub(super) rows: Rows,
    /// Those that were closed before, and are not stored yet either.
    pub(super) earlier: Option<Arc<ClosedRows>>,
}

impl ClosedRows {
    pub(super) fn newest_first(&self) -> impl Iterator<Item = &Rows> {
        iter::successors(Some(self), |it| it.earlier.as_deref()).map(|it| &it.rows)
    }

    pub(super) fn oldest_first(&self) -> impl Iterator<Item = &Rows> {
        SmallVec::<[_; 4]>::from_iter(self.newest_first()).into_iter().rev()
    }

    pub fn ordinals(&self) -> Range<u64> {
        let oldest = self.newest_first().last().unwrap_or(&self.rows);
        oldest.ordinals().start..self.rows.ordinals().end
    }

    /// The span of each block that [`blocks`](Self::blocks) gives.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.oldest_first().filter_map(Rows::span)
    }

    /// The entries as blocks in memory, in order.
    pub fn blocks(&self) -> impl Iterator<Item = Extent> {
        self.oldest_first().filter_map(|rows| {
            let Row { ordinal, fields, .. } = rows.iter().next()?;
            let mut block = Block::with_room(ordinal, rows.count.into(), fields, MAX_BYTES);
            rows.iter().for_each(|row| block.push(row.id, row.second, row.fields));
            Some(Extent { span: block.span(), place: Place::Memory(Arc::new(block)) })
        })
    }
}
