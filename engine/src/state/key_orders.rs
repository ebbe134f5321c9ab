//! The keys of one database's streams, in the two orders that listings follow.

use std::ops::Bound;

use super::scan::scan_hash;
use super::values::KeySet;
use crate::types::Name;

#[derive(Debug, Default)]
pub(super) struct KeyOrders {
    by_name: KeySet<()>,
    by_hash: KeySet<u32>,
}

impl KeyOrders {
    /// Sorting takes a fraction of the time of inserting the names one by one, which would miss
    /// the processor's cache at every step down the trees.
    pub fn of<'a>(names: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut rows = Vec::from_iter(names.map(|name| (0, name)));
        // A number in front decides most comparisons without a look at the names. It is taken
        // from where they start to differ.
        let first = rows.first().map_or(&[][..], |it| it.1);
        let shared = rows.iter().fold(first.len(), |most, (_, name)| {
            first[..most].iter().zip(*name).take_while(|(one, other)| one == other).count()
        });
        rows.iter_mut().for_each(|(head, name)| *head = leading_bytes(&name[shared..]));
        rows.sort_unstable();
        let by_name = KeySet::from_sorted(rows.iter().map(|(_, name)| ((), *name)));

        let names = rows.iter_mut().zip(by_name.range(0..by_name.len()));
        names.for_each(|(row, ((), name))| row.0 = scan_hash(name).into());
        rows.sort_unstable();
        let by_hash = KeySet::from_sorted(rows.iter().map(|(hash, name)| (*hash as u32, *name)));
        Self { by_name, by_hash }
    }

    pub fn insert(&mut self, name: &[u8]) {
        self.by_name.insert((), name);
        self.by_hash.insert(scan_hash(name), name);
    }

    pub fn remove(&mut self, name: &[u8]) {
        self.by_name.remove((), name);
        self.by_hash.remove(scan_hash(name), name);
    }

    pub fn range(
        &self,
        (start, end): (Bound<&Name>, Bound<&Name>),
    ) -> impl DoubleEndedIterator<Item = &[u8]> {
        let below = |name: &Name| self.by_name.rank((), name);
        let through = |name: &Name| below(name) + usize::from(self.by_name.contains((), name));
        let start = match start {
            Bound::Included(name) => below(name),
            Bound::Excluded(name) => through(name),
            Bound::Unbounded => 0,
        };
        let end = match end {
            Bound::Included(name) => through(name),
            Bound::Excluded(name) => below(name),
            Bound::Unbounded => usize::MAX,
        };
        self.by_name.range(start..end.max(start)).map(|((), name)| name)
    }

    /// The keys whose hashes are `hash` or more, in the order of their hashes.
    pub fn hashed_from(&self, hash: u32) -> impl Iterator<Item = (u32, &[u8])> {
        self.by_hash.range(self.by_hash.rank(hash, b"")..usize::MAX)
    }
}

/// A number that sorts as the first eight bytes do.
fn leading_bytes(name: &[u8]) -> u64 {
    let (mut bytes, len) = ([0; 8], name.len().min(8));
    bytes[..len].copy_from_slice(&name[..len]);
    u64::from_be_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn sorting_gives_the_orders_that_inserting_does() {
        let mut random = StdRng::seed_from_u64(1);
        for prefix in ["", "tenant:"] {
            let mut name = || {
                let len = random.random_range(0..14);
                let rest = (0..len).map(|_| random.random_range(0..2));
                Vec::from_iter(prefix.bytes().chain(rest))
            };
            let names = std::collections::HashSet::<_>::from_iter((0..2000).map(|_| name()));
            let mut inserted = KeyOrders::default();
            names.iter().for_each(|name| inserted.insert(name));
            let sorted = KeyOrders::of(names.iter().map(|it| &it[..]));
            let all = (Bound::Unbounded, Bound::Unbounded);
            assert_eq!(sorted.range(all).count(), names.len());
            assert!(sorted.range(all).eq(inserted.range(all)));
            assert!(sorted.hashed_from(0).eq(inserted.hashed_from(0)));
        }
    }
}
