//! Writes the checkpoint that ends a repair. Unlike an ordinary one it appends to no existing
//! file: it copies some blocks to new files, and writes the journals anew.

use std::collections::BTreeSet;

use super::journals::append;
use super::output::Output;
use super::packing::Packed;
use super::segments::SegmentWriter;
use super::sizes::Sizes;
use super::staging::SegmentJob;
use super::tails::TailWriter;
use super::value_journal::ValueJournal;
use crate::error::{Error, Result};
use crate::format::{Block, BlockEncoder, FileId, Manifest};
use crate::state::{Budget, PelCopy, State, Stream, ValueCopy};
use crate::storage::{BlockStore, Directory, ManifestFile};
use crate::sync::Mutex;

pub(crate) struct Rewriter<'a> {
    output: Output<'a>,
    tails: TailWriter,
    encoder: BlockEncoder,
    buffer: Vec<u8>,
}

/// How a stream's new segments are to be made.
pub(crate) struct SegmentTarget(SegmentJob);

/// New segments for one run of a stream's blocks.
pub(crate) struct Segments<'a>(SegmentWriter<'a>);

impl<'a> Rewriter<'a> {
    pub fn new(directory: &'a Directory, manifest: &'a Mutex<ManifestFile>) -> Self {
        Self {
            output: Output::new(directory, manifest),
            tails: TailWriter::new(Vec::new(), &BTreeSet::new(), Sizes::default().tail_file()),
            encoder: BlockEncoder::new(directory.store),
            buffer: Vec::new(),
        }
    }

    pub fn job(stream: &Stream) -> SegmentTarget {
        SegmentTarget(SegmentJob {
            key: stream.key(),
            open: None,
            target_bytes: Sizes::default()
                .segment_target(stream.extents.bytes().stored(), stream.limit_for_segments()),
        })
    }

    pub fn segments<'j>(
        &mut self,
        blocks: &'j BlockStore,
        stream: u64,
        job: &'j SegmentTarget,
    ) -> Result<Segments<'j>> {
        SegmentWriter::new(&mut self.output, blocks, stream, &job.0).map(Segments)
    }

    pub fn write_to_segment(
        &mut self,
        segments: &mut Segments,
        stream: u64,
        block: &Block,
    ) -> Result<()> {
        let packed = pack(&mut self.encoder, &mut self.buffer, stream, block);
        segments.0.write(&mut self.output, Some(packed))
    }

    pub fn seal(&mut self, mut segments: Segments) -> Result<()> {
        segments.0.write(&mut self.output, None)
    }

    pub fn write_to_tail(&mut self, stream: u64, block: &Block) -> Result<()> {
        let packed = pack(&mut self.encoder, &mut self.buffer, stream, block);
        self.tails.write(&mut self.output, stream, packed)
    }

    /// Tells `state` where the blocks went, writes it to new journals, and syncs everything.
    /// Returns a manifest that lists only the journals, and the IDs of the new files.
    ///
    /// `kept` has the commit that `state` is at, the tail files that stay, and the old value
    /// journal, if there was one.
    pub fn finish(mut self, state: &mut State, kept: Manifest) -> Result<(Manifest, Vec<FileId>)> {
        let mut tails = kept.tails;
        tails.extend(self.tails.finish(&mut self.output)?);
        for placement in self.output.placements.iter() {
            state.apply(&placement.effect()).map_err(|problem| Error::Internal(problem.0))?;
        }
        let mut values = None;
        if kept.values.is_some() || state.values.len() > 0 {
            let copy = ValueCopy::new(&state.values);
            values = ValueJournal::rewrite(&mut self.output, copy, kept.sequence)?;
        }
        // A repair that has no manifest trusts the newest catalog. So the catalog is written
        // last, after everything else is synced. Otherwise a crash here could make the next
        // repair pick a catalog whose blocks or groups never reached the disk.
        let mut write = |kind, records: &[u8]| {
            self.output.sync()?;
            append(&mut self.output, kind, None, [records])
        };
        // `PelCopy` skips pending rows whose changes have not been drained, so drain them
        // first.
        state.drain_changes(&mut Budget::unlimited(), |_| {});
        let mut groups = Vec::new();
        PelCopy::default().advance(state, &mut Budget::unlimited(), &mut groups);
        let pel = write(FileId::Pel as fn(u64) -> FileId, &groups)?;
        state.copy_catalog(&mut Budget::unlimited());
        let catalog =
            write(FileId::Catalog, &state.catalog_copy.take().unwrap_or_default().records)?;
        self.output.sync()?;
        let journals = Manifest { catalog, pel, values, tails, ..Manifest::default() };
        Ok((journals, self.output.created))
    }
}

fn pack<'b>(
    encoder: &mut BlockEncoder,
    buffer: &'b mut Vec<u8>,
    stream: u64,
    block: &Block,
) -> Packed<'b> {
    buffer.clear();
    encoder.encode(stream, block, true, buffer);
    Packed {
        span: block.span(),
        raw_len: block.raw_bytes() as u32,
        absent: block.absent(),
        stored: buffer,
    }
}
