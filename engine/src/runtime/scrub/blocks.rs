//! Checks the files of blocks, by going through the streams' extents.
//!
//! Damage to a block with no live entry is no finding. Nothing will ever read it, and neither a
//! backup nor a copy fails for it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::disk::ScrubDisk;
use super::findings::{Finding, Place};
use crate::env::Access;
use crate::error::Result;
use crate::format::{EntryPlace, FileId, GapMap, Walk};
use crate::runtime::Core;
use crate::state::State;
use crate::storage::{BlockRef, BlockStore, Directory, SegmentRef, Source, check_structure};

/// How many streams and extents are passed over in one hold of the state lock.
const STEPS_PER_TURN: usize = 1000;
const TURN_GAP: Duration = Duration::from_millis(1);

/// A file of blocks, and its gap map if that has been read.
type BlockFile<'a> = (FileId, Option<&'a Arc<GapMap>>);

pub(super) struct BlockChecker<'a> {
    core: &'a Core,
    directory: Arc<Directory>,
    /// The tail files whose header has passed. Many streams share each.
    sound_tails: BTreeSet<FileId>,
}

impl<'a> BlockChecker<'a> {
    pub fn new(core: &'a Core) -> Self {
        let directory = ScrubDisk::under(core.log().ring.directory(), &core.scrub);
        Self { core, directory, sound_tails: BTreeSet::new() }
    }

    /// Moves `walk` to the next extent whose file is wanted, and returns both.
    pub fn next_extent(
        &self,
        walk: &mut Walk,
        is_wanted: impl Fn(FileId) -> bool,
    ) -> Result<Option<(FileId, Source)>> {
        while walk.next.stream < walk.end_stream {
            self.core.check_running()?;
            let found = advance(&self.core.shared.lock().state, walk, &is_wanted);
            if found.is_some() {
                return Ok(found);
            }
            self.core.config.clock.sleep(TURN_GAP);
        }
        Ok(None)
    }

    /// Checks an extent from `from` on, up to its first damage. `reached` is told each ordinal
    /// before which all is sound.
    pub fn check(
        &mut self,
        extent: &Source,
        from: EntryPlace,
        reached: impl FnMut(u64),
    ) -> Result<Option<Finding>> {
        // Nothing is kept from one extent to the next, so every byte comes from the disk.
        let blocks = BlockStore::new(self.directory.clone(), 0);
        match extent {
            Source::Memory(_) => Ok(None),
            Source::Segment(segment) => self.check_segment(&blocks, segment, from, reached),
            Source::Block(block) => {
                let checked = self.check_tail(block.file).and_then(|()| blocks.check(block));
                self.judge(checked, (block.file, None), block.stream, block.row.span.ordinals())
            }
        }
    }

    fn check_tail(&mut self, file: FileId) -> Result<()> {
        if !self.sound_tails.contains(&file) {
            self.directory.open(file, self.core.listed_len(file).unwrap_or(0), Access::Read)?;
            self.sound_tails.insert(file);
        }
        Ok(())
    }

    fn check_segment(
        &self,
        blocks: &BlockStore,
        segment: &SegmentRef,
        EntryPlace { stream, ordinal }: EntryPlace,
        mut reached: impl FnMut(u64),
    ) -> Result<Option<Finding>> {
        let (file, end) = (segment.file(), segment.span.end);
        let index = match check_structure(&self.directory, blocks, segment) {
            Ok(index) => index,
            Err(error) => {
                let mut finding = self.judge(Err(error), (file, None), stream, ordinal..end)?;
                // A member fetches a copy, whatever the damage is.
                if let Some(finding) = &mut finding
                    && !self.core.log().is_replica()
                    && self.has_every_entry(blocks, segment)
                {
                    finding.place = Place::Structure(EntryPlace { stream, ordinal });
                }
                return Ok(finding);
            }
        };
        for row in index.rows_from(ordinal) {
            if let Err(error) = blocks.check(&BlockRef::in_segment(segment, row)) {
                let gaps = segment.has_gap_map().then(|| blocks.gaps(segment).ok()).flatten();
                let file = (file, gaps.as_ref());
                let finding = self.judge(Err(error), file, stream, row.span.ordinals())?;
                if finding.is_some() || !self.needs(file, stream, row.span.end..end) {
                    return Ok(finding);
                }
            }
            reached(row.span.end);
        }
        Ok(None)
    }

    fn has_every_entry(&self, blocks: &BlockStore, segment: &SegmentRef) -> bool {
        let Ok(gaps) = segment.has_gap_map().then(|| blocks.gaps(segment)).transpose() else {
            return false;
        };
        blocks.index(segment).is_ok_and(|index| {
            index.rows.iter().all(|row| {
                !self.needs((segment.file(), gaps.as_ref()), segment.stream, row.span.ordinals())
                    || blocks.check(&BlockRef::in_segment(segment, row)).is_ok()
            })
        })
    }

    fn judge(
        &self,
        checked: Result<()>,
        file: BlockFile,
        stream: u64,
        ordinals: Range<u64>,
    ) -> Result<Option<Finding>> {
        let place = Place::Entry(EntryPlace { stream, ordinal: ordinals.start });
        Finding::of(checked, place, || self.needs(file, stream, ordinals))
    }

    /// Whether some of these entries are live, and still in `file`. If it has a gap map that is
    /// not given, they may be taken for live.
    fn needs(&self, (file, gaps): BlockFile, number: u64, ordinals: Range<u64>) -> bool {
        self.core.shared.lock().state.stream(number).is_some_and(|stream| {
            let extent = stream.extents.stored_from(ordinals.start).next();
            extent.is_some_and(|it| it.source(number).file() == Some(file))
                && stream.ranks(|_| gaps.cloned().ok_or(())).count(ordinals) != Ok(0)
        })
    }
}

/// One turn of a walk. Without a result, the walk has ended or needs another turn.
fn advance(
    state: &State,
    walk: &mut Walk,
    is_wanted: impl Fn(FileId) -> bool,
) -> Option<(FileId, Source)> {
    let (mut steps, end_stream) = (0..STEPS_PER_TURN, walk.end_stream);
    for stream in state.streams_from(walk.next.stream).take_while(|it| it.number() < end_stream) {
        let number = stream.number();
        if number != walk.next.stream {
            (walk.next, walk.end_ordinal) = (EntryPlace { stream: number, ordinal: 0 }, 0);
        }
        if walk.end_ordinal == 0 {
            walk.end_ordinal = stream.counters.end;
        }
        let (start, end) = (walk.next.ordinal.max(stream.counters.head), walk.end_ordinal);
        // A stream's last segment grows, and must not hold the walk past the end that it has set.
        for extent in
            stream.extents.stored_from(start).take_while(|it| it.span.first.max(start) < end)
        {
            walk.next.ordinal = extent.span.first.max(start);
            steps.next()?;
            let source = extent.source(number);
            if let Some(file) = source.file().filter(|it| is_wanted(*it)) {
                return Some((file, source));
            }
        }
        (walk.next, walk.end_ordinal) = (EntryPlace { stream: number + 1, ordinal: 0 }, 0);
        steps.next()?;
    }
    walk.next = EntryPlace { stream: end_stream, ordinal: 0 };
    None
}
