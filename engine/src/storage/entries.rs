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

    /// A block that has `ordinal`, which is the next at one end.
    #[cold]
    fn load(&self, ordinal: u64, at_back: bool) -> Result<Arc<Block>> {
        let (block, blocks) = match self.locate(ordinal)? {
            Located::Memory(block) => return Ok(block),
            Located::Stored(block, blocks) => (block, blocks),
        };
        if let Some(few) = self.lone_run(at_back, block.row.span.ordinals())
            && let Some(found) = blocks.any_form(&block)?.holding(few)
            // The cache may have a later version, which has the run's first entry and not its last.
            && found.holds(ordinal)
        {
            return Ok(found);
        }
        blocks.block_holding(&block, ordinal)
    }

    /// What `block` has of the run at one end, if the run is short and the
    /// next one is elsewhere.
    fn lone_run(&self, at_back: bool, block: Range<u64>) -> Option<Range<u64>> {
        let mut runs = self.runs.iter();
        let (run, next) = if at_back {
            (runs.next_back()?, runs.next_back())
        } else {
            (runs.next()?, runs.next())
        };
        let is_alone = next.is_none_or(|it| it.end <= block.start || block.end <= it.start);
        (is_alone && run.end - run.start <= FEW_ENTRIES)
            .then(|| run.start.max(block.start)..run.end.min(block.end))
    }

    /// The ordinal of the next entry at one end.
    #[inline(always)]
    fn peek(&mut self, at_back: bool) -> Option<u64> {
        loop {
            let mut run = if at_back { self.runs.back()? } else { self.runs.front()? }.clone();
            match if at_back { run.next_back() } else { run.next() } {
                Some(ordinal) => return Some(ordinal),
                None if at_back => self.runs.pop_back(),
                None => self.runs.pop_front(),
            };
        }
    }

    /// Puts the block of the next entry at one end in `recent`. If that fails, the entry is skipped.
    #[inline(always)]
    fn reach_next(&mut self, at_back: bool) -> Option<Result<()>> {
        let (ordinal, end) = (self.peek(at_back)?, usize::from(at_back));
        if !self.recent[end].as_ref().is_some_and(|block| block.holds(ordinal)) {
            match self.load(ordinal, at_back) {
                Ok(block) => self.recent[end] = Some(block),
                Err(error) => return self.take_ordinal(at_back).map(|_| Err(error)),
            }
        }
        Some(Ok(()))
    }

    #[inline(always)]
    fn take_ordinal(&mut self, at_back: bool) -> Option<u64> {
        self.remaining -= 1;
        if at_back { self.runs.back_mut()?.next_back() } else { self.runs.front_mut()?.next() }
    }

    #[inline(always)]
    fn take_next(&mut self, at_back: bool) -> Option<Result<Entry>> {
        if let Err(error) = self.reach_next(at_back)? {
            return Some(Err(error));
        }
        let ordinal = self.take_ordinal(at_back)?;
        Some(Ok(Entry::new(self.recent[usize::from(at_back)].clone()?, ordinal)))
    }

    /// Lends the next entries at one end that follow each other in one block: at least one. Those
    /// that are not taken stay in the view. It saves the two atomic operations that sharing the
    /// block takes for each entry, and finding each.
    #[cfg(feature = "collections")]
    #[inline]
    pub fn lend_run(
        &mut self,
        from_back: bool,
    ) -> Option<Result<impl Iterator<Item = (crate::Id, crate::Fields<'_>)>>> {
        if let Err(error) = self.reach_next(from_back)? {
            return Some(Err(error));
        }
        let block = self.recent[usize::from(from_back)].as_deref()?;
        let run = if from_back { self.runs.back_mut()? } else { self.runs.front_mut()? };
        let (ordinals, remaining) = (block.ordinals(), &mut self.remaining);
        let mut shared = run.start.max(ordinals.start)..run.end.min(ordinals.end);
        Some(Ok(std::iter::from_fn(move || {
            let ordinal = if from_back { shared.next_back() } else { shared.next() }?;
            // A later version of the block may lack entries that are live in this view.
            let index = block.holds(ordinal).then(|| block.index_of(ordinal))?;
            *run = if from_back { run.start..ordinal } else { ordinal + 1..run.end };
            *remaining -= 1;
            Some((block.ids()[index], crate::Fields::of(block, index)))
        })
        .fuse()))
    }
}

impl Iterator for Entries {
    type Item = Result<Entry>;

    #[inline]
    fn next(&mut self) -> Option<Result<Entry>> {
        self.take_next(false)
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
        self.take_next(true)
    }
}

impl ExactSizeIterator for Entries {}

impl FusedIterator for Entries {}

impl fmt::Debug for Entries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entries").field("remaining", &self.remaining).finish_non_exhaustive()
    }
}
