//! Measures how many of an extent's bytes are dead.
//!
//! Counting entries is not enough, since a few of them may be most of the bytes. A block with both
//! live and dead entries is therefore encoded again without the dead, and the result is weighed.
//! That is skipped while such blocks are too few to matter, and never repeated for the same block
//! with the same entries.

use super::worker::Worker;
use crate::checkpoint::{Turn, Turns};
use crate::error::{Error, Result};
use crate::format::Block;
use crate::state::{LEAST_WASTE, Liveness};
use crate::storage::{BlockRef, SegmentRef};

/// What was found in one segment.
#[derive(Default)]
pub(super) struct Survey {
    /// The segment's length and its number of live entries. The survey holds while they do.
    pub subject: (u64, u64),
    /// The bytes of the entries before the stream's head.
    pub trimmed: u64,
    /// The bytes of the other dead entries.
    pub deleted: u64,
    pub is_damaged: bool,
    /// For each block, if any was weighed: its live entries and its dead bytes at that time.
    weighed: Vec<(u32, u32)>,
}

impl Survey {
    pub fn of_clean(segment: &SegmentRef, live: u64) -> Self {
        Self { subject: (segment.len, live), ..Self::default() }
    }

    pub fn dead_bytes(&self) -> u64 {
        self.trimmed + self.deleted
    }

    fn add(&mut self, block: &BlockRef, liveness: &Liveness, dead_bytes: u64) {
        let span = block.row.span;
        let past_head = span.end.saturating_sub(liveness.head);
        if span.first < liveness.head && liveness.count(span.ordinals()) == past_head {
            self.trimmed += dead_bytes;
        } else {
            self.deleted += dead_bytes;
        }
    }
}

impl<T: Turns> Worker<'_, T> {
    /// Brings the survey of a pinned segment up to date. Damage is logged, and noted in it.
    pub(super) fn survey(
        &mut self,
        segment: &SegmentRef,
        live: u64,
        survey: &mut Survey,
    ) -> Result<()> {
        *survey = Survey {
            weighed: std::mem::take(&mut survey.weighed),
            ..Survey::of_clean(segment, live)
        };
        match self.weigh_segment(segment, live, survey) {
            Err(error @ Error::Damaged(_)) => {
                tracing::error!("{error}; compaction leaves the file as it is");
                survey.is_damaged = true;
                Ok(())
            }
            outcome => outcome.inspect_err(|_| *survey = Survey::default()),
        }
    }

    fn weigh_segment(
        &mut self,
        segment: &SegmentRef,
        live: u64,
        survey: &mut Survey,
    ) -> Result<()> {
        let is_mixed = |block: &BlockRef, live: u64| {
            (1..block.row.span.end - block.row.span.first).contains(&live)
        };
        let (mut blocks, mut mixed_bytes, mut largest) = (0, 0, 0);
        self.for_each_block(segment, |_, block, liveness| {
            match liveness.count(block.row.span.ordinals()) {
                0 => survey.add(block, liveness, block.row.len),
                live if is_mixed(block, live) => {
                    (mixed_bytes, largest) =
                        (mixed_bytes + block.row.len, block.row.len.max(largest));
                }
                _ => {}
            }
            blocks += 1;
            Ok(())
        })?;
        let entries = segment.span.end - segment.span.first - segment.absent;
        let dead = entries.saturating_sub(live);
        let in_doubt = mixed_bytes.min(dead.saturating_mul(largest));
        if in_doubt == 0 || (survey.dead_bytes() + in_doubt) * LEAST_WASTE < segment.len {
            survey.deleted += in_doubt.min(dead * (segment.len / entries.max(1)));
            return Ok(());
        }

        (survey.trimmed, survey.deleted) = (0, 0);
        survey.weighed.resize(blocks.max(survey.weighed.len()), (0, 0));
        let (mut at, mut previous) = (0, None);
        self.for_each_block(segment, |worker, block, liveness| {
            let live = liveness.count(block.row.span.ordinals());
            if live == 0 {
                survey.add(block, liveness, block.row.len);
            } else if is_mixed(block, live)
                && let Some(weighed) = survey.weighed.get_mut(at)
            {
                if u64::from(weighed.0) != live {
                    *weighed = (live as u32, worker.weigh(block, liveness, &mut previous)? as u32);
                }
                let dead_bytes = weighed.1.into();
                survey.add(block, liveness, dead_bytes);
            }
            at += 1;
            Ok(())
        })
    }

    /// The bytes that a block with a live entry would shed. `previous` is what was left of the
    /// last block weighed, with its size.
    fn weigh(
        &mut self,
        block: &BlockRef,
        liveness: &Liveness,
        previous: &mut Option<(Block, u64)>,
    ) -> Result<u64> {
        let (live, false) = self.thin(block, liveness)? else { return Ok(0) };
        let alone = self.encode(block.stream, &live).len() as u64;
        let mut saved = 0;
        if let Some((mut both, before)) = previous.take()
            && liveness.count(both.span().end..live.span().first) == 0
            && self.sizes.fit_in_a_block(&both, &live)
        {
            // Entries that compress very well take little more than a block takes anyway, so most
            // of the gain is from merging. Each part of a merged block bears its share of that.
            both.push_from(&live, live.ordinals());
            let merged = self.encode(block.stream, &both).len() as u64;
            let (shared, full) = ((before + alone).saturating_sub(merged), self.sizes.block as u64);
            saved = shared - shared * live.raw_bytes() as u64 / full;
        }
        *previous = Some((live, alone));
        Ok(block.row.len.saturating_sub(alone.saturating_sub(saved)))
    }

    /// The dead bytes in a tail block, or 0 if its stream has let go of it.
    pub(super) fn weigh_tail(&mut self, block: &BlockRef) -> Result<u64> {
        let ordinals = block.row.span.ordinals();
        let found = self.turns.take(|Turn { state, .. }| {
            let stream = state.stream(block.stream)?;
            let file = stream.extents.holding(ordinals.start)?.source(block.stream).file();
            (file == Some(block.file) && stream.live_in(&block.row.span) > 0)
                .then(|| (stream.liveness(ordinals), self.blocks.pin(file.into_iter())))
        })?;
        found.map_or(Ok(0), |(liveness, _pins)| self.weigh(block, &liveness, &mut None))
    }
}
