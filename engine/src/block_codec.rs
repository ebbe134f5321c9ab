//! Lets benchmarks encode and decode a block without a store.

use crate::format::{Block, BlockEncoder, BlockHeader, PackedFields, StoreId};
use crate::types::Id;

const STORE: StoreId = StoreId([0; 16]);

/// One block, and its stored form.
pub struct BlockCodec {
    block: Block,
    encoder: BlockEncoder,
    stored: Vec<u8>,
}

impl Default for BlockCodec {
    fn default() -> Self {
        Self { block: Block::new(0), encoder: BlockEncoder::new(STORE), stored: Vec::new() }
    }
}

impl BlockCodec {
    /// Adds an entry whose ID is above the last one's.
    pub fn push<'a>(&mut self, id: Id, fields: impl IntoIterator<Item = (&'a str, &'a str)>) {
        PackedFields::pack(fields, |fields| self.block.push(id, id.ms.div_ceil(1_000), fields));
    }

    /// Encodes the block, and gives its stored size in bytes.
    pub fn encode(&mut self) -> usize {
        self.stored.clear();
        self.encoder.encode(0, &self.block, true, &mut self.stored);
        self.stored.len()
    }

    /// Checks and decodes what was last encoded, and gives its number of entries.
    pub fn decode(&self) -> Option<usize> {
        let header = BlockHeader::check(STORE, &self.stored).ok()?;
        Some(header.decode_block(&self.stored).ok()?.ids().len())
    }
}
