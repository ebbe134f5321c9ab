//! Lists the keys of values in byte order.
//!
//! A table is in the order of its hashes, because a second order would double the cost of every
//! new key. A listing so goes through all of it. It uses a clone, outside the state lock.

use std::cmp::Ordering;
use std::iter;
use std::ops::{Bound, RangeBounds};

use super::table::{Table, held};
use super::tree::Tree;
use super::value::{Held, Value};
use crate::state::scan::scan_hash;
use crate::types::Name;
use crate::types::time::Millis;

/// The keys that the first pass through a table selects, and how many times more each later one
/// does. Memory so follows the keys that are taken, and the passes are few.
const FIRST_BATCH: usize = 1024;
const BATCH_GROWTH: usize = 32;

/// The values of a database at one moment.
#[derive(Debug, Clone)]
pub(crate) struct Listing {
    entries: Tree<u32, Value>,
    now: Millis,
}

type Row<'a> = (&'a [u8], Held<'a>);
type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

impl Listing {
    /// Leaves out the values that had expired by `now`.
    pub fn new(table: &Table, now: Millis) -> Self {
        Self { entries: table.by_hash.clone(), now }
    }

    pub fn bounds<'a>((start, end): (Bound<&'a Name>, Bound<&'a Name>)) -> Bounds<'a> {
        (start.map(|it| &it[..]), end.map(|it| &it[..]))
    }

    /// The values whose keys are in `range`, in byte order or in its reverse.
    pub fn range<'a>(
        &'a self,
        mut range: Bounds<'a>,
        from_end: bool,
    ) -> impl Iterator<Item = Row<'a>> {
        let mut next_count = Some(FIRST_BATCH);
        let batches = iter::from_fn(move || {
            let count = next_count?;
            let batch = self.select(range, from_end, count);
            next_count = (batch.len() == count).then_some(count * BATCH_GROWTH);
            *(if from_end { &mut range.1 } else { &mut range.0 }) =
                Bound::Excluded(batch.last()?.0);
            Some(batch)
        });
        batches.flatten()
    }

    /// The first `count` rows of [`range`](Self::range).
    pub fn select(&self, range: Bounds, from_end: bool, count: usize) -> Vec<Row<'_>> {
        let order = |one: &Row, other: &Row| -> Ordering {
            if from_end { other.0.cmp(one.0) } else { one.0.cmp(other.0) }
        };
        let ranks = match range {
            (Bound::Included(key), Bound::Included(last)) if key == last => {
                let rank = self.entries.rank(scan_hash(key), key);
                rank..rank + 1
            }
            _ => 0..self.entries.len(),
        };
        let entries = self.entries.range(ranks);
        let entries = entries.filter(|entry| RangeBounds::<[u8]>::contains(&range, entry.key));
        let rows = entries.map(|entry| (entry.key, held(&entry)));
        let (mut selected, mut too_far) = (Vec::new(), None);
        for row in rows.filter(|(_, held)| held.is_live(self.now)) {
            if too_far.is_none_or(|it| order(&row, &it).is_lt()) {
                selected.push(row);
            }
            if selected.len() / 2 > count {
                too_far = Some(*selected.select_nth_unstable_by(count, order).1);
                selected.truncate(count);
            }
        }
        selected.sort_unstable_by(order);
        selected.truncate(count);
        selected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_in_order_across_batches_and_without_those_that_expired() {
        let mut table = Table::default();
        let mut keys = Vec::from_iter((0..3 * FIRST_BATCH).map(|it| it.to_string().into_bytes()));
        keys.iter().for_each(|key| _ = table.put_string(key, b"", Some(5)));
        table.put_string(b"2 expired", b"", Some(4));
        let listing = Listing::new(&table, 5);
        table.put_string(b"2 later", b"", None);

        keys.sort();
        let range = (Bound::Excluded(&keys[9][..]), Bound::Included(&keys[3000][..]));
        let listed = |from_end| listing.range(range, from_end).map(|(key, _)| key);
        assert!(listed(false).eq(&keys[10..=3000]));
        assert!(listed(true).eq(keys[10..=3000].iter().rev()));
        let alone =
            |key| listing.select((Bound::Included(key), Bound::Included(key)), false, 9).len();
        assert_eq!([&b"7"[..], b"2 expired", b"2 later"].map(alone), [1, 0, 0]);
    }
}
