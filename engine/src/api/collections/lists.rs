//! Lists, and the pops and sorts that they share with sets and sorted sets.

use crate::api::{Attempt, Database};
use crate::error::Result;
use crate::format::ElementList;
use crate::ops::values::{Inserted, ListRange, ListSearch, Sort, Sorted};
use crate::ops::{DbKey, PopRequest};
use crate::types::Name;
use crate::types::pop::{End, Pop, Popped};

/// The list that a key holds at the time of each call. A missing key is an empty list, and a
/// negative index counts from the back.
#[derive(Debug)]
pub struct List<'a> {
    database: &'a Database,
    key: DbKey,
}

#[doc(hidden)]
impl Database {
    /// The list with this key. It need not exist yet.
    #[inline]
    pub fn list(&self, key: &[u8]) -> List<'_> {
        List { database: self, key: self.db_key(key) }
    }

    /// Takes from the first of the keys that exists.
    pub fn pop<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k [u8]>,
        pop: Pop,
    ) -> Result<Option<Popped>> {
        let request = self.pop_request(keys, pop);
        self.session.run(|op| op.pop(&request))
    }

    /// As [`pop`](Self::pop), but joins the waiting readers if none of the keys exists. End that
    /// wait with [`cancel`](crate::Waiting::cancel): dropping it loses what was popped for it.
    pub fn pop_or_wait<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k [u8]>,
        pop: Pop,
    ) -> Result<Attempt<Option<Popped>>> {
        let request = self.pop_request(keys, pop);
        Attempt::run(&self.session, |op| op.pop_or_wait(&request))
    }

    /// Sorts the elements of a list, a set or a sorted set.
    pub fn sort(&self, key: &[u8], sort: &Sort) -> Result<Sorted> {
        let key = self.db_key(key);
        self.session.run(|op| op.sort(&key, sort))
    }

    /// As [`sort`](Self::sort), but replaces whatever `destination` holds with a list of the
    /// values, and counts them. A missing value is stored as an empty one.
    pub fn sort_into(&self, key: &[u8], sort: &Sort, destination: &[u8]) -> Result<usize> {
        let (key, destination) = (self.db_key(key), self.db_key(destination));
        self.session.run(|op| op.sort_into(&key, sort, &destination))
    }

    fn pop_request<'k>(&self, keys: impl IntoIterator<Item = &'k [u8]>, pop: Pop) -> PopRequest {
        PopRequest { keys: keys.into_iter().map(|key| self.db_key(key)).collect(), pop }
    }
}

impl List<'_> {
    /// Counts the elements.
    pub fn count(&self) -> Result<usize> {
        self.database.session.run(|op| op.list_len(&self.key))
    }

    /// The element at an index.
    pub fn get(&self, index: i64) -> Result<Option<Name>> {
        self.database.session.run(|op| op.list_element(&self.key, index))
    }

    /// The elements from one index to another, both included.
    pub fn range(&self, first: i64, last: i64) -> Result<ListRange> {
        self.database.session.run(|op| op.list_range(&self.key, first, last))
    }

    /// The indexes of an element, in the order that the search finds them.
    pub fn positions(&self, element: &[u8], search: &ListSearch) -> Result<Vec<usize>> {
        self.database.session.run(|op| op.search_list(&self.key, element, *search))
    }

    /// Adds one element after another at an end, and returns the length.
    pub fn push<'e>(
        &self,
        end: End,
        elements: impl DoubleEndedIterator<Item = &'e [u8]>,
    ) -> Result<usize> {
        let elements = in_list_order(end, elements);
        self.database.session.run(|op| op.push(&self.key, end, &elements, true))
    }

    /// As [`push`](Self::push), but does nothing if the key is missing.
    pub fn push_if_exists<'e>(
        &self,
        end: End,
        elements: impl DoubleEndedIterator<Item = &'e [u8]>,
    ) -> Result<usize> {
        let elements = in_list_order(end, elements);
        self.database.session.run(|op| op.push(&self.key, end, &elements, false))
    }

    /// Replaces the element at an index, and says whether there was one. A missing key is
    /// [`Error::NoSuchKey`](crate::Error::NoSuchKey).
    pub fn set(&self, index: i64, element: &[u8]) -> Result<bool> {
        self.database.session.run(|op| op.set_list_element(&self.key, index, element))
    }

    /// Adds an element on one side of the first occurrence of `pivot`.
    pub fn insert(&self, side: End, pivot: &[u8], element: &[u8]) -> Result<Inserted> {
        self.database.session.run(|op| op.insert_beside(&self.key, side, pivot, element))
    }

    /// Removes up to `count` occurrences of an element, the nearest to `from` first, and counts
    /// them.
    pub fn remove(&self, element: &[u8], from: End, count: usize) -> Result<usize> {
        let search = ListSearch { from, count, ..ListSearch::default() };
        self.database.session.run(|op| op.remove_from_list(&self.key, element, search))
    }

    /// Keeps only the elements from one index to another, both included.
    pub fn trim(&self, first: i64, last: i64) -> Result<()> {
        self.database.session.run(|op| op.trim_list(&self.key, first, last))
    }
}

/// The last element that is pushed ends up outermost.
fn in_list_order<'e>(end: End, elements: impl DoubleEndedIterator<Item = &'e [u8]>) -> ElementList {
    match end {
        End::Front => elements.rev().collect(),
        End::Back => elements.collect(),
    }
}
