//! The dead entries that a stream's extents still hold, and writing blocks without them.

use std::ops::Range;
use std::sync::Arc;

use super::extents::Extent;
use super::store::State;
use super::stream::Stream;
use super::tombstones::Tombstones;
use crate::format::{Block, GapMap};
use crate::types::Id;

impl Stream {
    /// Whether any entry in or after its first extent was deleted, rather than trimmed. Deleting
    /// the oldest entry leaves no tombstone, but it does raise the highest deleted ID.
    #[inline]
    pub fn has_deletes(&self) -> bool {
        let highest = self.counters.max_deleted;
        self.deleted.count() > 0
            || (highest > Id::MIN && self.extents.first_id().is_some_and(|first| first <= highest))
    }

    pub fn has_dead_in(&self, extent: &Extent) -> bool {
        self.live_in(&extent.span) < extent.entries()
    }

    /// A copy of what is live among `ordinals`, to use outside the state lock. It takes the gaps of
    /// folds for entries.
    pub fn liveness(&self, ordinals: Range<u64>) -> Liveness {
        let tombstones = self.deleted.tombstones().copy(&ordinals);
        Liveness { head: self.counters.head, tombstones, gaps: None }
    }

    /// The same for a part of a segment. It is exact, given the segment's map if it has one.
    pub fn liveness_with(&self, ordinals: Range<u64>, gaps: Option<&Arc<GapMap>>) -> Liveness {
        let is_folded = self.deleted.fold_at(ordinals.start).is_some();
        Liveness { gaps: gaps.filter(|_| is_folded).cloned(), ..self.liveness(ordinals) }
    }
}

impl State {
    /// Sets whether checkpoints write again the stream's tail blocks that hold dead entries.
    pub fn thin_tails(&mut self, number: u64, thins: bool) {
        if let Some(stream) = self.objects.stream_mut(number) {
            stream.extents.set_thins_tails(thins);
            if thins {
                self.changes.mark_dirty(&mut stream.header);
            }
        }
    }
}

/// Which of some ordinals were live at one moment. An entry never comes back to life, so what this
/// calls dead may be dropped at any later time.
#[derive(Debug, Default)]
pub(crate) struct Liveness {
    pub head: u64,
    tombstones: Tombstones,
    gaps: Option<Arc<GapMap>>,
}

impl Liveness {
    pub fn count(&self, ordinals: Range<u64>) -> u64 {
        let ordinals = ordinals.start.max(self.head)..ordinals.end;
        let gaps = self.gaps.as_ref().map_or(0, |it| it.count(ordinals.clone()));
        self.tombstones.live_in(ordinals).saturating_sub(gaps)
    }

    /// A copy of the block without its dead entries, unless all are dead.
    pub fn thin(&self, block: &Block) -> Option<Block> {
        let Range { start, end } = block.ordinals();
        let (mut start, mut thinned) = (self.tombstones.next_live(start.max(self.head)), None);
        while start < end {
            let dead = self.tombstones.run_from(start).unwrap_or(end..end);
            let (first, run) =
                (block.ordinal_at(block.index_of(start)), start..dead.start.min(end));
            if first < run.end {
                thinned.get_or_insert_with(|| Block::new(first)).push_from(block, run);
            }
            start = dead.end;
        }
        thinned
    }
}
