//! A sorted collection in chunks.
//!
//! Pending rows arrive in order and leave roughly in order. That fills chunks
//! completely, where it would leave the nodes of a B-tree half empty.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::Debug;
use std::iter;
use std::ops::{Bound, Range, RangeBounds};

use crate::types::Id;

const CHUNK_ITEMS: usize = 64;
/// A chunk grows by at most this many items, so that one that was split wastes little.
const GROWTH_ITEMS: usize = 8;
/// A search tries this many chunks in turn before it consults the outline.
const NEAR_CHUNKS: usize = 8;

pub(crate) trait Keyed {
    type Key: Ord + Debug;

    fn key(&self) -> Self::Key;
}

impl Keyed for Id {
    type Key = Id;

    fn key(&self) -> Id {
        *self
    }
}

/// What a chunk knows of all its items, so that [`Sorted::select`] can pass over it.
pub(crate) trait Summary: Copy {
    const OF_NOTHING: Self;

    fn merge(self, other: Self) -> Self;
}

impl Summary for () {
    const OF_NOTHING: Self = ();

    fn merge(self, (): Self) {}
}

#[derive(Debug)]
struct Chunk<T, S: Summary> {
    /// Never empty.
    items: VecDeque<T>,
    /// It may still cover items that have left. A search that this misleads corrects it.
    summary: Cell<S>,
}

/// Summaries of whole *sections* of keys, so that a search need not try every chunk.
///
/// The first search that goes far makes it, so deliveries pay nothing for it until then. Sections
/// are bounded by keys, which stay true while chunks come and go.
#[derive(Debug)]
struct Outline<K, S> {
    /// The first key of each section but the first.
    starts: Vec<K>,
    /// Like a chunk's, each may still cover items that have left.
    summaries: Vec<S>,
    /// How many chunks a section began with.
    width: usize,
}

type LazyOutline<K, S> = RefCell<Option<Box<Outline<K, S>>>>;

impl<K: Ord, S> Outline<K, S> {
    fn section_of(&self, key: &K) -> usize {
        self.starts.partition_point(|start| start <= key)
    }
}

#[derive(Debug)]
pub(crate) struct Sorted<T: Keyed, S: Summary = ()> {
    chunks: VecDeque<Chunk<T, S>>,
    len: usize,
    outline: LazyOutline<T::Key, S>,
}

impl<T: Keyed, S: Summary> Default for Sorted<T, S> {
    fn default() -> Self {
        Self { chunks: VecDeque::new(), len: 0, outline: RefCell::default() }
    }
}

