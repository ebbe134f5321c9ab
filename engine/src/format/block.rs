//! A block: a run of entries with rising ordinals and IDs.

use std::iter;
use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::codec::{Decoded, Decoder, Malformed, Put};
use super::fields::{PackedFields, Pairs, strings};
use super::gaps::Gaps;
use crate::types::Id;

pub(super) const DISAGREES: Malformed = Malformed("a block's entries disagree with its header");

/// The ordinal of an ID in a block, or else that of the next entry.
pub(crate) type Found = Result<u64, u64>;

/// The bounds of some stored entries, dead ones included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    /// The first ordinal.
    pub first: u64,
    /// The ordinal after the last.
    pub end: u64,
    pub first_id: Id,
    pub last_id: Id,
    /// When the last entry was appended, in Unix seconds, rounded up. No other has a later time.
    pub last_second: u64,
}

impl Span {
    pub fn ordinals(&self) -> Range<u64> {
        self.first..self.end
    }

    pub fn ids(&self) -> RangeInclusive<Id> {
        self.first_id..=self.last_id
    }

    /// Whether one segment could hold this span and, somewhere after it, `next`. IDs must rise
    /// and append times must not go back within a block or a segment, because searches by ID
    /// and by time rely on that order.
    pub fn may_precede(&self, next: &Span) -> bool {
        self.last_id < next.first_id && self.last_second <= next.last_second
    }

    /// This span, extended to the end of `later`.
    pub fn through(&self, later: &Span) -> Span {
        Span { first: self.first, first_id: self.first_id, ..*later }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.first);
        out.put_varint(self.end - self.first);
        out.put_id(self.first_id);
        out.put_id(self.last_id);
        out.put_varint(self.last_second);
    }

    pub(super) fn decode(input: &mut Decoder) -> Decoded<Self> {
        let first = input.quantity()?;
        let end = first + input.quantity()?;
        Self {
            first,
            end,
            first_id: input.id()?,
            last_id: input.id()?,
            last_second: input.quantity()?,
        }
        .checked()
    }

    pub(super) fn checked(self) -> Decoded<Self> {
        if self.first < self.end && self.first_id <= self.last_id {
            Ok(self)
        } else {
            Err(Malformed("a range of entries is empty"))
        }
    }
}

/// A list of field names in `data`, shared by the entries that follow it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Names {
    pub count: u32,
    pub start: u32,
    pub end: u32,
}

/// An entry's values in `data`, and the index of its names.
#[derive(Debug, Clone, Copy)]
pub(super) struct EntrySlot {
    pub names: u32,
    pub start: u32,
    pub end: u32,
}

/// A decoded block, or one that is being filled. It is never empty once shared.
#[derive(Debug, Clone, Default)]
pub(crate) struct Block {
    first: u64,
    pub(super) gaps: Gaps,
    pub(super) ids: Vec<Id>,
    /// The append times, run-length encoded: the index after each run, and the run's Unix
    /// second.
    pub(super) seconds: SmallVec<[(u32, u64); 2]>,
    /// The entries' fields, as the rows that `docs/format.md` describes.
    pub(super) data: Vec<u8>,
    pub(super) names: SmallVec<[Names; 1]>,
    pub(super) slots: Vec<EntrySlot>,
}

impl Block {
    pub fn new(first: u64) -> Self {
        Self { first, ..Self::default() }
    }

    /// An empty block with room for about `entries` like `fields`, up to `max_bytes` of them.
    pub fn with_room(first: u64, entries: usize, fields: PackedFields, max_bytes: usize) -> Self {
        let entry_bytes = fields.values.len() + 1;
        let entries = (entries + entries / 4).min(max_bytes / entry_bytes * 9 / 8) + 1;
        Self {
            ids: Vec::with_capacity(entries),
            data: Vec::with_capacity(fields.names.len() + entries * entry_bytes),
            slots: Vec::with_capacity(entries),
            ..Self::new(first)
        }
    }

