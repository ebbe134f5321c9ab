//! Counts the nodes that hold a live entry. A node is a fixed number of consecutive ordinals.

use std::ops::Range;
use std::sync::Arc;

use super::deleted::Fold;
use super::ranks::OpenFold;
use super::stream::Stream;
use crate::format::GapMap;
use crate::storage::SegmentRef;

/// The nodes that hold the live entries of some ordinals.
#[derive(Debug, Clone, Copy)]
struct Occupied {
    first: u64,
    last: u64,
    count: u64,
}

/// A fold's nodes, kept so that describing a stream does not read all its gap maps each time.
#[derive(Debug, Clone, Copy)]
pub(super) struct NodeMemo {
    /// The size of a node, and the fold's live entries. Those only ever become fewer.
    subject: (u64, u64),
    occupied: Occupied,
}

impl Stream {
    /// How many nodes of `entries` ordinals hold a live entry. The cost grows with the number of
    /// tombstone runs that are at least a node long, and with the folds that have changed.
    ///
    /// Where `load` has no map, the fold's gaps count as entries.
    pub fn node_count<E>(
        &self,
        entries: u64,
        mut load: impl FnMut(&SegmentRef) -> Result<Option<Arc<GapMap>>, E>,
    ) -> Result<u64, E> {
        let (mut count, mut last) = (0, None);
        for (region, fold) in self.deleted.regions(self.ordinals()) {
            let folded = fold.map(|it| self.nodes_of_fold(it, entries, &mut load)).transpose()?;
            if let Some(nodes) = folded.flatten().or_else(|| self.nodes_of(region, entries)) {
                count += nodes.count - u64::from(last == Some(nodes.first));
                last = Some(nodes.last);
            }
        }
        Ok(count)
    }

    fn node_of(&self, ordinal: u64, entries: u64) -> u64 {
        (ordinal - self.counters.node_base) / entries
    }

    fn nodes_of(&self, region: Range<u64>, entries: u64) -> Option<Occupied> {
        let (tombstones, number) = (self.deleted.tombstones(), |it| self.node_of(it, entries));
        let oldest = Some(tombstones.next_live(region.start)).filter(|it| *it < region.end)?;
        let newest = tombstones.select(tombstones.rank(region.end) - 1);
        let (first, last) = (number(oldest), number(newest));
        let mut count = last - first + 1;
        tombstones.for_each_long_run(&(oldest..newest), entries, |run| {
            count -= (number(run.end) - number(run.start - 1)).saturating_sub(1);
        });
        Some(Occupied { first, last, count })
    }

    fn nodes_of_fold<E>(
        &self,
        fold: &Fold,
        entries: u64,
        load: &mut impl FnMut(&SegmentRef) -> Result<Option<Arc<GapMap>>, E>,
    ) -> Result<Option<Occupied>, E> {
        let subject = (entries, self.live_in(&fold.segment.span));
        if let Some(memo) = fold.nodes.get().filter(|it| it.subject == subject) {
            return Ok(Some(memo.occupied));
        }
        let Some(gaps) = load(&fold.segment)? else { return Ok(None) };
        let (open, end) = (OpenFold::new(self, fold, gaps), fold.segment.span.end);
        let mut live = open.next_live(self.start_of(fold));
        let first = self.node_of(live, entries);
        let mut occupied = Occupied { first, last: first, count: 0 };
        while live < end {
            (occupied.last, occupied.count) = (self.node_of(live, entries), occupied.count + 1);
            let rest_of_node = entries - (live - self.counters.node_base) % entries;
            live = open.next_live(live.saturating_add(rest_of_node).min(end));
        }
        let occupied = Some(occupied).filter(|it| it.count > 0);
        fold.nodes.set(occupied.map(|occupied| NodeMemo { subject, occupied }));
        Ok(occupied)
    }
}