impl<T: Keyed, S: Summary> Sorted<T, S> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<&T> {
        self.chunks.front()?.items.front()
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.back()?.items.back()
    }

    /// The chunk and slot of the first item at or after `key`.
    fn seek(&self, key: &T::Key) -> Option<(usize, usize)> {
        if self.last()?.key() < *key {
            return None;
        }
        if self.first()?.key() >= *key {
            return Some((0, 0));
        }
        let is_before = |item: &T| item.key() < *key;
        let chunk = self.chunks.partition_point(|it| it.items.back().is_some_and(is_before));
        Some((chunk, self.chunks[chunk].items.partition_point(is_before)))
    }

    fn find(&self, key: &T::Key) -> Option<(usize, usize)> {
        self.seek(key).filter(|&(chunk, slot)| self.chunks[chunk].items[slot].key() == *key)
    }

    pub fn get(&self, key: &T::Key) -> Option<&T> {
        self.find(key).map(|(chunk, slot)| &self.chunks[chunk].items[slot])
    }

    /// The chunk and slot of the last item at or before `key`.
    fn seek_floor(&self, key: &T::Key) -> Option<(usize, usize)> {
        let is_reached = |item: &T| item.key() <= *key;
        if is_reached(self.last()?) {
            return Some((self.chunks.len() - 1, self.chunks.back()?.items.len() - 1));
        }
        let chunk = self.chunks.partition_point(|it| is_reached(&it.items[0])).checked_sub(1)?;
        Some((chunk, self.chunks[chunk].items.partition_point(is_reached) - 1))
    }

    /// The last item at or before `key`.
    pub fn floor(&self, key: &T::Key) -> Option<&T> {
        self.seek_floor(key).map(|(chunk, slot)| &self.chunks[chunk].items[slot])
    }

    /// The caller must leave the key and the summary as they are.
    pub fn floor_mut(&mut self, key: &T::Key) -> Option<&mut T> {
        self.seek_floor(key).map(|(chunk, slot)| &mut self.chunks[chunk].items[slot])
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flat_map(|chunk| &chunk.items)
    }

    pub fn iter_from(&self, key: &T::Key) -> impl Iterator<Item = &T> + use<'_, T, S> {
        let (chunk, slot) = self.seek(key).unwrap_or((self.chunks.len(), 0));
        let first = self.chunks.get(chunk).into_iter().flat_map(move |it| it.items.range(slot..));
        first.chain(self.chunks.range(chunk..).skip(1).flat_map(|chunk| &chunk.items))
    }

    /// The caller must leave the keys and the summaries as they are.
    pub fn iter_mut_from(&mut self, key: &T::Key) -> impl Iterator<Item = &mut T> + use<'_, T, S> {
        let (chunk, slot) = self.seek(key).unwrap_or((self.chunks.len(), 0));
        self.chunks.range_mut(chunk..).flat_map(|chunk| &mut chunk.items).skip(slot)
    }

    /// The items among `keys` whose summaries are `wanted`. Passing over the others takes steps in
    /// proportion to the square root of the number of chunks.
    ///
    /// `wanted` must hold for a merge of summaries if it holds for either of them.
    pub fn select(
        &self,
        keys: impl RangeBounds<T::Key> + Clone,
        summary_of: impl Fn(&T) -> S + Copy,
        wanted: impl Fn(S) -> bool + Copy,
    ) -> impl Iterator<Item = &T> {
        let chunk_of = |bound, otherwise| match bound {
            Bound::Included(key) | Bound::Excluded(key) => self.chunk_of(key),
            Bound::Unbounded => otherwise,
        };
        let first = chunk_of(keys.start_bound(), 0);
        let end = (chunk_of(keys.end_bound(), self.chunks.len()) + 1).min(self.chunks.len());
        let has_any = move |at: &usize| {
            let chunk = &self.chunks[*at];
            if !wanted(chunk.summary.get()) {
                return false;
            }
            let summaries = chunk.items.iter().map(summary_of);
            let has_any = summaries.clone().any(wanted);
            if !has_any {
                chunk.summary.set(summaries.fold(S::OF_NOTHING, S::merge));
            }
            has_any
        };
        let mut left = first..end;
        let chunks = iter::from_fn(move || {
            let near = left.by_ref().take(NEAR_CHUNKS).find(has_any);
            let found = near.or_else(|| self.find_far(left.clone(), has_any, wanted));
            left.start = found.map_or(end, |at| at + 1);
            found
        });
        (chunks.flat_map(|at| &self.chunks[at].items))
            .filter(move |item| keys.contains(&item.key()) && wanted(summary_of(item)))
    }

    /// The chunk of the first item at or after `key`, or the number of chunks.
    fn chunk_of(&self, key: &T::Key) -> usize {
        self.seek(key).map_or(self.chunks.len(), |(chunk, _)| chunk)
    }

    /// The first of `chunks` that `has_any`, found through the outline.
    fn find_far(
        &self,
        chunks: Range<usize>,
        has_any: impl Fn(&usize) -> bool + Copy,
        wanted: impl Fn(S) -> bool,
    ) -> Option<usize> {
        let first_key = self.chunks[chunks.clone().next()?].items[0].key();
        let last_key = self.chunks[chunks.end - 1].items.back()?.key();
        let mut outline = self.outline.take().unwrap_or_else(|| Box::new(self.make_outline()));
        let mut is_outgrown = false;
        let sections = outline.section_of(&first_key)..outline.section_of(&last_key) + 1;
        let found = sections.into_iter().find_map(|at| {
            if !wanted(outline.summaries[at]) {
                return None;
            }
            let start = at.checked_sub(1).map_or(0, |it| self.chunk_of(&outline.starts[it]));
            let end = outline.starts.get(at).map_or(usize::MAX, |key| self.chunk_of(key) + 1);
            let section = start..end.min(self.chunks.len());
            is_outgrown |= section.len() > 2 * outline.width;
            let found = (start.max(chunks.start)..end.min(chunks.end)).find(has_any);
            if found.is_none() {
                outline.summaries[at] = self.summary_of_chunks(section);
            }
            found
        });
        self.outline.replace((!is_outgrown).then_some(outline));
        found
    }

    fn make_outline(&self) -> Outline<T::Key, S> {
        let (len, width) = (self.chunks.len(), self.chunks.len().isqrt());
        let firsts = (0..len).step_by(width);
        Outline {
            starts: firsts.clone().skip(1).map(|at| self.chunks[at].items[0].key()).collect(),
            summaries: firsts.map(|at| self.summary_of_chunks(at..len.min(at + width))).collect(),
            width,
        }
    }

    fn summary_of_chunks(&self, chunks: Range<usize>) -> S {
        self.chunks.range(chunks).map(|chunk| chunk.summary.get()).fold(S::OF_NOTHING, S::merge)
    }

    /// Adds an item whose key is not yet present.
    pub fn insert(&mut self, item: T, summary: S) {
        self.len += 1;
        if let Some(outline) = self.outline.get_mut() {
            let at = outline.section_of(&item.key());
            outline.summaries[at] = outline.summaries[at].merge(summary);
        }
        let (mut chunk, mut slot) = match (self.seek(&item.key()), self.chunks.back()) {
            (Some(place), _) => place,
            (None, Some(last)) if last.items.len() < CHUNK_ITEMS => {
                (self.chunks.len() - 1, last.items.len())
            }
            (None, _) => {
                let items = VecDeque::from([item]);
                return self.chunks.push_back(Chunk { items, summary: Cell::new(summary) });
            }
        };
        let Chunk { items, summary: shared } = &mut self.chunks[chunk];
        if items.len() == CHUNK_ITEMS {
            let upper = Chunk { items: items.split_off(CHUNK_ITEMS / 2), summary: shared.clone() };
            items.shrink_to_fit();
            self.chunks.insert(chunk + 1, upper);
            if slot > CHUNK_ITEMS / 2 {
                (chunk, slot) = (chunk + 1, slot - CHUNK_ITEMS / 2);
            }
        }
        let chunk = &mut self.chunks[chunk];
        if chunk.items.len() == chunk.items.capacity() {
            chunk.items.reserve_exact(chunk.items.len().min(GROWTH_ITEMS));
        }
        chunk.items.insert(slot, item);
        chunk.summary.update(|others| others.merge(summary));
    }

    pub fn remove(&mut self, key: &T::Key) -> Option<T> {
        let (at, slot) = self.find(key)?;
        self.len -= 1;
        let items = &mut self.chunks[at].items;
        let item = items.remove(slot);
        if items.is_empty() {
            self.chunks.remove(at);
            if self.chunks.len() * 8 < self.chunks.capacity().saturating_sub(8) {
                self.chunks.shrink_to_fit();
                self.outline.take();
            }
        } else if items.len() * 4 <= items.capacity() && items.capacity() > GROWTH_ITEMS {
            items.shrink_to_fit();
        }
        item
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::prelude::*;

    use super::*;

    impl Summary for u32 {
        const OF_NOTHING: Self = u32::MAX;

        fn merge(self, other: Self) -> Self {
            self.min(other)
        }
    }

    #[test]
    fn agrees_with_a_btree() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut sorted, mut model) = (Sorted::default(), BTreeMap::new());
        for step in 0..20_000 {
            let [id, other] = [(); 2].map(|()| Id::new(random.random_range(0..600), 0));
            let is_growing = step / 2500 % 2 == 0;
            if random.random_bool(if is_growing { 0.8 } else { 0.03 }) {
                model.entry(id).or_insert_with(|| {
                    let weight = random.random_range(0..1000_u32);
                    sorted.insert(id, weight);
                    weight
                });
            } else {
                assert_eq!(sorted.remove(&id), model.remove(&id).map(|_| id));
            }
            assert_eq!(
                (sorted.len(), sorted.first(), sorted.last()),
                (model.len(), model.keys().next(), model.keys().next_back())
            );
            assert_eq!(sorted.floor(&other), model.range(..=other).next_back().map(|(id, _)| id));
            let from = || model.range(id..);
            assert!(sorted.iter_from(&id).take(70).eq(from().map(|(id, _)| id).take(70)));
            let most = random.random_range(0..40);
            let light = from().filter(|(id, weight)| **id <= other && **weight < most);
            let selected = sorted.select(id..=other, |id| model[id], |weight| weight < most);
            assert!(selected.eq(light.map(|(id, _)| id)));
        }
    }

    #[test]
    fn the_outline_agrees_with_a_btree() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut sorted, mut model) = (Sorted::default(), BTreeMap::new());
        let mut outlined = 0;
        for step in 0..60_000_u64 {
            // The keys drift upwards, so that the last section grows and the first ones empty.
            let mut pick = || Id::new(step / 4 + random.random_range(0..6000), 0);
            let [id, from, to] = [pick(), pick(), pick()];
            match model.remove(&id) {
                Some(_) => assert_eq!(sorted.remove(&id), Some(id)),
                None => sorted.insert(id, *model.entry(id).or_insert(random.random_range(0..2000))),
            }
            if let Some(oldest) = model.first_entry().filter(|it| it.key().ms < step / 4) {
                sorted.remove(&oldest.remove_entry().0);
            }
            if step % 20 == 0 {
                let (most, from) = (random.random_range(0..4), Id::new(from.ms / 2, 0));
                let light = model.range(from..).filter(|(id, it)| **id <= to && **it < most);
                let selected = sorted.select(from..=to, |id| model[id], |weight| weight < most);
                assert!(selected.eq(light.map(|(id, _)| id)));
                outlined += u32::from(sorted.outline.borrow().is_some());
            }
        }
        assert!((2000..3000).contains(&outlined), "{outlined}");
    }

    #[test]
    fn a_search_passes_over_whole_sections_while_items_come_and_go() {
        const CHUNKS: u64 = 2500;
        let (mut sorted, looks) = (Sorted::default(), Cell::new(0));
        (0..CHUNKS * 64).for_each(|ms| sorted.insert(Id::new(ms, 0), 1));
        let wanted = |weight| {
            looks.update(|looks| looks + 1);
            weight == 0
        };
        for round in 0..CHUNKS {
            // Each round splits a chunk, and leaves a summary that covers an item that has left.
            let id = Id::new(round * 64, 1);
            sorted.insert(id, 0);
            sorted.remove(&id);
            (0..8).for_each(|seq| sorted.insert(Id::new(CHUNKS * 64 + round, seq), 1));
            assert_eq!(sorted.select(.., |_| 1, wanted).count(), 0);
        }
        assert!(looks.get() / CHUNKS < 5 * CHUNKS.isqrt(), "{}", looks.get() / CHUNKS);
    }

    #[test]
    fn a_search_looks_into_a_chunk_in_vain_only_once() {
        let (mut sorted, looks) = (Sorted::default(), Cell::new(0));
        (0..6400).for_each(|ms| sorted.insert(Id::new(ms, 0), (ms % 2) as u32));
        (0..6400).step_by(2).for_each(|ms| _ = sorted.remove(&Id::new(ms, 0)));
        let weight_of = |_: &Id| {
            looks.update(|looks| looks + 1);
            1
        };
        for must_look in [true, false] {
            assert_eq!(sorted.select(.., weight_of, |weight| weight == 0).count(), 0);
            assert_eq!(looks.take() > 0, must_look);
        }
    }
}
