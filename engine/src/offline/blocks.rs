//! Reads an extent's blocks, one by one, and reports those that fail as findings.

use std::ops::Range;
use std::sync::Arc;

use super::finding::{Finding, unless_damaged};
use crate::error::Result;
use crate::format::{Block, Filter, IndexRow, Manifest, Selection};
use crate::state::{Extent, Stream};
use crate::storage::{BlockRef, BlockStore, Directory, Source, select_resident};

/// Enough cache for a few indexes. Blocks are not cached, since none is read twice.
const CACHE_BYTES: usize = 8 << 20;

/// One block, in memory or in a file.
pub(super) enum Piece {
    Logged(Arc<Block>),
    Stored(BlockRef),
}

impl Piece {
    pub fn span(&self) -> crate::format::Span {
        match self {
            Self::Logged(block) => block.span(),
            Self::Stored(block) => block.row.span,
        }
    }
}

pub(super) struct Blocks {
    pub store: BlockStore,
    directory: Arc<Directory>,
}

impl Blocks {
    pub fn new(directory: &Arc<Directory>, manifest: &Manifest) -> Self {
        let store = BlockStore::new(directory.clone(), CACHE_BYTES);
        store.set_tails(&manifest.tails);
        Self { store, directory: directory.clone() }
    }

    /// Maps the extent's file, which then stays readable if a daemon unlinks it.
    pub fn hold(&self, stream: &Stream, extent: &Extent) -> Result<()> {
        match extent.source(stream.number()) {
            Source::Memory(_) => Ok(()),
            Source::Block(block) => self.store.map(block.file, block.file_len).map(drop),
            Source::Segment(it) => self.store.map(it.file(), it.len).map(drop),
        }
    }

    /// Unmaps a segment that has been read, so that memory does not grow with the store.
    pub fn release(&self, stream: &Stream, extent: &Extent) {
        if let Some(file) = extent.own_file(stream.number()) {
            self.store.forget(file);
        }
    }

    /// The extent's blocks, in order, or a finding if its file is missing.
    pub fn pieces(&self, stream: &Stream, extent: &Extent) -> Result<Result<Vec<Piece>, Finding>> {
        let pieces = self.hold(stream, extent).and_then(|()| {
            Ok(match extent.source(stream.number()) {
                Source::Memory(block) => vec![Piece::Logged(block)],
                Source::Block(block) => vec![Piece::Stored(block)],
                Source::Segment(segment) => {
                    let piece = |row: &IndexRow| Piece::Stored(BlockRef::in_segment(&segment, row));
                    let index = self.store.index(&segment)?;
                    index.rows.iter().map(piece).collect()
                }
            })
        });
        let pieces = pieces.map_err(|error| error.affecting(extent.span.ids()));
        let pieces = unless_damaged(&self.directory, pieces)?;
        Ok(pieces.map_err(|finding| finding.losing(stream, extent.span.ordinals())))
    }

    pub fn load(&self, stream: &Stream, piece: &Piece) -> Result<Result<Arc<Block>, Finding>> {
        let block = match piece {
            Piece::Logged(block) => Ok(block.clone()),
            Piece::Stored(block) => self.store.uncached_block(block).map(Arc::new),
        };
        let block = unless_damaged(&self.directory, block)?;
        Ok(block.map_err(|finding| finding.losing(stream, piece.span().ordinals())))
    }

    /// False if the block's header shows that it skips no ordinal.
    pub fn may_have_gaps(&self, piece: &Piece) -> bool {
        let Piece::Stored(block) = piece else { return false };
        self.store.with_checked(block, |header, _| Ok(header.absent > 0)).unwrap_or(true)
    }

    /// The block's entries, live or dead, that pass `filter`.
    pub fn select(
        &self,
        stream: &Stream,
        piece: &Piece,
        filter: &Filter,
    ) -> Result<Result<Selection, Finding>> {
        let selection = match piece {
            Piece::Logged(block) => select_resident(block, filter),
            Piece::Stored(block) => self.store.select(block, filter).map(|it| it.0),
        };
        let selection = unless_damaged(&self.directory, selection)?;
        Ok(selection.map_err(|finding| finding.losing(stream, piece.span().ordinals())))
    }
}

pub(super) fn overlap(one: Range<u64>, other: &Range<u64>) -> Range<u64> {
    let start = one.start.max(other.start);
    start..one.end.min(other.end).max(start)
}
