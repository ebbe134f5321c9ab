//! Goes through a segment's blocks, at a pace that leaves the machine to clients.

use std::time::{Duration, Instant};

use crate::checkpoint::{Sizes, Turn, Turns};
use crate::env::Clock;
use crate::error::Result;
use crate::format::{Block, BlockEncoder};
use crate::state::Liveness;
use crate::storage::{BlockRef, BlockStore, Directory, SegmentRef};

/// One turn at the state lock copies the tombstones of this many blocks.
const BLOCKS_PER_TURN: usize = 64;
/// The worker rests after about this many blocks, which take a fraction of a millisecond.
const BLOCKS_PER_SPELL: usize = 4;
/// It rests this many times as long as it has worked.
const REST: u32 = 2;
/// Work that took long was mostly waiting for the disk or a processor, and needs no longer rest.
const LONGEST_REST: Duration = Duration::from_millis(5);

pub(crate) struct Worker<'a, T> {
    pub turns: T,
    pub(super) blocks: &'a BlockStore,
    pub(super) directory: &'a Directory,
    pub(super) sizes: &'a Sizes,
    clock: &'a dyn Clock,
    encoder: BlockEncoder,
    /// When the work since the last rest began, and how many bytes it has been through.
    spell: Option<(Instant, usize)>,
}

impl<'a, T: Turns> Worker<'a, T> {
    pub fn new(
        turns: T,
        (blocks, directory): (&'a BlockStore, &'a Directory),
        sizes: &'a Sizes,
        clock: &'a dyn Clock,
    ) -> Self {
        let encoder = BlockEncoder::new(directory.store);
        Self { turns, blocks, directory, sizes, clock, encoder, spell: None }
    }

    /// Visits each block, and says what is live in it. It ends early if the stream is removed.
    pub(super) fn for_each_block(
        &mut self,
        segment: &SegmentRef,
        mut visit: impl FnMut(&mut Self, &BlockRef, &Liveness) -> Result<()>,
    ) -> Result<()> {
        let index = self.blocks.index(segment)?;
        // The index of an unsealed segment may be from when that was longer.
        let rows = &index.rows[..index.rows.len() - index.rows_from(segment.span.end).len()];
        let gaps = segment.has_gap_map().then(|| self.blocks.gaps(segment)).transpose()?;
        let mut next = segment.span.first;
        for rows in rows.chunks(BLOCKS_PER_TURN) {
            let ordinals = next..rows.last().map_or(next, |last| last.span.end);
            let copy = |Turn { state, .. }: Turn| {
                Some(state.stream(segment.stream)?.liveness_with(ordinals, gaps.as_ref()))
            };
            let Some(liveness) = self.turns.take(copy)? else { break };
            for row in rows {
                if liveness.count(next..row.span.first) > 0 {
                    return Err(self.blocks.missing_from(segment));
                }
                visit(self, &BlockRef::in_segment(segment, row), &liveness)?;
                next = row.span.end;
            }
        }
        self.spell = None;
        Ok(())
    }

    /// The live entries of a block that has some, and whether it has no others.
    pub(super) fn thin(&mut self, block: &BlockRef, liveness: &Liveness) -> Result<(Block, bool)> {
        let whole = self.blocks.uncached_block(block)?;
        self.pace(whole.raw_bytes());
        let live = liveness.count(whole.ordinals());
        let thinned = liveness.thin(&whole).filter(|it| it.ids().len() as u64 == live);
        let thinned = thinned.ok_or_else(|| self.blocks.missing_from_block(block))?;
        Ok((thinned, whole.ids().len() as u64 == live))
    }

    pub(super) fn encode(&mut self, stream: u64, block: &Block) -> Vec<u8> {
        let mut stored = Vec::new();
        self.encoder.encode(stream, block, true, &mut stored);
        self.pace(block.raw_bytes());
        stored
    }

    /// Work is counted in bytes, so that a simulation rests at the same places each time.
    pub(super) fn pace(&mut self, bytes: usize) {
        let (began, done) = self.spell.get_or_insert_with(|| (Instant::now(), 0));
        *done += bytes;
        if *done >= BLOCKS_PER_SPELL * self.sizes.block {
            self.clock.sleep((began.elapsed() * REST).min(LONGEST_REST));
            self.spell = Some((Instant::now(), 0));
        }
    }
}
