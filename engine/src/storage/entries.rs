//! A consistent view of some entries, read as they are needed.

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;
use std::sync::Arc;

use super::block_form::FEW_ENTRIES;
use super::blocks::{BlockRef, BlockStore};
use super::entry::Entry;
use super::pins::Pins;
use super::segment_index::SegmentRef;
use crate::error::{Error, Result};
use crate::format::{Block, FileId};

/// Where some of a stream's entries can be read.
#[derive(Debug, Clone)]
pub(crate) enum Source {
    Memory(Arc<Block>),
    Block(BlockRef),
    Segment(SegmentRef),
}

impl Source {
    pub fn ordinals(&self) -> Range<u64> {
        match self {
            Self::Memory(block) => block.ordinals(),
            Self::Block(block) => block.row.span.ordinals(),
            Self::Segment(segment) => segment.span.ordinals(),
        }
    }

    pub fn file(&self) -> Option<FileId> {
        match self {
            Self::Memory(_) => None,
            Self::Block(block) => Some(block.file),
            Self::Segment(segment) => Some(segment.file()),
        }
    }
}

/// One block of a view.
pub(super) enum Located<'a> {
    Memory(Arc<Block>),
    Stored(BlockRef, &'a BlockStore),
}

/// Entries as they were when they were asked for: later trims and deletes do not
/// change them. They are read a block at a time, from either end.
///
/// An entry in a damaged block is an error, and iteration can go on past it.
/// The files that the entries lie in stay on disk until this is dropped.
#[derive(Default)]
pub struct Entries {
    runs: VecDeque<Range<u64>>,
    remaining: usize,
    /// In order of ordinals.
    sources: Vec<Source>,
    disk: Option<(Arc<BlockStore>, Pins)>,
    /// The block last used at the front, and at the back.
    recent: [Option<Arc<Block>>; 2],
}

impl Entries {
    /// A view of the entries whose ordinals are in `runs`. `sources` must hold all of them.
    pub(crate) fn new(
        runs: Vec<Range<u64>>,
        sources: Vec<Source>,
        blocks: &Arc<BlockStore>,
    ) -> Self {
        let mut files = sources.iter().filter_map(Source::file).peekable();
        let disk = files.peek().is_some().then(|| (blocks.clone(), blocks.pin(files)));
        let remaining = runs.iter().map(|run| (run.end - run.start) as usize).sum();
        Self { runs: runs.into(), remaining, sources, disk, recent: [None, None] }
    }

    /// Adds sources for ordinals that are above those of all the others.
    pub(crate) fn extend_with(&mut self, mut blocks: Vec<Arc<Block>>) {
        blocks.sort_unstable_by_key(|block| block.ordinals().start);
        self.sources.extend(blocks.into_iter().map(Source::Memory));
    }

    /// Whether all the entries are in memory, so that iterating can neither block nor fail.
    pub fn is_resident(&self) -> bool {
        self.disk.is_none()
    }

    /// The heap memory that this view has to itself. It grows with the number of files, blocks
    /// and gaps that the entries span. The blocks themselves are shared, and are not counted.
    ///
    /// ```
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let stream = thalweg::Store::open(&folder)?.stream("photos");
    /// stream.append([("image", vec![0; 1 << 20])])?;
    /// assert!(stream.range(..)?.memory_bytes() < 1024);
    /// # Ok(())
    /// # }
    /// ```
    #[cfg(feature = "collections")]
    pub fn memory_bytes(&self) -> usize {
        self.heap_bytes()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let pins = if self.is_resident() { 0 } else { size_of::<FileId>() };
        self.runs.capacity() * size_of::<Range<u64>>()
            + self.sources.capacity() * (size_of::<Source>() + pins)
    }

    /// Checks the checksum of every block still to be read, in bounded memory. Call it first if
    /// an error halfway through would come too late, as when entries are sent to a client while
    /// they are read.
    pub fn verify(&self) -> Result<()> {
        let Some((blocks, _)) = &self.disk else {
            return Ok(());
        };
        let mut checked = 0..0;
        for run in &self.runs {
            let mut ordinal = run.start;
            while ordinal < run.end {
                if !checked.contains(&ordinal) {
                    checked = match self.resolve(ordinal)? {
                        Source::Block(block) => {
                            blocks.check(&block).map(|()| block.row.span.ordinals())?
                        }
                        resident => resident.ordinals(),
                    };
                }
                ordinal = checked.end;
            }
        }
        Ok(())
    }

