//! Entry points for the fuzz targets, which cannot reach the private decoders.

use std::path::Path;
use std::sync::Arc;

use crate::env::FileSystem;
use crate::error::Result;
use crate::format::{
    Block, BlockEncoder, BlockHeader, CodedBlock, CommitDecoder, CommitEncoder, FileHeader, FileId,
    Filter, Footer, IndexRow, LogFrame, Manifest, PackedFields, StoreId,
};
use crate::log::{CommitLog, Ring, replay};
use crate::storage::ManifestFile;
use crate::types::{Fsync, Id, Name};

/// Gives `bytes` to every decoder. Panics if an accepted block is inconsistent, or an accepted
/// effect does not survive a round trip through its encoding.
pub fn decode_as_everything(bytes: &[u8]) {
    let (store, file) = (StoreId([0; 16]), FileId::Manifest);
    let header = FileHeader { store, file };
    let _ = FileHeader::decode(bytes);
    let _ = Manifest::decode(&header, bytes);
    let _ = LogFrame::decode(&header, 0, bytes);
    let _ = Footer::decode(&header, bytes);
    let _ = IndexRow::decode_all(&header, 0, bytes);
    if let Ok(header) = BlockHeader::check(store, bytes) {
        read_block(&header, bytes);
    }
    let effects = Vec::from_iter(CommitDecoder::new(bytes).map_while(|effect| effect.ok()));
    let mut encoder = CommitEncoder::default();
    effects.iter().for_each(|effect| encoder.push(effect));
    assert!(CommitDecoder::new(encoder.bytes()).eq(effects.into_iter().map(Ok)));
}

/// Makes a block of `bytes`, in which a line feed ends an entry and a comma a value, and encodes
/// it. Panics unless it decodes as it was. Then reads it again after `edits`, each a place in the
/// body and a byte.
pub fn round_trip_block(bytes: &[u8], edits: &[(u16, u8)]) {
    let (store, mut block, mut id) = (StoreId([0; 16]), Block::new(0), Id::MIN);
    for line in bytes.split(|byte| *byte == b'\n') {
        id = match line.first() {
            Some(&gap @ 0x80..) => Id::new(id.ms + (1 << (gap % 40)), 0),
            _ => Id::new(id.ms, id.seq + 1),
        };
        let fields = line.split(|byte| *byte == b',').map(|value| ("f", value));
        PackedFields::pack(fields, |fields| block.push(id, id.ms / 1000, fields));
    }
    let mut stored = Vec::new();
    BlockEncoder::new(store).encode(1, &block, bytes.len().is_multiple_of(2), &mut stored);
    let header = BlockHeader::check(store, &stored).expect("a new block passes its checksums");
    let decoded = read_block(&header, &stored).expect("a new block decodes");
    assert_eq!(decoded.ids(), block.ids());
    for at in 0..block.ids().len() {
        assert_eq!((decoded.fields(at), decoded.second(at)), (block.fields(at), block.second(at)));
    }

    let body_start = stored.len() - header.body_len as usize;
    for &(place, byte) in edits {
        stored[body_start + usize::from(place) % header.body_len as usize] = byte;
    }
    read_block(&header, &stored);
}

/// Reads a block in every way. Panics if it decodes, and the ways disagree.
fn read_block(header: &BlockHeader, stored: &[u8]) -> Option<Block> {
    for value in ["v", "1", "1.5"] {
        let _ = header.select(stored, &Filter::new(&[(Name::new("f"), Name::new(value))]));
    }
    let _ = header.select(stored, &Filter::new(&[]));
    let coded = CodedBlock::new(header, stored).ok().flatten();
    let picked = coded.and_then(|it| it.pick(header.span.end - 1..header.span.end));
    let block = header.decode_block(stored).ok()?;
    for index in 0..block.ids().len() {
        let (fields, _) = (block.fields(index), block.second(index));
        assert_eq!(fields.pairs().count(), fields.count);
    }
    if let Some(picked) = picked {
        assert_eq!(picked.fields(0), block.fields(block.ids().len() - 1));
    }
    Some(block)
}

/// Adds a commit to the log of a store that is not open, whatever `effects` holds.
pub fn append_commit(file_system: Arc<dyn FileSystem>, root: &Path, effects: &[u8]) -> Result<()> {
    let manifest = ManifestFile::read(file_system, root)?;
    let ring = Ring::open(manifest.directory().clone(), manifest.current(), 4096)?;
    let end = replay(&ring, manifest.current(), |_| Ok(()))?;
    let log = CommitLog::resume(ring, manifest, &end, 4096, Fsync::Always)?;
    log.wait(log.push(effects))
}