    /// Adds an entry whose ID is above the block's last.
    #[inline]
    pub fn push(&mut self, id: Id, second: u64, fields: PackedFields) {
        if !self.names.is_empty() && self.last_names() == fields.names {
            self.data.push(0);
        } else {
            self.data.put_varint(fields.count as u64);
            let (start, end) = self.extend(fields.names);
            self.names.push(Names { count: fields.count as u32, start, end });
        }
        let (start, end) = self.extend(fields.values);
        self.slots.push(EntrySlot { names: self.names.len() as u32 - 1, start, end });
        self.ids.push(id);
        match self.seconds.last_mut() {
            Some((end, last)) if *last == second => *end += 1,
            _ => self.seconds.push((self.ids.len() as u32, second)),
        }
    }

    /// The names that an append is compared with.
    #[inline]
    pub fn last_names(&self) -> &[u8] {
        self.names.last().map_or(&[], |it| self.slice(it.start, it.end))
    }

    /// The three buffers that an append adds to.
    #[inline]
    pub fn buffers(&self) -> (&[u8], &[Id], &[impl Sized]) {
        (&self.data, &self.ids, &self.slots)
    }

    /// Adds the entries of `other` at these ordinals, which they keep.
    pub fn push_from(&mut self, other: &Block, ordinals: Range<u64>) {
        for index in other.index_of(ordinals.start)..other.index_of(ordinals.end) {
            self.gaps.resume(self.ids.len(), other.ordinal_at(index) - self.first);
            self.push(other.ids[index], other.second(index), other.fields(index));
        }
    }

    fn extend(&mut self, bytes: &[u8]) -> (u32, u32) {
        let start = self.data.len() as u32;
        self.data.extend_from_slice(bytes);
        (start, self.data.len() as u32)
    }

    #[inline]
    fn slice(&self, start: u32, end: u32) -> &[u8] {
        &self.data[start as usize..end as usize]
    }

    /// A copy with only the IDs and append times. Its fields must not be asked for.
    pub fn without_fields(&self) -> Self {
        let (ids, gaps) = (self.ids.clone(), self.gaps.clone());
        Self { ids, gaps, seconds: self.seconds.clone(), ..Self::new(self.first) }
    }

    #[inline]
    pub fn ordinals(&self) -> Range<u64> {
        self.first..self.first + self.ids.len() as u64 + self.gaps.skipped()
    }

    pub fn span(&self) -> Span {
        Span {
            first: self.first,
            end: self.ordinals().end,
            first_id: self.ids.first().copied().unwrap_or_default(),
            last_id: self.ids.last().copied().unwrap_or_default(),
            last_second: self.seconds.last().map_or(0, |run| run.1),
        }
    }

    /// How many entries come before `ordinal`. That is the index of its entry, if it has one.
    #[inline]
    pub fn index_of(&self, ordinal: u64) -> usize {
        self.gaps.index_of(ordinal - self.first)
    }

    #[inline]
    pub fn ordinal_at(&self, index: usize) -> u64 {
        self.first + self.gaps.offset_of(index)
    }

    #[inline(always)]
    pub fn holds(&self, ordinal: u64) -> bool {
        self.ordinals().contains(&ordinal)
            && (self.gaps.is_empty() || self.ordinal_at(self.index_of(ordinal)) == ordinal)
    }

    /// How many of its ordinals have no entry.
    pub fn absent(&self) -> u64 {
        self.gaps.skipped()
    }

    /// The runs of ordinals that it skips.
    pub fn gaps(&self) -> impl Iterator<Item = Range<u64>> {
        self.gaps.runs().map(|run| self.first + run.start..self.first + run.end)
    }

    pub fn search(&self, id: Id) -> Found {
        let ordinal = |index| self.ordinal_at(index);
        self.ids.binary_search(&id).map(ordinal).map_err(ordinal)
    }

    #[inline]
    pub fn ids(&self) -> &[Id] {
        &self.ids
    }

