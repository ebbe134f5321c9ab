//! Compares a folded stream, and the replays of its catalog, with a set of its live ordinals.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use rand::prelude::*;

use super::*;
use crate::format::{CommitDecoder, Counters, Effect, IdempotencyWindow, Location};
use crate::state::{Budget, Compacted, State};
use crate::types::Id;

const STREAM: u64 = 1;
const ORDINALS: u64 = 12_000;

struct World {
    state: State,
    live: BTreeSet<u64>,
    maps: BTreeMap<u64, Arc<GapMap>>,
    catalog: Vec<u8>,
    random: SmallRng,
}

fn span_of(Range { start, end }: Range<u64>) -> Span {
    let (first_id, last_id) = (Id::new(start + 1, 0), Id::new(end, 0));
    Span { first: start, end, first_id, last_id, last_second: 0 }
}

fn replay(records: &[u8]) -> State {
    let mut state = State::new(1, 64);
    CommitDecoder::new(records).for_each(|effect| state.apply(&effect.unwrap()).unwrap());
    state
}

impl World {
    fn new(seed: u64) -> Self {
        let (mut state, stream) = (State::new(1, 64), STREAM);
        let window = IdempotencyWindow { seconds: 1, keys_per_producer: 1 };
        state.apply(&Effect::CreateStream { stream, database: 0, key: b"s", window }).unwrap();
        let counters = Counters { end: ORDINALS, ..Counters::default() };
        state.apply(&Effect::SetCounters { stream, counters }).unwrap();
        let (live, maps, random) =
            ((0..ORDINALS).collect(), BTreeMap::new(), SmallRng::seed_from_u64(seed));
        let mut world = Self { state, live, maps, catalog: Vec::new(), random };
        world.drain();
        for first in (0..ORDINALS).step_by(1500) {
            let location = Location::Segment { len: 1, sealed: true, rewrite: 0, absent: 0 };
            let place = Effect::Place { stream, span: span_of(first..first + 1500), location };
            place.encode(&mut world.catalog);
            world.state.apply(&place).unwrap();
        }
        world
    }

    fn drain(&mut self) {
        self.state.drain_changes(&mut Budget::unlimited(), |_| {});
        self.catalog.append(&mut mem::take(&mut self.state.changes.records.catalog));
    }

    fn delete_some(&mut self) {
        let (from, len) = (self.random.random_range(0..ORDINALS), self.random.random_range(1..900));
        let from = if self.random.random_ratio(1, 4) { 0 } else { from };
        let share = *[0.02, 0.5, 0.98, 1.0].choose(&mut self.random).unwrap();
        for ordinal in Vec::from_iter(self.live.range(from..).copied().take(len)) {
            if self.live.len() == 1 || !self.random.random_bool(share) {
                continue;
            }
            self.live.remove(&ordinal);
            let (stream, head) = (STREAM, *self.live.first().unwrap());
            let effect = if ordinal < head {
                Effect::AdvanceHead { stream, head, removed: 1, is_trim: false }
            } else {
                Effect::AddTombstones { stream, ordinals: ordinal..ordinal + 1 }
            };
            self.state.apply(&effect).unwrap();
        }
    }

    fn compacted(&mut self, spans: &[Span]) -> Compacted {
        let kept = self.live.range(spans[0].first..spans[spans.len() - 1].end);
        let (kept, mut gaps) = (Vec::from_iter(kept.copied()), GapMap::default());
        kept.windows(2).for_each(|pair| gaps.push(pair[0] + 1..pair[1]));
        let (span, gaps) = (span_of(kept[0]..kept[kept.len() - 1] + 1), Arc::new(gaps));
        let (rewrite, absent) = (self.maps.len() as u64 + 1, gaps.count(span.ordinals()));
        self.maps.insert(rewrite, gaps.clone());
        let segment = SegmentRef { stream: STREAM, span, len: 1, sealed: true, rewrite, absent };
        Compacted { segment, gaps }
    }

    /// Entries are deleted between the copy and the cut, and between the cut and the adoption.
    fn compact(&mut self) {
        let spans = Vec::from_iter(self.state[STREAM].extents.stored_from(0).map(|it| it.span));
        let size = if self.random.random_ratio(1, 4) { 2 } else { 1 };
        let mut drafts = Vec::from_iter(spans.chunks(size).map(|it| self.compacted(it)));
        drafts.shuffle(&mut self.random);
        drafts.truncate(3);
        self.delete_some();
        self.drain();
        let mut folds = Vec::new();
        drafts.retain(|draft| {
            let Some(folding) = self.state.plan_folding(draft) else { return false };
            let (span, location) = (draft.segment.span, draft.segment.location());
            Effect::Place { stream: STREAM, span, location }.encode(&mut self.catalog);
            folds.append(&mut folding.into_records());
            true
        });
        self.catalog.append(&mut folds);
        self.check(&replay(&self.catalog));
        self.delete_some();
        drafts.iter().for_each(|draft| self.state.adopt(draft).unwrap());
    }

    fn check(&self, state: &State) {
        let (stream, live) = (&state[STREAM], Vec::from_iter(self.live.iter().copied()));
        let load = |it: &SegmentRef| Ok::<_, ()>(self.maps[&it.rewrite].clone());
        let mut ranks = stream.ranks(load);
        assert_eq!((stream.len(), stream.counters.head), (live.len() as u64, live[0]));
        assert!(
            ranks
                .first_runs(0..ORDINALS, usize::MAX)
                .unwrap()
                .into_iter()
                .flatten()
                .eq(live.clone())
        );
        let extents = stream.extents.stored_from(0).map(|it| stream.live_in(&it.span));
        assert_eq!(extents.inspect(|it| assert!(*it > 0)).sum::<u64>(), stream.len());
        for start in (0..ORDINALS).step_by(97) {
            let (end, count) = (start + start % 2000, start as usize % 300);
            let [from, to] = [start, end].map(|it| live.partition_point(|live| *live < it));
            assert_eq!(ranks.holds(start), Ok(self.live.contains(&start)));
            assert_eq!(ranks.count(start..end), Ok((to - from) as u64));
            let reached = live.get(from + count).copied().unwrap_or(ORDINALS);
            assert_eq!(ranks.skip(start, count as u64), Ok(reached));
            let last = ranks.last_runs(start..end, count).unwrap().into_iter().flatten();
            assert!(last.eq(live[from.max(to.saturating_sub(count))..to].iter().copied()));
        }
        for entries in [7, 100] {
            let nodes = BTreeSet::from_iter(live.iter().map(|it| it / entries));
            assert_eq!(stream.node_count(entries, |it| load(it).map(Some)), Ok(nodes.len() as u64));
        }
    }
}

#[test]
fn folds_and_their_records_agree_with_the_live_ordinals() {
    for seed in 0..6 {
        let mut world = World::new(seed);
        for _ in 0..12 {
            world.delete_some();
            world.compact();
            world.check(&world.state);
            world.drain();
            world.check(&replay(&world.catalog));
        }
        assert!(world.state[STREAM].deleted.has_folds());
        world.state.copy_catalog(&mut Budget::unlimited());
        let copy = world.state.catalog_copy.take().unwrap().records;
        world.check(&replay(&copy));
    }
}