    /// The one block that holds `ordinal`.
    fn resolve(&self, ordinal: u64) -> Result<Source> {
        let at = self.sources.partition_point(|source| source.ordinals().end <= ordinal);
        match (self.sources.get(at).filter(|it| it.ordinals().contains(&ordinal)), &self.disk) {
            (Some(Source::Segment(segment)), Some((blocks, _))) => {
                let index = blocks.index(segment)?;
                let row = index.holding(ordinal).ok_or_else(|| blocks.missing_from(segment))?;
                Ok(Source::Block(BlockRef::in_segment(segment, row)))
            }
            (Some(source), _) => Ok(source.clone()),
            (None, _) => Err(Error::Internal("a live entry is stored nowhere")),
        }
    }

    /// The block that holds `ordinal`, in memory or with the store to read it from.
    pub(super) fn locate(&self, ordinal: u64) -> Result<Located<'_>> {
        match (self.resolve(ordinal)?, &self.disk) {
            (Source::Memory(block), _) => Ok(Located::Memory(block)),
            (Source::Block(block), Some((blocks, _))) => Ok(Located::Stored(block, blocks)),
            _ => Err(Error::Internal("a stored block has no store")),
        }
    }

    /// The ordinals that are still to be read, as runs.
    pub(super) fn runs(&self) -> &VecDeque<Range<u64>> {
        &self.runs
    }

    /// A block that has `ordinal`, which has just been taken from one end.
    #[cold]
    fn load(&self, ordinal: u64, at_back: bool) -> Result<Arc<Block>> {
        let (block, blocks) = match self.locate(ordinal)? {
            Located::Memory(block) => return Ok(block),
            Located::Stored(block, blocks) => (block, blocks),
        };
        if let Some(few) = self.lone_run(ordinal, at_back, block.row.span.ordinals())
            && let Some(found) = blocks.any_form(&block)?.holding(few)
        {
            return Ok(found);
        }
        blocks.block_holding(&block, ordinal)
    }

    /// What `block` has of the run that `ordinal` was just taken from, if the run is short and the
    /// next one is elsewhere.
    fn lone_run(&self, ordinal: u64, at_back: bool, block: Range<u64>) -> Option<Range<u64>> {
        let mut runs = self.runs.iter();
        let (run, next) = if at_back {
            (runs.next_back()?.start..ordinal + 1, runs.next_back())
        } else {
            (ordinal..runs.next()?.end, runs.next())
        };
        let is_alone = next.is_none_or(|it| it.end <= block.start || block.end <= it.start);
        (is_alone && run.end - run.start <= FEW_ENTRIES)
            .then(|| run.start.max(block.start)..run.end.min(block.end))
    }

    /// Takes the next entry from one end, as its block and its ordinal.
    #[inline(always)]
    fn take_next(&mut self, at_back: bool) -> Option<Result<(&Arc<Block>, u64)>> {
        let ordinal = loop {
            let run = if at_back { self.runs.back_mut()? } else { self.runs.front_mut()? };
            match if at_back { run.next_back() } else { run.next() } {
                Some(ordinal) => break ordinal,
                None if at_back => self.runs.pop_back(),
                None => self.runs.pop_front(),
            };
        };
        self.remaining -= 1;
        let end = usize::from(at_back);
        if !self.recent[end].as_ref().is_some_and(|block| block.holds(ordinal)) {
            match self.load(ordinal, at_back) {
                Ok(block) => self.recent[end] = Some(block),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok((self.recent[end].as_ref()?, ordinal)))
    }

    /// As `next`, or with `from_back` as `next_back`, but it only lends the entry. That saves the
    /// two atomic operations that sharing its block takes.
    #[cfg(feature = "collections")]
    #[inline]
    pub fn lend_next(&mut self, from_back: bool) -> Option<Result<(crate::Id, crate::Fields<'_>)>> {
        Some(self.take_next(from_back)?.map(|(block, ordinal)| {
            let index = block.index_of(ordinal);
            (block.ids()[index], crate::Fields::of(block, index))
        }))
    }
}

impl Iterator for Entries {
    type Item = Result<Entry>;

    #[inline]
    fn next(&mut self) -> Option<Result<Entry>> {
        Some(self.take_next(false)?.map(|(block, ordinal)| Entry::new(block.clone(), ordinal)))
    }

    /// Reads no block for the entries that it skips.
    fn nth(&mut self, mut skipped: usize) -> Option<Result<Entry>> {
        while skipped > 0 {
            let run = self.runs.front_mut()?;
            let passed = (run.end - run.start).min(skipped as u64);
            run.start += passed;
            if run.is_empty() {
                self.runs.pop_front();
            }
            skipped -= passed as usize;
            self.remaining -= passed as usize;
        }
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl DoubleEndedIterator for Entries {
    #[inline]
    fn next_back(&mut self) -> Option<Result<Entry>> {
        Some(self.take_next(true)?.map(|(block, ordinal)| Entry::new(block.clone(), ordinal)))
    }
}

impl ExactSizeIterator for Entries {}

impl FusedIterator for Entries {}

impl fmt::Debug for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entries").field("remaining", &self.remaining).finish_non_exhaustive()
    }
}