    #[inline]
    pub fn fields(&self, index: usize) -> PackedFields<'_> {
        let slot = self.slots[index];
        let names = self.names[slot.names as usize];
        PackedFields {
            count: names.count as usize,
            names: self.slice(names.start, names.end),
            values: self.slice(slot.start, slot.end),
        }
    }

    /// The same fields, for a reader that may look past their end.
    #[inline(always)]
    pub fn pairs(&self, index: usize) -> Pairs<'_> {
        let values = &self.data[self.slots[index].start as usize..];
        PackedFields { values, ..self.fields(index) }.pairs()
    }

    /// When the entry at `index` was appended.
    pub fn second(&self, index: usize) -> u64 {
        self.seconds[self.seconds.partition_point(|run| run.0 as usize <= index)].1
    }

    /// The ordinal of the first entry that was appended after `second`, or the block's end.
    pub fn seek_second(&self, second: u64) -> u64 {
        let passed = self.seconds.iter().take_while(|run| run.1 <= second);
        self.ordinal_at(passed.last().map_or(0, |run| run.0 as usize))
    }

    /// Each entry's append time.
    pub(super) fn seconds(&self) -> impl Iterator<Item = u64> {
        let starts = iter::once(0).chain(self.seconds.iter().map(|run| run.0));
        let runs = self.seconds.iter().zip(starts);
        runs.flat_map(|(&(end, second), start)| iter::repeat_n(second, (end - start) as usize))
    }

    /// The size of the entries' fields before compression.
    pub fn raw_bytes(&self) -> usize {
        self.data.len()
    }

    /// The approximate size of a clone, which does not copy the spare capacity.
    pub fn copy_bytes(&self) -> usize {
        self.data.len() + self.ids.len() * (size_of::<Id>() + size_of::<EntrySlot>())
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + self.gaps.heap_bytes()
            + self.data.capacity()
            + self.ids.capacity() * size_of::<Id>()
            + self.slots.capacity() * size_of::<EntrySlot>()
            + self.names.capacity() * size_of::<Names>()
            + self.seconds.capacity() * size_of::<(u32, u64)>()
    }

    /// Finds the `count` rows that `data`, of under 4 GiB, starts with, and gives their size.
    pub(super) fn find_rows(&mut self, count: usize) -> Decoded<usize> {
        let mut input = Decoder::new(&self.data);
        let offset = |input: &Decoder| (self.data.len() - input.rest().len()) as u32;
        self.slots.reserve_exact(input.room_for(count as u64, 2)?);
        for _ in 0..count {
            let count: u32 = input.narrow()?;
            if count > 0 {
                let start = offset(&input);
                strings(&mut input, count as usize)?;
                self.names.push(Names { count, start, end: offset(&input) });
            }
            let names = self.names.last().ok_or(Malformed("a block's first entry has no names"))?;
            let start = offset(&input);
            strings(&mut input, names.count as usize)?;
            let names = self.names.len() as u32 - 1;
            self.slots.push(EntrySlot { names, start, end: offset(&input) });
        }
        Ok(offset(&input) as usize)
    }

    /// Decodes the payload of a format-1 block, which must hold exactly `span`.
    pub(super) fn from_format_1(span: &Span, payload: Vec<u8>) -> Decoded<Self> {
        let (mut block, count) = (Self::new(span.first), span.end - span.first);
        block.data = payload;
        let rows_len = block.find_rows(count as usize)?;
        let mut input = Decoder::new(&block.data[rows_len..]);
        block.ids = input.ids(count)?;
        let mut timed = 0;
        while timed < count {
            timed += input.quantity()?;
            block.seconds.push((timed as u32, input.quantity()?));
        }
        input.finish()?;
        if timed != count || block.span() != *span || !block.ids.is_sorted_by(|a, b| a < b) {
            return Err(DISAGREES);
        }
        block.data.truncate(rows_len);
        Ok(block)
    }
}
