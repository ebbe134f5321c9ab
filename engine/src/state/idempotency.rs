//! The idempotency keys that a stream remembers.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::{Bound, Range};

use super::store::State;
use crate::types::time::Millis;
use crate::types::{Id, Name};

#[derive(Debug, Default)]
pub(crate) struct IdempotencyKeys(Option<Box<Remembered>>);

#[derive(Debug, Default)]
struct Remembered {
    producers: BTreeMap<Name, Producer>,
    keys: u64,
}

#[derive(Debug, Default)]
struct Producer {
    ids: HashMap<Name, Id>,
    /// Oldest first.
    order: VecDeque<(Name, Id)>,
    /// How many keys it has been given since the store was opened.
    remembered: u64,
    /// The latest unbroken range of those keys that this process derived from entries' contents.
    derived: Range<u64>,
}

impl Producer {
    fn forget_oldest(&mut self) {
        if let Some((key, _)) = self.order.pop_front() {
            self.ids.remove(&key);
        }
    }
}

impl IdempotencyKeys {
    fn producers(&self) -> &BTreeMap<Name, Producer> {
        static NONE: BTreeMap<Name, Producer> = BTreeMap::new();
        self.0.as_ref().map_or(&NONE, |it| &it.producers)
    }

    pub fn get(&self, producer: &[u8], key: &[u8]) -> Option<Id> {
        self.producers().get(producer)?.ids.get(key).copied()
    }

    /// Whether one of the producer's keys was not derived by this process. Nothing stored tells
    /// which release derived a key, so any that was loaded, copied or replicated may be format 1's.
    pub fn may_have_inherited(&self, producer: &[u8]) -> bool {
        self.producers().get(producer).is_some_and(
            |Producer { order, remembered, derived, .. }| {
                derived.end < *remembered || derived.end - derived.start < order.len() as u64
            },
        )
    }

    fn note_derived(&mut self, producer: &[u8]) {
        let producer = self.0.as_mut().and_then(|it| it.producers.get_mut(producer));
        if let Some(Producer { remembered, derived, .. }) = producer {
            let start =
                if derived.end + 1 == *remembered { derived.start } else { *remembered - 1 };
            *derived = start..*remembered;
        }
    }

    /// The time up to which [`forget`](Self::forget) must go for this key to be forgotten.
    pub fn forgotten_by(&self, producer: &[u8], key: &[u8]) -> Option<Millis> {
        let order = &self.producers().get(producer)?.order;
        let place = order.iter().position(|(known, _)| known == key)?;
        order.range(..=place).map(|(_, id)| id.ms).max()
    }

    pub fn producer_count(&self) -> u64 {
        self.producers().len() as u64
    }

    pub fn key_count(&self) -> u64 {
        self.0.as_ref().map_or(0, |it| it.keys)
    }

    /// The producers by name from after `name`, each with its keys and their IDs, oldest first.
    pub fn producers_after<'a>(
        &'a self,
        name: Option<&Name>,
    ) -> impl Iterator<Item = (&'a Name, &'a VecDeque<(Name, Id)>)> + use<'a> {
        let start = name.map_or(Bound::Unbounded, Bound::Excluded);
        let producers = self.producers().range::<Name, _>((start, Bound::Unbounded));
        producers.map(|(name, producer)| (name, &producer.order))
    }

    /// The earliest time at which [`forget`](Self::forget) would find something.
    pub fn oldest(&self) -> Option<Millis> {
        self.producers().values().filter_map(|it| Some(it.order.front()?.1.ms)).min()
    }

    /// Returns the ID of the producer's key that is next to be forgotten, or
    /// `None` if this key is already known.
    pub fn remember(
        &mut self,
        producer: &[u8],
        key: &[u8],
        id: Id,
        keys_per_producer: u32,
    ) -> Option<Id> {
        let Remembered { producers, keys } = &mut **self.0.get_or_insert_default();
        let (producer, key) = (producers.entry(Name::new(producer)).or_default(), Name::new(key));
        if producer.ids.insert(key.clone(), id).is_some() {
            return None;
        }
        producer.order.push_back((key, id));
        producer.remembered += 1;
        if producer.order.len() > keys_per_producer as usize {
            producer.forget_oldest();
        } else {
            *keys += 1;
        }
        Some(producer.order.front().map_or(id, |(_, oldest)| *oldest))
    }

    pub fn forget(&mut self, until: Millis) {
        let Some(Remembered { producers, keys }) = self.0.as_deref_mut() else { return };
        producers.retain(|_, producer| {
            while producer.order.front().is_some_and(|(_, id)| id.ms <= until) {
                producer.forget_oldest();
                *keys -= 1;
            }
            !producer.order.is_empty()
        });
        self.0.take_if(|it| it.producers.is_empty());
    }
}

impl State {
    /// Records that this process has derived the producer's newest key from its entry.
    pub fn note_derived_key(&mut self, stream: u64, producer: &[u8]) {
        if let Some(stream) = self.objects.stream_mut(stream) {
            stream.idempotency_keys.note_derived(producer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_counts_as_inherited_until_it_is_forgotten() {
        let mut keys = IdempotencyKeys::default();
        assert!(!keys.may_have_inherited(b"p"));
        let steps = [(true, false), (false, true), (true, true), (true, false), (true, false)];
        for (key, (is_derived, expected)) in (0_u8..).zip(steps) {
            keys.remember(b"p", &[key], Id::new(key.into(), 0), 2).unwrap();
            if is_derived {
                keys.note_derived(b"p");
            }
            assert_eq!(keys.may_have_inherited(b"p"), expected, "after key {key}");
        }
    }
}
