//! Compacts whatever holds a dead entry, however few there are.

use super::core::Core;
use super::entry_compaction::{Batch, CoreWorker};
use super::shared::Requester;
use super::turns::CheckpointTurns;
use crate::checkpoint::{Turn, Turns};
use crate::compaction::{Compactor, Goal};
use crate::error::{Error, Result};
use crate::state::{Budget, State, Stream};
use crate::storage::{BlockRef, Source};

/// What a tail block costs a checkpoint besides its bytes, as a number of bytes.
const BLOCK_COST: u64 = 256;

impl Core {
    /// Rewrites every segment and tail block that holds an entry which is dead now, and every
    /// segment that is labelled with a former key. The old blocks stay in their tail files.
    ///
    /// Entries only ever move from memory to tail blocks and on to segments. Going through those
    /// places once, in that order, therefore misses none, however much is written meanwhile.
    pub fn erase_dead_entries(&self) -> Result<()> {
        self.check_writable()?;
        // If this thread has a transaction open, a checkpoint would deadlock on it.
        self.shared.lock().check_usable(Requester::default())?;
        let mut compactor = self.compactor.lock();
        self.checkpoint()?;
        let (mut from, end) = (0, self.shared.lock().state.next_object);
        while from < end {
            from = self.erase_in_tails(from, end)?;
        }
        let (mut worker, mut batch) = (self.compaction_worker(), Batch::default());
        let erased = self.erase_in_segments(&mut compactor, &mut worker, &mut batch, end);
        erased.and(self.adopt(&mut batch).map(drop))
    }

    /// Thins as many streams as one checkpoint should, and returns the number to go on from.
    fn erase_in_tails(&self, mut from: u64, end: u64) -> Result<u64> {
        // No other checkpoint may move the blocks, unthinned, between their choice and the check.
        let mut checkpointer = self.checkpointer.lock();
        let mut turns = CheckpointTurns::new(self, false);
        let (mut blocks, mut cost) = (Vec::new(), 0);
        while from < end && cost < self.config.sizes.copied_tail_bytes() / 2 {
            from = turns.take(|Turn { state, budget, .. }| {
                for stream in state.streams_from(from) {
                    if stream.number() >= end || !budget.try_spend(Budget::OBJECT) {
                        return stream.number();
                    }
                    let before = blocks.len();
                    blocks.extend(tails_with_dead(stream, budget));
                    cost += blocks[before..].iter().map(|it| it.row.len + BLOCK_COST).sum::<u64>();
                    if cost >= self.config.sizes.copied_tail_bytes() / 2 {
                        return stream.number() + 1;
                    }
                }
                end
            })?;
        }
        // A checkpoint that follows one that ran out of space copies nothing, so there are two tries.
        for _ in 0..if blocks.is_empty() { 0 } else { 2 } {
            let mut streams = Vec::from_iter(blocks.iter().map(|it| it.stream));
            streams.dedup();
            self.checkpoint_thinning(&mut checkpointer, &streams)?;
            let mut left = Vec::new();
            for blocks in blocks.chunks(1024) {
                turns.take(|turn| {
                    left.extend(blocks.iter().filter(|it| is_in_use(turn.state, it)))
                })?;
            }
            blocks = left;
            let Some(block) = blocks.first() else { break };
            self.services.blocks.uncached_block(block)?;
        }
        if blocks.is_empty() { Ok(from) } else { Err(Error::DiskFull) }
    }

    fn erase_in_segments(
        &self,
        compactor: &mut Compactor,
        worker: &mut CoreWorker,
        batch: &mut Batch,
        end: u64,
    ) -> Result<()> {
        let mut from = 0;
        while from < end {
            // The next stream that has segments, or the one at which the turn ends.
            let stream = worker.turns.take(|Turn { state, budget, .. }| {
                let mut streams = state.streams_from(from);
                let found = streams.find(|it| {
                    it.extents.bytes().segments > 0 || !budget.try_spend(Budget::OBJECT)
                });
                found.map_or(end, Stream::number)
            })?;
            from = stream + 1;
            let goal = (Goal::Erasure, self.room_to_compact());
            for job in &compactor.plan(worker, stream, goal, false)?.jobs {
                if !self.find_room_for(job) {
                    self.adopt(batch)?;
                    self.checkpoint()?;
                    if !self.find_room_for(job) {
                        return Err(Error::DiskFull);
                    }
                }
                self.run_job(compactor, worker, job, batch)?;
                if batch.is_full(self) {
                    self.adopt(batch)?;
                }
            }
        }
        Ok(())
    }
}

fn tails_with_dead(stream: &Stream, budget: &mut Budget) -> Vec<BlockRef> {
    if stream.extents.bytes().tails == 0 || stream.len() == stream.counters.end {
        return Vec::new();
    }
    budget.spend(stream.extents.count() as u64 * Budget::RECORD);
    let extents = stream.extents.stored_from(0);
    let tails = extents.filter(|it| it.tail_file().is_some() && stream.has_dead_in(it));
    Vec::from_iter(tails.filter_map(|it| match it.source(stream.number()) {
        Source::Block(block) => Some(block),
        _ => None,
    }))
}

fn is_in_use(state: &State, block: &BlockRef) -> bool {
    let stream = state.stream(block.stream);
    let extent = stream.and_then(|it| it.extents.stored_from(block.row.span.first).next());
    extent.is_some_and(|it| {
        matches!(it.source(block.stream), Source::Block(now) if (now.file, now.row) == (block.file, block.row))
    })
}
