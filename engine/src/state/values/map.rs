//! Hashes, and sets, which are hashes whose values are empty.

use std::ops::Range;

use super::node::Place;
use super::packed::Entry;
use super::tree::Tree;
use crate::state::scan::{page, scan_hash};

/// A key and its value.
type Pair<'a> = (&'a [u8], &'a [u8]);

/// The sizes up to which Redis keeps an order that its clients have come to rely on.
const ORDERED_FIELDS: usize = 512;
const ORDERED_MEMBERS: usize = 128;

#[derive(Debug, Clone)]
pub(crate) struct Map {
    /// The heads are the keys' hashes, whatever the order.
    entries: Tree<u32>,
    order: Order,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Order {
    /// A small set of integers, in rising order.
    Numeric,
    /// In the order of insertion, up to this many entries.
    Inserted(usize),
    Hashed,
}

impl Map {
    /// Redis gives a set of up to this many integers in rising order.
    pub const ORDERED_INTEGERS: usize = 512;

    pub fn new_hash() -> Self {
        Self { entries: Tree::default(), order: Order::Inserted(ORDERED_FIELDS) }
    }

    pub fn new_set() -> Self {
        Self { entries: Tree::default(), order: Order::Numeric }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.bytes()
    }

    /// The first member of a set that would take another order if it were filled anew: one that
    /// starts with an integer, and is in the order of insertion.
    pub(super) fn first_if_misleading(&self) -> Option<&[u8]> {
        let (first, _) = self.nth(0).filter(|_| matches!(self.order, Order::Inserted(_)))?;
        integer(first).map(|_| first)
    }

    /// The entries, once there are so many that they are sorted by hash.
    pub(super) fn by_hash(&self) -> Option<&Tree<u32>> {
        (self.order == Order::Hashed).then_some(&self.entries)
    }

    /// Where the entry is, or in a hashed map would be.
    #[inline]
    fn place<'k>(&self, hash: u32, key: &'k [u8]) -> Option<Place<'k, u32>> {
        match self.order {
            Order::Hashed => Some(Place::Key(hash, key)),
            _ => self.entries.position(hash, key).map(Place::Rank),
        }
    }

    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        Some(self.entries.get(self.place(scan_hash(key), key)?)?.value)
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.get(key).is_some()
    }

    /// The key and value at a rank in the map's own order.
    pub fn nth(&self, rank: usize) -> Option<(&[u8], &[u8])> {
        self.entries.get(Place::Rank(rank)).map(|it| (it.key, it.value))
    }

    pub fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> + ExactSizeIterator + Clone {
        self.entries.range(ranks).map(|it| (it.key, it.value))
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[u8], &[u8])> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    /// The next cursor, and about `count` entries from `cursor` on. A small map comes whole.
    pub fn scan(&self, cursor: u64, count: usize) -> (u64, Vec<Pair<'_>>) {
        if self.order != Order::Hashed {
            return (0, self.iter().collect());
        }
        let start = u32::try_from(cursor).map_or(self.len(), |hash| self.entries.rank(hash, b""));
        page(self.entries.range(start..self.len()).map(|it| (it.head, (it.key, it.value))), count)
    }

    /// Adds or replaces an entry, and says whether it was added.
    pub fn insert(&mut self, key: &[u8], value: &[u8]) -> bool {
        let hash = scan_hash(key);
        let entry = Entry::new(hash, key, value);
        if let Some(place) = self.place(hash, key) {
            return self.entries.put(place, entry, |_| ()).is_none();
        }
        let mut rank = self.len();
        if self.order == Order::Numeric {
            match integer(key) {
                Some(number) => rank = self.numeric_rank(number),
                None => self.order = Order::Inserted(ORDERED_MEMBERS),
            }
        }
        self.entries.insert_at(rank, entry);
        let limit =
            if let Order::Inserted(limit) = self.order { limit } else { Self::ORDERED_INTEGERS };
        if self.len() > limit {
            self.sort_by_hash();
        }
        true
    }

    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.place(scan_hash(key), key).is_some_and(|place| self.entries.remove(place))
    }

    fn numeric_rank(&self, number: i64) -> usize {
        let is_below = |rank| self.nth(rank).is_some_and(|(key, _)| integer(key) < Some(number));
        super::partition_point(self.len(), is_below)
    }

    fn sort_by_hash(&mut self) {
        let mut sorted = Tree::default();
        for Entry { head, key, value, .. } in self.entries.iter() {
            sorted.put(Place::Key(head, key), Entry::new(head, key, value), |_| ());
        }
        (self.entries, self.order) = (sorted, Order::Hashed);
    }
}

/// The number that `key` spells, if that is its only spelling.
fn integer(key: &[u8]) -> Option<i64> {
    let is_plain = matches!(key, b"0" | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    str::from_utf8(key).ok().filter(|_| is_plain)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order_after(mut map: Map, keys: &str) -> String {
        keys.split(' ').for_each(|key| _ = map.insert(key.as_bytes(), b""));
        let keys = Vec::from_iter(map.iter().map(|(key, _)| key));
        String::from_utf8(keys.join(&b' ')).unwrap()
    }

    #[test]
    fn small_maps_keep_the_order_that_redis_does() {
        assert_eq!(order_after(Map::new_hash(), "9 b -1 a 9"), "9 b -1 a");
        assert_eq!(order_after(Map::new_set(), "10 9 -1 0 9"), "-1 0 9 10");
        assert_eq!(order_after(Map::new_set(), "10 9 007 1"), "9 10 007 1");
    }

    #[test]
    fn a_scan_returns_each_lasting_key_once() {
        let (mut map, mut seen, mut cursor) = (Map::new_set(), Vec::new(), 0);
        (0..2000).for_each(|it: u32| _ = map.insert(it.to_string().as_bytes(), b""));
        for round in 0.. {
            let (next, page) = map.scan(cursor, 50);
            seen.extend(page.iter().filter_map(|(key, _)| integer(key)));
            map.insert(format!("new {round}").as_bytes(), b"");
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..2000));
    }
}
