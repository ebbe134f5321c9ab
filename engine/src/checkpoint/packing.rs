//! Turns a job's extents into stored blocks, merging the small ones and leaving out dead
//! entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::Job;
use super::sizes::Sizes;
use crate::error::{Error, Result};
use crate::format::{Block, BlockEncoder, FileId, Span};
use crate::state::ClosedRows;
use crate::storage::{BlockRef, BlockStore, Source};

/// A block that is ready to be written.
pub(super) struct Packed<'a> {
    pub span: Span,
    pub raw_len: u32,
    /// How many of the span's ordinals have no entry.
    pub absent: u64,
    pub stored: &'a [u8],
}

pub(super) struct Packer<'a> {
    blocks: &'a BlockStore,
    sizes: &'a Sizes,
    encoder: BlockEncoder,
    buffer: Vec<u8>,
    /// Tail files with a live block that could not be read, and so could not be moved.
    pub unreadable: BTreeMap<FileId, Error>,
}

impl<'a> Packer<'a> {
    pub fn new(blocks: &'a BlockStore, sizes: &'a Sizes, encoder: BlockEncoder) -> Self {
        Self { blocks, sizes, encoder, buffer: Vec::new(), unreadable: BTreeMap::new() }
    }

    /// Passes each of the job's blocks to `write`, in order. It passes `None` in place of a
    /// block that cannot be moved, as when it is unreadable.
    pub fn pack(
        &mut self,
        job: &Job,
        mut write: impl FnMut(Option<Packed>) -> Result<()>,
    ) -> Result<()> {
        let mut merged: Option<Arc<Block>> = None;
        let rows = job.rows.into_iter().flat_map(ClosedRows::blocks);
        for extent in job.extents.iter().cloned().chain(rows) {
            let (raw_len, thins) = (extent.bytes().loose(), job.thins(&extent));
            let block = match extent.source(job.stream) {
                Source::Memory(block) => Some(block),
                Source::Block(block) if thins.is_some() || raw_len < self.sizes.small_block() => {
                    let decoded = self.blocks.uncached_block(&block);
                    self.readable(&block, decoded).map(Arc::new)
                }
                Source::Block(block) => {
                    self.flush(job, merged.take(), &mut write)?;
                    let copied = self.copy(&block);
                    write(copied.map(|()| Packed {
                        span: extent.span,
                        raw_len: raw_len as u32,
                        absent: extent.absent(),
                        stored: &self.buffer,
                    }))?;
                    continue;
                }
                Source::Segment(_) => None,
            };
            let block = block.map(|it| thins.and_then(|live| live.thin(&it)).map_or(it, Arc::new));
            match (&mut merged, block) {
                (Some(merged), Some(block)) if self.fit_together(job, merged, &block) => {
                    Arc::make_mut(merged).push_from(&block, block.ordinals());
                }
                (_, block) => {
                    self.flush(job, merged.take(), &mut write)?;
                    if block.is_none() {
                        write(None)?;
                    }
                    merged = block;
                }
            }
        }
        self.flush(job, merged, &mut write)
    }

    fn fit_together(&self, job: &Job, first: &Block, second: &Block) -> bool {
        job.adjoins(&first.span(), &second.span()) && self.sizes.fit_in_a_block(first, second)
    }

    fn copy(&mut self, block: &BlockRef) -> Option<()> {
        self.buffer.clear();
        let copied = self.blocks.with_checked(block, |_, stored| {
            self.buffer.extend_from_slice(stored);
            Ok(())
        });
        self.readable(block, copied)
    }

    fn readable<T>(&mut self, block: &BlockRef, read: Result<T>) -> Option<T> {
        read.inspect_err(|error| {
            if self.unreadable.insert(block.file, error.clone()).is_none() {
                tracing::error!("{error}");
            }
        })
        .ok()
    }

    fn flush(
        &mut self,
        job: &Job,
        block: Option<Arc<Block>>,
        write: &mut impl FnMut(Option<Packed>) -> Result<()>,
    ) -> Result<()> {
        let Some(block) = block else { return Ok(()) };
        self.buffer.clear();
        // The text of a small tail block is left uncompressed. It will soon be merged with
        // others, and until then compressing it would cost more than it saves.
        let compress =
            job.segment.is_some() || block.raw_bytes() as u64 >= self.sizes.small_block();
        self.encoder.encode(job.stream, &block, compress, &mut self.buffer);
        write(Some(Packed {
            span: block.span(),
            raw_len: block.raw_bytes() as u32,
            absent: block.absent(),
            stored: &self.buffer,
        }))?;
        // The stream drops its in-memory blocks after the checkpoint. A consumer group that is
        // keeping up will soon read the last of them, so that one is put in the cache.
        let end =
            || job.rows.map(|it| it.ordinals().end).or(job.extents.last().map(|it| it.span.end));
        if job.is_read && end() == Some(block.ordinals().end) {
            self.blocks.keep(job.stream, block);
        }
        Ok(())
    }
}
