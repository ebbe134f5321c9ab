//! The streams by number.
//!
//! Numbers are given out in order, so they are kept in *pages* of consecutive ones. That costs a
//! stream little more than its pointer, and work that goes by number reads memory in order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::BuildHasher;
use std::iter;

use super::sharded_table::ShardedTable;
use super::stream::Stream;
use crate::storage::NumberHashing;

/// One bit for each number of a page.
type PageBits = u32;
const PAGE_NUMBERS: u64 = PageBits::BITS as u64;

type Page = [Option<Box<Stream>>; PAGE_NUMBERS as usize];

/// The streams of a cleared database stay here, hidden, until they are discarded.
#[derive(Debug, Default)]
pub(super) struct Objects {
    /// [`NumberHashing`] gives no two numbers the same hash, so a page's hash is its key.
    pages: Pages,
    /// Whether any stream may be hidden. While none is, a lookup need not read the stream.
    pub has_hidden: bool,
}

impl Objects {
    /// Adds a stream, unless its number is taken.
    #[must_use]
    pub fn insert(&mut self, stream: Box<Stream>) -> bool {
        let (page_number, at) = locate(stream.number());
        match self.pages.get_mut(page_number) {
            Some(page) if page[at].is_some() => return false,
            Some(page) => page[at] = Some(stream),
            None => {
                let mut page = Box::<Page>::default();
                page[at] = Some(stream);
                self.pages.insert(page_number, page);
            }
        }
        true
    }

    /// Removes a stream, even a hidden one.
    pub fn remove(&mut self, number: u64) -> Option<Box<Stream>> {
        let (page_number, at) = locate(number);
        let page = self.pages.get_mut(page_number)?;
        let stream = page[at].take();
        if page.iter().all(Option::is_none) {
            self.pages.remove(page_number);
        }
        stream
    }

    pub fn is_hidden(&self, number: u64) -> bool {
        let (page_number, at) = locate(number);
        let stream = self.pages.get(page_number).and_then(|page| page[at].as_deref());
        stream.is_some_and(|it| it.header.database.is_cleared())
    }

    #[inline(always)]
    pub fn get(&self, number: u64) -> Option<&Stream> {
        let (page_number, at) = locate(number);
        let stream = self.pages.get(page_number)?[at].as_deref();
        stream.filter(|it| !(self.has_hidden && it.header.database.is_cleared()))
    }

    #[inline(always)]
    pub fn stream_mut(&mut self, number: u64) -> Option<&mut Stream> {
        let (page_number, at) = locate(number);
        let stream = self.pages.get_mut(page_number)?[at].as_deref_mut();
        stream.filter(|it| !(self.has_hidden && it.header.database.is_cleared()))
    }
}

/// A number's page, and its place there.
#[inline(always)]
fn locate(number: u64) -> (u64, usize) {
    (number / PAGE_NUMBERS, (number % PAGE_NUMBERS) as usize)
}

/// Pages by their numbers. Every effect and most steps of an operation look one up, so the first
/// are in an array. Numbers are never reused, so an array for all would grow with the store's age.
#[derive(Debug, Default)]
struct Pages {
    first: Vec<Option<Box<Page>>>,
    /// The hash of a number is unique to it, so it is the whole key.
    later: ShardedTable<Box<Page>>,
}

impl Pages {
    /// Those of the first two million streams, in half a mebibyte.
    const FIRST: u64 = 1 << 16;

    #[inline(always)]
    fn get(&self, number: u64) -> Option<&Page> {
        if number < Self::FIRST {
            self.first.get(number as usize)?.as_deref()
        } else {
            self.later.find(hash(number), |_| true).map(|it| &**it)
        }
    }

    #[inline(always)]
    fn get_mut(&mut self, number: u64) -> Option<&mut Page> {
        if number < Self::FIRST {
            self.first.get_mut(number as usize)?.as_deref_mut()
        } else {
            self.later.find_mut(hash(number), |_| true).map(|it| &mut **it)
        }
    }

