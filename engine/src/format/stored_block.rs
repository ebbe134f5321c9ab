//! A block as it is stored in a segment or tail file: a header and a body, each with a
//! checksum.

use std::cell::RefCell;

use zstd::zstd_safe::{CCtx, DCtx};

use super::block::{Block, Span};
use super::codec::{Decoded, Decoder, Malformed, Put, bounded, checksum};
use super::fields::MAX_ENTRY_BYTES;
use super::file::StoreId;
use super::gaps::Gaps;
use crate::types::Id;

/// Starts every block, so that a scan can find the next one after damage.
pub(crate) const BLOCK_MAGIC: [u8; 4] = *b"TWBK";
pub(crate) const BLOCK_HEADER_BYTES: u64 = 81;

const RAW: u8 = 0;
const ZSTD: u8 = 1;
/// Added to the codec if the payload starts with the block's gaps.
const HAS_GAPS: u8 = 2;
const ZSTD_LEVEL: i32 = 1;
/// zstd needs at least four bytes of input for every 128 KiB of output. A header that claims a
/// higher ratio is refused before any memory is allocated.
const MAX_ZSTD_RATIO: u64 = 32 << 10;
const MAX_PAYLOAD_BYTES: u64 = 2 * MAX_ENTRY_BYTES as u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlockHeader {
    pub stream: u64,
    pub span: Span,
    pub body_len: u32,
    pub payload_len: u32,
    codec: u8,
    body_checksum: u32,
}

impl BlockHeader {
    fn encode(&self, store: StoreId, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&BLOCK_MAGIC);
        out.put_u64(self.stream);
        out.put_u64(self.span.first);
        out.put_u32((self.span.end - self.span.first) as u32);
        for id in [self.span.first_id, self.span.last_id] {
            out.put_u64(id.ms);
            out.put_u64(id.seq);
        }
        out.put_u64(self.span.last_second);
        out.push(self.codec);
        out.put_u32(self.payload_len);
        out.put_u32(self.body_len);
        out.put_u32(self.body_checksum);
        out.put_u32(checksum(&[&store.0, &out[start..]]));
    }

    pub fn decode(store: StoreId, bytes: &[u8]) -> Decoded<Self> {
        let mut header = Decoder::new(bytes);
        let checked = header.take(BLOCK_HEADER_BYTES - 4)?;
        let mut input = Decoder::new(checked);
        if input.array()? != BLOCK_MAGIC || header.u32()? != checksum(&[&store.0, checked]) {
            return Err(Malformed("a block's header fails its checksum"));
        }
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
            codec: input.u8()?,
            payload_len: input.u32()?,
            body_len: input.u32()?,
            body_checksum: input.u32()?,
        })
    }

    /// The size of the header and the body.
    pub fn stored_len(&self) -> u64 {
        BLOCK_HEADER_BYTES + u64::from(self.body_len)
    }

    /// Checks both checksums of a whole stored block.
    pub fn check(store: StoreId, stored: &[u8]) -> Decoded<Self> {
        let header = Self::decode(store, stored)?;
        let body = &stored[BLOCK_HEADER_BYTES as usize..];
        if body.len() != header.body_len as usize || checksum(&[body]) != header.body_checksum {
            return Err(Malformed("a block fails its checksum"));
        }
        Ok(header)
    }

    /// Decodes the stored block that [`check`](Self::check) gave this header for.
    pub fn decode_block(&self, stored: &[u8]) -> Decoded<Block> {
        let (gaps, payload) = self.payload(stored)?;
        Block::decode(&self.span, gaps, payload)
    }

    pub fn has_gaps(&self) -> bool {
        self.codec & HAS_GAPS != 0
    }

    /// The same block's gaps, and the rest of its payload.
    pub fn payload(&self, stored: &[u8]) -> Decoded<(Gaps, Vec<u8>)> {
        let body = &stored[BLOCK_HEADER_BYTES as usize..];
        let payload = match self.codec & !HAS_GAPS {
            RAW => body.to_vec(),
            ZSTD => decompress(body, u64::from(self.payload_len))?,
            _ => return Err(Malformed("a block has an unknown compression")),
        };
        if payload.len() != self.payload_len as usize {
            return Err(Malformed("a block has the wrong length"));
        }
        if !self.has_gaps() {
            return Ok((Gaps::default(), payload));
        }
        let mut input = Decoder::new(&payload);
        let gaps = Gaps::decode(&mut input, self.span.end - self.span.first)?;
        Ok((gaps, input.rest().to_vec()))
    }
}

