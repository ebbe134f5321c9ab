//! Moves a stream's head, and fetches what that will take.
//!
//! An effect may be applied by another member, or in recovery. That store may have folded
//! tombstones that this one has not, and applying an effect cannot read gap maps. So an effect that
//! moves the head past dead ordinals says where it stops and how many entries go, and tombstones
//! cover only live entries.

use crate::format::Effect;
use crate::ops::exec::{Op, Step};
use crate::types::{References, Threshold, Trim};

/// A bound on how far the steps of a batch can move a stream's head, in its present live entries.
#[derive(Default)]
pub(in crate::ops) struct Reach {
    pub appended: u64,
    /// The furthest that a trim looks.
    trimmed: u64,
    /// The entries that may go from anywhere. The head may pass them all, on top of a trim.
    pub deleted: u64,
}

impl Op<'_> {
    /// Removes the `removed` live entries before `head`, which is a live entry or the end.
    #[inline]
    pub(super) fn move_head(
        &mut self,
        stream: u64,
        head: u64,
        removed: u64,
        is_trim: bool,
    ) -> Step<()> {
        let ordinals = self.state[stream].counters.head..head;
        self.emit(match (head - ordinals.start == removed, is_trim) {
            (true, true) => Effect::MoveHead { stream, head },
            (true, false) => Effect::AddTombstones { stream, ordinals },
            (false, _) => Effect::AdvanceHead { stream, head, removed, is_trim },
        })
    }

    /// Fetches what it takes to delete these live entries in any order.
    pub(in crate::ops) fn prefetch_new_head(
        &mut self,
        stream: u64,
        mut ordinals: impl Iterator<Item = u64> + Clone,
    ) -> Step<()> {
        let (stream, all) = (&self.state[stream], ordinals.clone());
        if stream.deleted.has_folds() && ordinals.any(|it| it == stream.counters.head) {
            self.reader.ranks(stream).load_oldest(all.count() as u64)?;
        }
        Ok(())
    }

    pub(in crate::ops) fn add_to_reach(
        &mut self,
        stream: u64,
        trim: Trim,
        reach: &mut Reach,
    ) -> Step<()> {
        let (limit, stream) = (self.limit_of(stream, trim), &self.state[stream]);
        let removed = match trim.threshold {
            Threshold::MaxLen(len) => (stream.len() + reach.appended).saturating_sub(len),
            Threshold::MinId(id) => stream.count_at_most(0..self.reader.seek(stream, id)?),
            Threshold::Before(ordinal) => stream.count_at_most(0..ordinal),
        };
        if trim.references == References::Acked {
            reach.deleted += removed;
        }
        // A trim also looks at the entry at its limit, from wherever the head then is.
        let looks_at = if limit == u64::MAX { removed } else { removed.saturating_add(limit) };
        reach.trimmed = reach.trimmed.max(looks_at);
        Ok(())
    }

    /// Fetches what it takes to move the head anywhere within `reach`.
    pub(in crate::ops) fn prefetch_reach(&mut self, stream: u64, reach: &Reach) -> Step<()> {
        let entries = reach.trimmed.saturating_add(reach.deleted);
        self.reader.ranks(&self.state[stream]).load_oldest(entries)
    }
}
