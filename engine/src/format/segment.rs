//! What a segment has besides blocks: a label before them, an index and a footer after.

use super::block::Span;
use super::codec::{Decoded, Decoder, Malformed, Put};
use super::file::{FILE_HEADER_BYTES, FileHeader};
use super::journal_frame::JournalFrame;

const FOOTER_MAGIC: [u8; 4] = *b"TWIX";
pub(crate) const FOOTER_BYTES: u64 = 16;

/// The stream's key when the segment was created. Only repair relies on its being right.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SegmentLabel<'a> {
    pub database: u8,
    pub key: &'a [u8],
}

impl<'a> SegmentLabel<'a> {
    /// Decodes the payload of the frame that follows the file's header.
    pub fn decode(payload: &'a [u8]) -> Decoded<Self> {
        let mut input = Decoder::new(payload);
        let (database, key) = (input.narrow()?, input.bytes()?);
        input.finish().map(|()| Self { database, key })
    }

    /// Everything before the first block.
    pub fn encode(&self, file: &FileHeader) -> Vec<u8> {
        let mut payload = Vec::new();
        payload.put_varint(u64::from(self.database));
        payload.put_bytes(self.key);
        [file.encode(), JournalFrame::wrap(file, FILE_HEADER_BYTES, &payload)].concat()
    }
}

/// One block's place in its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct IndexRow {
    pub span: Span,
    pub offset: u64,
    pub len: u64,
}

impl IndexRow {
    /// The index and footer that seal a segment whose blocks end at `offset`.
    pub fn encode_all(file: &FileHeader, offset: u64, rows: &[Self]) -> Vec<u8> {
        let mut payload = Vec::new();
        for row in rows {
            row.span.encode(&mut payload);
            payload.put_varint(row.offset);
            payload.put_varint(row.len);
        }
        let mut out = JournalFrame::wrap(file, offset, &payload);
        let footer = out.len();
        out.extend_from_slice(&FOOTER_MAGIC);
        out.put_u64(offset);
        out.put_u32(file.checksum(offset, [&out[footer..], &[]]));
        out
    }

    /// Decodes the index that starts `bytes`, at `offset` of its file.
    pub fn decode_all(file: &FileHeader, offset: u64, bytes: &[u8]) -> Decoded<Vec<Self>> {
        let mut input = Decoder::new(JournalFrame::payload(file, offset, bytes)?);
        let mut rows: Vec<Self> = Vec::new();
        while !input.is_empty() {
            let span = Span::decode(&mut input)?;
            if rows.last().is_some_and(|last| !last.precedes(&span)) {
                return Err(Malformed("an index is out of order"));
            }
            rows.push(Self { span, offset: input.quantity()?, len: input.quantity()? });
        }
        rows.shrink_to_fit();
        Ok(rows)
    }

    /// Whether a block with this span may come next in the segment.
    pub fn precedes(&self, next: &Span) -> bool {
        self.span.end <= next.first && self.span.last_id < next.first_id
    }
}

/// The last bytes of a sealed segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Footer {
    pub index_offset: u64,
}

impl Footer {
    pub fn decode(file: &FileHeader, bytes: &[u8]) -> Decoded<Self> {
        let mut input = Decoder::new(bytes);
        let (magic, index_offset, stored) = (input.array()?, input.u64()?, input.u32()?);
        if magic != FOOTER_MAGIC || stored != file.checksum(index_offset, [&bytes[..12], &[]]) {
            return Err(Malformed("a segment's footer fails its checksum"));
        }
        Ok(Self { index_offset })
    }
}
