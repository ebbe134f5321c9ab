//! Entry points for the fuzz targets, which cannot reach the private decoders.

use std::path::Path;
use std::sync::Arc;

use crate::env::FileSystem;
use crate::error::Result;
use crate::format::{
    BlockHeader, CommitDecoder, CommitEncoder, FileHeader, FileId, Filter, Footer, IndexRow,
    LogFrame, Manifest, StoreId,
};
use crate::log::{CommitLog, Ring, replay};
use crate::storage::ManifestFile;
use crate::types::{Fsync, Name};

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
    if let Ok(block) = BlockHeader::check(store, bytes).and_then(|it| it.decode_block(bytes)) {
        for index in 0..block.ids().len() {
            let (fields, _) = (block.fields(index), block.second(index));
            assert_eq!(fields.pairs().count(), fields.count);
        }
    }
    if let Ok(header) = BlockHeader::check(store, bytes)
        && let Ok((gaps, payload)) = header.payload(bytes)
    {
        let wanted = [(Name::new("f"), Name::new("v"))];
        for filter in [Filter::new(&[]), Filter::new(&wanted)] {
            let _ = filter.select_stored(&header.span, &gaps, &payload);
        }
    }
    let effects = Vec::from_iter(CommitDecoder::new(bytes).map_while(|effect| effect.ok()));
    let mut encoder = CommitEncoder::default();
    effects.iter().for_each(|effect| encoder.push(effect));
    assert!(CommitDecoder::new(encoder.bytes()).eq(effects.into_iter().map(Ok)));
}

/// Adds a commit to the log of a store that is not open, whatever `effects` holds.
pub fn append_commit(file_system: Arc<dyn FileSystem>, root: &Path, effects: &[u8]) -> Result<()> {
    let manifest = ManifestFile::read(file_system, root)?;
    let ring = Ring::open(manifest.directory().clone(), manifest.current(), 4096)?;
    let end = replay(&ring, manifest.current(), |_| Ok(()))?;
    let log = CommitLog::resume(ring, manifest, &end, 4096, Fsync::Always)?;
    log.wait(log.push(effects))
}
