//! A block as it is stored in a segment or tail file: a header, and a body.

use super::block::Block;
use super::block_header::{BlockHeader, Layout};
use super::codec::{Decoded, Malformed};
use super::columns::{Body, BodyEncoder};
use super::compression::{decompress, may_expand};
use super::file::StoreId;
use super::filter::{Filter, Selection};

/// Each of these takes the stored block that [`check`](Self::check) gave this header for.
impl BlockHeader {
    pub fn decode_block(&self, stored: &[u8]) -> Decoded<Block> {
        match self.open(stored)? {
            Opened::Format1(payload) => Block::from_format_1(&self.span, payload),
            Opened::Format2(body) => body.decode_all(),
        }
    }

    /// Only the IDs and append times. The block's fields must not be asked for.
    pub fn decode_without_fields(&self, stored: &[u8]) -> Decoded<Block> {
        match self.open(stored)? {
            Opened::Format1(it) => Ok(Block::from_format_1(&self.span, it)?.without_fields()),
            Opened::Format2(body) => body.without_fields(),
        }
    }

    /// The entries that pass `filter`.
    pub fn select(&self, stored: &[u8], filter: &Filter) -> Decoded<Selection> {
        match self.open(stored)? {
            Opened::Format1(payload) => filter.select_format_1(&self.span, &payload),
            Opened::Format2(body) => filter.select_format_2(self, &body),
        }
    }

    #[inline]
    fn open<'a>(&'a self, stored: &'a [u8]) -> Decoded<Opened<'a>> {
        let (body, len) = (self.body(stored), self.raw_len as usize);
        match self.layout {
            Layout::Format2 => Body::parse(self, body).map(Opened::Format2),
            Layout::Format1 { is_compressed: false } if body.len() == len => {
                Ok(Opened::Format1(body.to_vec()))
            }
            Layout::Format1 { is_compressed: true } if may_expand(body, self.raw_len) => {
                let mut payload = Vec::with_capacity(len);
                decompress(body, len, &mut payload).map(|()| Opened::Format1(payload))
            }
            Layout::Format1 { .. } => Err(Malformed("a block has the wrong length")),
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is made")]
enum Opened<'a> {
    /// The payload: the body, decompressed.
    Format1(Vec<u8>),
    Format2(Body<'a>),
}

/// Encodes blocks, reusing its buffers and its compressor.
pub(crate) struct BlockEncoder {
    store: StoreId,
    encoder: BodyEncoder,
    body: Vec<u8>,
}

impl BlockEncoder {
    pub fn new(store: StoreId) -> Self {
        Self { store, encoder: BodyEncoder::default(), body: Vec::new() }
    }

    /// Appends the stored form of `block` to `out`. `compress` lets its text go through zstd.
    pub fn encode(&mut self, stream: u64, block: &Block, compress: bool, out: &mut Vec<u8>) {
        self.body.clear();
        self.encoder.encode(block, compress, &mut self.body);
        BlockHeader::encode(self.store, stream, block, &self.body, out);
        out.extend_from_slice(&self.body);
    }
}
