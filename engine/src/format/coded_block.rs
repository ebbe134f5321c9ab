//! A format-2 block that is kept in memory as it is stored, for lookups by ID.
//!
//! It takes about a tenth of the memory of a decoded block, so the cache holds ten times as many,
//! and making one decodes no value.

use std::ops::Range;

use super::block::{Block, Found, Span};
use super::block_header::{BlockHeader, Layout};
use super::codec::Decoded;
use super::columns::Body;
use super::gaps::Gaps;
use crate::types::Id;

/// Reading a few entries takes a pass over the packed numbers before them, which is short only in a
/// block of about the usual size.
const MAX_PICKED_RAW_BYTES: u32 = 64 << 10;

pub(crate) struct CodedBlock {
    header: BlockHeader,
    ids: SortedIds,
    gaps: Gaps,
    /// The body, if a few entries can be read from it in microseconds. One that needs zstd is not
    /// kept, because it is then better to decode all its entries once.
    body: Option<Box<[u8]>>,
}

enum SortedIds {
    /// Each key is an ID's milliseconds since the first's, and then `seq_bits` of sequence.
    Narrow {
        keys: Box<[u32]>,
        seq_bits: u32,
    },
    Wide(Box<[Id]>),
}

impl CodedBlock {
    /// `stored` is the block that `header` was checked against. Format 1 gives `None`, because
    /// its IDs cannot be read without its values.
    pub fn new(header: &BlockHeader, stored: &[u8]) -> Decoded<Option<Self>> {
        if header.layout != Layout::Format2 {
            return Ok(None);
        }
        let body = Body::parse(header, header.body(stored))?;
        let is_quick =
            body.has_columns() && !body.is_compressed() && header.raw_len <= MAX_PICKED_RAW_BYTES;
        Ok(Some(Self {
            header: *header,
            ids: SortedIds::new(&header.span, body.ids(0..header.entries())?),
            gaps: body.gaps()?,
            body: is_quick.then(|| header.body(stored).into()),
        }))
    }

    pub fn search(&self, id: Id) -> Found {
        let found = match &self.ids {
            SortedIds::Narrow { keys, seq_bits } => {
                let (first_ms, mask) = (self.header.span.first_id.ms, (1 << seq_bits) - 1);
                let id_of = |key: u64| Id::new(first_ms + (key >> seq_bits), key & mask);
                keys.binary_search_by_key(&id, |key| id_of((*key).into()))
            }
            SortedIds::Wide(ids) => ids.binary_search(&id),
        };
        let ordinal = |index| self.header.span.first + self.gaps.offset_of(index);
        found.map(ordinal).map_err(ordinal)
    }

    /// A block of only the entries at `ordinals`, which must be one or more of this one's. It is
    /// `None` if they cannot be read quickly, or at all: decoding the whole block then tells why.
    pub fn pick(&self, ordinals: Range<u64>) -> Option<Block> {
        let index = |ordinal| self.gaps.index_of(ordinal - self.header.span.first);
        let indexes = index(ordinals.start)..index(ordinals.end);
        if indexes.len() as u64 != ordinals.end - ordinals.start {
            return None;
        }
        let body = Body::parse(&self.header, self.body.as_ref()?).ok()?;
        body.decode_part(indexes, ordinals.start).ok()
    }

    pub fn heap_bytes(&self) -> usize {
        let ids = match &self.ids {
            SortedIds::Narrow { keys, .. } => size_of_val(&**keys),
            SortedIds::Wide(ids) => size_of_val(&**ids),
        };
        size_of::<Self>()
            + ids
            + self.gaps.heap_bytes()
            + self.body.as_ref().map_or(0, |it| it.len())
    }
}

impl SortedIds {
    fn new(span: &Span, ids: Vec<Id>) -> Self {
        let bits = |value: u64| u64::BITS - value.leading_zeros();
        let seq_bits = bits(ids.iter().fold(0, |all, id| all | id.seq));
        if bits(span.last_id.ms - span.first_id.ms) + seq_bits > u32::BITS {
            return Self::Wide(ids.into());
        }
        let key = |id: &Id| ((id.ms - span.first_id.ms) << seq_bits | id.seq) as u32;
        Self::Narrow { keys: ids.iter().map(key).collect(), seq_bits }
    }
}