fn decompress(body: &[u8], len: u64) -> Decoded<Vec<u8>> {
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create()));
    if len > MAX_PAYLOAD_BYTES.min(body.len() as u64 * MAX_ZSTD_RATIO) {
        return Err(Malformed("a block claims an impossible length"));
    }
    let mut payload = Vec::with_capacity(len as usize);
    match CONTEXT.with_borrow_mut(|context| context.decompress(&mut payload, body)) {
        Ok(_) => Ok(payload),
        Err(_) => Err(Malformed("a block does not decompress")),
    }
}

/// Encodes blocks, reusing its buffers and its compressor.
pub(crate) struct BlockEncoder {
    store: StoreId,
    context: CCtx<'static>,
    payload: Vec<u8>,
    compressed: Vec<u8>,
}

impl BlockEncoder {
    pub fn new(store: StoreId) -> Self {
        Self { store, context: CCtx::create(), payload: Vec::new(), compressed: Vec::new() }
    }

    /// Appends the stored form of `block` to `out`. It stays raw if compressing gains nothing.
    pub fn encode(&mut self, stream: u64, block: &Block, compress: bool, out: &mut Vec<u8>) {
        self.payload.clear();
        let flag = if block.gaps().is_empty() { 0 } else { HAS_GAPS };
        if flag == HAS_GAPS {
            block.gaps().encode(&mut self.payload);
        }
        block.encode(&mut self.payload);
        let (codec, body) = if compress && self.compress() {
            (ZSTD, &self.compressed)
        } else {
            (RAW, &self.payload)
        };
        let header = BlockHeader {
            stream,
            span: block.span(),
            body_len: body.len() as u32,
            payload_len: self.payload.len() as u32,
            codec: codec | flag,
            body_checksum: checksum(&[body]),
        };
        header.encode(self.store, out);
        out.extend_from_slice(body);
    }

    fn compress(&mut self) -> bool {
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(self.payload.len()));
        let outcome = self.context.compress(&mut self.compressed, &self.payload, ZSTD_LEVEL);
        outcome.is_ok_and(|len| len < self.payload.len())
    }
}

#[cfg(test)]
mod tests {
    use super::super::PackedFields;
    use super::*;

    const STORE: StoreId = StoreId([7; 16]);

    fn sample(entries: u64) -> Block {
        let mut block = Block::new(40);
        for n in 0..entries {
            let name = if n % 5 == 4 { "other" } else { "price" };
            let fields = [(name, n.to_string()), ("", String::new())];
            PackedFields::pack(fields, |it| block.push(Id::new(9 + n / 3, n), 100 + n / 7, it));
        }
        block
    }

    fn stored(block: &Block) -> Vec<u8> {
        let mut out = Vec::new();
        BlockEncoder::new(STORE).encode(3, block, true, &mut out);
        out
    }

    #[test]
    fn raw_and_compressed_blocks_round_trip() {
        for (entries, codec) in [(1, RAW), (900, ZSTD)] {
            let block = sample(entries);
            let bytes = stored(&block);
            let header = BlockHeader::check(STORE, &bytes).unwrap();
            assert_eq!((header.codec, header.stored_len()), (codec, bytes.len() as u64));
            let decoded = header.decode_block(&bytes).unwrap();
            assert_eq!(decoded.ids(), block.ids());
            for index in 0..entries as usize {
                assert_eq!(decoded.fields(index), block.fields(index));
                assert_eq!(decoded.second(index), 100 + index as u64 / 7);
            }
        }
    }

    #[test]
    fn any_flipped_bit_or_another_store_is_noticed() {
        let bytes = stored(&sample(20));
        assert!(BlockHeader::check(StoreId([8; 16]), &bytes).is_err());
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(BlockHeader::check(STORE, &flipped).is_err(), "bit {bit}");
        }
    }
}
