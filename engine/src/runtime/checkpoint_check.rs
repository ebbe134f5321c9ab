//! Checks the files of a checkpoint: every journal, and every block that has a live entry.

use std::sync::Arc;

use super::recovery::load_checkpoint;
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{FileId, Manifest};
use crate::state::State;
use crate::storage::{
    BlockRef, BlockStore, Directory, SegmentRef, Source, check_structure, read_journal,
};

/// A checkpoint whose journals are sound. Its segments are checked one by one, so that a caller
/// can copy each in between.
pub(crate) struct CheckpointCheck {
    catalog: State,
    blocks: BlockStore,
}

impl CheckpointCheck {
    /// Checks the journals, and returns the segments that the checkpoint needs.
    pub fn begin(
        directory: &Arc<Directory>,
        manifest: &Manifest,
        block_bytes: usize,
    ) -> Result<(Self, Vec<SegmentRef>)> {
        // Only the catalog is needed to find the entries. The other journals are checked but not
        // loaded, so that no second copy of the groups and values is held in memory.
        for (file, len) in manifest.journals() {
            if matches!(file, FileId::Pel(_) | FileId::Values(_)) {
                read_journal(directory, file, len, |_| Ok(()))?;
            }
        }
        let catalog = Manifest { pel: None, values: None, ..manifest.clone() };
        let catalog = load_checkpoint(directory, &catalog, block_bytes)?;
        let blocks = BlockStore::new(directory.clone(), 0);
        blocks.set_tails(&manifest.tails);

        let mut segments = Vec::new();
        for stream in catalog.streams() {
            for extent in stream.extents.stored_from(0) {
                match extent.source(stream.number()) {
                    Source::Segment(segment) => segments.push(segment),
                    Source::Block(block) => blocks.check(&block)?,
                    Source::Memory(_) => return Err(Error::Internal("a checkpoint lacks entries")),
                }
            }
        }
        Ok((Self { catalog, blocks }, segments))
    }

    /// As [`check_segment`](Self::check_segment), but also fails for damage that costs no entry.
    /// A member that took such a file would find the damage by scrubbing, and ask for a new copy.
    pub fn check_whole_segment(&self, directory: &Directory, segment: &SegmentRef) -> Result<()> {
        check_structure(directory, &self.blocks, segment)?;
        self.check_segment(segment)
    }

    /// Likewise for the headers of the tail files that are in use.
    pub fn check_tail_headers(&self, directory: &Directory) -> Result<()> {
        let mut tails = self.catalog.files.tail_bytes.keys();
        tails.try_for_each(|it| directory.open(FileId::Tail(*it), 0, Access::Read).map(drop))
    }

    pub fn check_segment(&self, segment: &SegmentRef) -> Result<()> {
        let gaps = segment.has_gap_map().then(|| self.blocks.gaps(segment)).transpose()?;
        let stream = &self.catalog[segment.stream];
        let liveness = stream.liveness_with(segment.span.ordinals(), gaps.as_ref());
        for row in &self.blocks.index(segment)?.rows {
            // Blocks with no live entry are not checked. Nothing reads them, so damage there
            // does no harm.
            if liveness.count(row.span.ordinals()) > 0 {
                self.blocks.check(&BlockRef::in_segment(segment, row))?;
            }
        }
        self.blocks.forget(segment.file());
        Ok(())
    }
}