    fn insert(&mut self, number: u64, page: Box<Page>) {
        if number < Self::FIRST {
            self.first.resize_with(self.first.len().max(number as usize + 1), || None);
            self.first[number as usize] = Some(page);
        } else {
            self.later.insert(hash(number), page);
        }
    }

    /// There must be such a page.
    fn remove(&mut self, number: u64) {
        if number < Self::FIRST {
            self.first[number as usize] = None;
        } else {
            self.later.remove(hash(number), |_| true);
        }
    }
}

#[inline(always)]
fn hash(page_number: u64) -> u64 {
    NumberHashing::default().hash_one(page_number)
}

/// A sorted set of streams' numbers, so that background work can stop at a number and resume
/// there, whatever changes meanwhile.
#[derive(Debug, Default)]
pub(super) struct NumberSet(BTreeMap<u64, PageBits>);

impl NumberSet {
    pub fn insert(&mut self, number: u64) {
        *self.0.entry(number / PAGE_NUMBERS).or_default() |= 1 << (number % PAGE_NUMBERS);
    }

    pub fn remove(&mut self, number: u64) {
        if let Entry::Occupied(mut page) = self.0.entry(number / PAGE_NUMBERS) {
            *page.get_mut() &= !(1 << (number % PAGE_NUMBERS));
            if *page.get() == 0 {
                page.remove();
            }
        }
    }

    pub fn first(&self) -> Option<u64> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|(page, bits)| numbers_in(*page, *bits))
    }

    /// The numbers of all `sets` from `start` on, in rising order.
    pub fn union_from<'a>(
        sets: impl Iterator<Item = &'a Self> + Clone,
        start: u64,
    ) -> impl Iterator<Item = u64> {
        let mut next_page = start / PAGE_NUMBERS;
        let pages = iter::from_fn(move || {
            let firsts = sets.clone().filter_map(|set| set.0.range(next_page..).next());
            let page = *firsts.clone().min()?.0;
            let bits = firsts.filter(|it| *it.0 == page).fold(0, |bits, it| bits | it.1);
            next_page = page + 1;
            Some(numbers_in(page, bits))
        });
        pages.flatten().skip_while(move |number| *number < start)
    }
}

fn numbers_in(page: u64, mut bits: PageBits) -> impl Iterator<Item = u64> {
    iter::from_fn(move || {
        let at = bits.trailing_zeros();
        bits &= bits.checked_sub(1)?;
        Some(page * PAGE_NUMBERS + u64::from(at))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::prelude::*;

    use super::*;

    #[test]
    fn pages_are_found_on_both_sides_of_the_array_s_end() {
        let numbers = [3, 0, Pages::FIRST - 1, Pages::FIRST, u64::MAX / PAGE_NUMBERS];
        let mut pages = Pages::default();
        numbers.iter().for_each(|number| pages.insert(*number, Box::default()));
        assert!(pages.get(1).is_none() && pages.get(Pages::FIRST + 1).is_none());
        for number in numbers {
            assert!(pages.get(number).is_some() && pages.get_mut(number).is_some());
            pages.remove(number);
            assert!(pages.get(number).is_none() && pages.get_mut(number).is_none());
        }
    }

    #[test]
    fn a_union_of_sets_agrees_with_one_sorted_set() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut sets, mut model) = (<[NumberSet; 3]>::default(), BTreeSet::new());
        for step in 0..3000 {
            let number = random.random_range(0..20_u64).pow(3) / 8 + random.random_range(0..9);
            let set = &mut sets[number as usize % 3];
            if random.random_ratio(if step < 1000 { 7 } else { 1 }, 10) {
                set.insert(number);
                model.insert(number);
            } else {
                set.remove(number);
                model.remove(&number);
            }
            let start = random.random_range(0..900);
            assert!(NumberSet::union_from(sets.iter(), start).eq(model.range(start..).copied()));
        }
        assert_eq!(NumberSet::union_from(sets.iter(), u64::MAX).next(), None);
    }
}
