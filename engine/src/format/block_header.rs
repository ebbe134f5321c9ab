//! The header of a stored block, in either format. It has one checksum for itself and one for the
//! body, so that damage to a body does not hide which entries it held.

use super::block::{Block, DISAGREES, Span};
use super::codec::{Decoded, Decoder, Malformed, Put, bounded, checksum};
use super::file::StoreId;
use crate::types::Id;

/// Starts every block, so that a scan can find the next one after damage. The next byte tells the
/// format.
pub(crate) const BLOCK_MAGIC: [u8; 3] = *b"TWB";
const FORMAT_1: u8 = b'K';
const FORMAT_2: u8 = b'C';
/// No header is longer: it has the magic, eleven varints and two checksums.
pub(crate) const MAX_BLOCK_HEADER_BYTES: u64 = 4 + 11 * 10 + 2 * 4;

/// How a block's body holds its entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Format1 { is_compressed: bool },
    Format2,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlockHeader {
    pub stream: u64,
    pub span: Span,
    /// How many of the span's ordinals have no entry.
    pub absent: u32,
    pub body_len: u32,
    /// The size of the entries' fields once decoded. In format 1 their IDs and times count too.
    pub raw_len: u32,
    pub(super) layout: Layout,
    header_len: u8,
    body_checksum: u32,
}

impl BlockHeader {
    /// Appends the header of a format-2 block.
    pub(super) fn encode(
        store: StoreId,
        stream: u64,
        block: &Block,
        body: &[u8],
        out: &mut Vec<u8>,
    ) {
        let (start, span) = (out.len(), block.span());
        out.extend_from_slice(&BLOCK_MAGIC);
        out.push(FORMAT_2);
        out.put_varints([stream, span.first, span.end - span.first, block.gaps.skipped()]);
        out.put_ids(&[span.first_id, span.last_id]);
        out.put_signed(span.last_second.wrapping_sub(span.last_id.ms / 1000));
        out.put_varints([block.raw_bytes() as u64, body.len() as u64]);
        out.put_u32(checksum(&[body]));
        out.put_u32(checksum(&[&store.0, &out[start..]]));
    }

    /// Decodes the header that starts `bytes`.
    pub fn decode(store: StoreId, bytes: &[u8]) -> Decoded<Self> {
        let mut input = Decoder::new(bytes);
        let header = match input.array::<4>() {
            Ok([magic @ .., FORMAT_1]) if magic == BLOCK_MAGIC => Self::format_1(&mut input).ok(),
            Ok([magic @ .., FORMAT_2]) if magic == BLOCK_MAGIC => Self::format_2(&mut input).ok(),
            _ => None,
        };
        let checked = &bytes[..bytes.len() - input.rest().len()];
        match header {
            Some(header) if input.u32() == Ok(checksum(&[&store.0, checked])) => {
                Ok(Self { header_len: checked.len() as u8 + 4, ..header })
            }
            _ => Err(Malformed("a block's header fails its checksum")),
        }
    }

    fn format_2(input: &mut Decoder) -> Decoded<Self> {
        let (stream, first, count) = (input.varint()?, input.quantity()?, input.narrow::<u32>()?);
        let absent = Some(input.narrow()?).filter(|it| *it < count).ok_or(DISAGREES)?;
        let first_id = input.id()?;
        let last_id = input.id_after(first_id)?;
        let last_second = bounded(input.signed()?.wrapping_add(last_id.ms / 1000))?;
        let span = Span { first, end: first + u64::from(count), first_id, last_id, last_second };
        Ok(Self {
            stream,
            span: span.checked()?,
            absent,
            raw_len: input.narrow()?,
            body_len: input.narrow()?,
            body_checksum: input.u32()?,
            layout: Layout::Format2,
            header_len: 0,
        })
    }

    fn format_1(input: &mut Decoder) -> Decoded<Self> {
        let (stream, first) = (input.u64()?, bounded(input.u64()?)?);
        let span = Span {
            first,
            end: first + u64::from(input.u32()?),
            first_id: Id::new(input.u64()?, input.u64()?),
            last_id: Id::new(input.u64()?, input.u64()?),
            last_second: bounded(input.u64()?)?,
        };
        Ok(Self {
            stream,
            span: span.checked()?,
            absent: 0,
            layout: Layout::Format1 { is_compressed: input.flag()? },
            raw_len: input.u32()?,
            body_len: input.u32()?,
            body_checksum: input.u32()?,
            header_len: 0,
        })
    }

    /// Checks both checksums of a whole stored block.
    pub fn check(store: StoreId, stored: &[u8]) -> Decoded<Self> {
        let header = Self::decode(store, stored)?;
        let body = header.body(stored);
        if body.len() != header.body_len as usize || checksum(&[body]) != header.body_checksum {
            return Err(Malformed("a block fails its checksum"));
        }
        Ok(header)
    }

    /// The size of the header and the body.
    pub fn stored_len(&self) -> u64 {
        u64::from(self.header_len) + u64::from(self.body_len)
    }

    pub(super) fn entries(&self) -> usize {
        (self.span.end - self.span.first) as usize - self.absent as usize
    }

    /// The body of the stored block that this is the header of.
    pub(super) fn body<'a>(&self, stored: &'a [u8]) -> &'a [u8] {
        &stored[self.header_len.into()..]
    }
}
