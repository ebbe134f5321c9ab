//! Reading and changing one list.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Error;
use crate::format::{ElementList, ValueChange, Verb};
use crate::ops::exec::{Change, Op, Step};
use crate::state::{DbKey, List};
use crate::types::Name;
use crate::types::pop::End;

/// The most that a run of indexes takes in an effect.
const RUN_BYTES: usize = 10;

/// A run of a list's elements, as they were at one moment. It shares the list's memory, so it is
/// made in constant time and read without the state lock.
#[derive(Debug, Default)]
pub struct ListRange {
    list: Option<Arc<List>>,
    indexes: Range<usize>,
}

impl ListRange {
    /// How many elements are left.
    pub fn len(&self) -> usize {
        self.indexes.len()
    }

    /// Whether no element is left.
    pub fn is_empty(&self) -> bool {
        self.indexes.is_empty()
    }

    /// The elements that are left.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.list.iter().flat_map(|list| list.range(self.indexes.clone()))
    }

    /// Leaves out the first `count` elements.
    pub fn advance(&mut self, count: usize) {
        self.indexes.start += count.min(self.len());
    }
}

/// Which occurrences of an element to find. The default is the first.
#[derive(Debug, Clone, Copy)]
pub struct ListSearch {
    /// Where to start.
    pub from: End,
    /// The most elements to look at.
    pub within: usize,
    /// How many occurrences to pass over.
    pub skip: usize,
    /// The most occurrences to find.
    pub count: usize,
}

impl Default for ListSearch {
    fn default() -> Self {
        Self { from: End::Front, within: usize::MAX, skip: 0, count: 1 }
    }
}

impl ListSearch {
    fn indexes(self, list: &List, element: &[u8]) -> impl Iterator<Item = usize> {
        let visited = self.from.walk(list.iter().enumerate()).take(self.within);
        let found = visited.filter(move |(_, it)| *it == element).map(|(index, _)| index);
        found.skip(self.skip).take(self.count)
    }
}

/// The outcome of an insertion next to another element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inserted {
    /// The list now has this many elements.
    Length(usize),
    /// The key holds nothing.
    NoList,
    /// The list lacks the other element.
    NoPivot,
}

impl Op<'_> {
    pub fn list_len(&mut self, key: &DbKey) -> Step<usize> {
        Ok(self.find_list(key)?.map_or(0, |list| list.len()))
    }

    pub fn list_element(&mut self, key: &DbKey, index: i64) -> Step<Option<Name>> {
        let list = self.find_list(key)?;
        Ok(list.and_then(|list| list.get(resolve(index, list.len())?)).map(Name::new))
    }

    pub fn list_range(&mut self, key: &DbKey, first: i64, last: i64) -> Step<ListRange> {
        let list = self.find_list(key)?.cloned();
        let indexes = resolve_range(first, last, list.as_ref().map_or(0, |list| list.len()));
        Ok(ListRange { list, indexes })
    }

    pub fn search_list(
        &mut self,
        key: &DbKey,
        element: &[u8],
        search: ListSearch,
    ) -> Step<Vec<usize>> {
        let list = self.find_list(key)?;
        Ok(list.map(|list| search.indexes(list, element).collect()).unwrap_or_default())
    }

    /// `elements` are in the order that they are to have in the list. Returns its length.
    pub fn push(
        &mut self,
        key: &DbKey,
        end: End,
        elements: &ElementList,
        may_create: bool,
    ) -> Step<usize> {
        self.check_memory()?;
        let (len, count) = (self.list_len(key)?, elements.as_elements().iter().count());
        if count == 0 || (len == 0 && !may_create) {
            return Ok(len);
        }
        self.admit_growth(key.name.len() + elements.bytes())?;
        self.emit_push(key, end, len, elements)?;
        self.count_changes(count);
        Ok(len + count)
    }

    /// `len` is the length of the list before the push.
    pub(super) fn emit_push(
        &mut self,
        key: &DbKey,
        end: End,
        len: usize,
        elements: &ElementList,
    ) -> Step<()> {
        let (verb, index) = match end {
            End::Front => (Verb::Lpush, 0),
            End::Back => (Verb::Rpush, len),
        };
        self.emit_change(key, verb, ValueChange::Insert { index, elements: elements.as_elements() })
    }

    /// Says whether the list has that index.
    pub fn set_list_element(&mut self, key: &DbKey, index: i64, element: &[u8]) -> Step<bool> {
        self.check_memory()?;
        let list = self.find_list(key)?.ok_or_else(|| Error::NoSuchKey(key.name.clone()))?;
        let Some(index) = resolve(index, list.len()) else {
            return Ok(false);
        };
        self.admit_growth(key.name.len() + element.len())?;
        self.emit_change(key, Verb::Lset, ValueChange::SetElement { index, element })?;
        self.count_changes(1);
        Ok(true)
    }

    pub fn insert_beside(
        &mut self,
        key: &DbKey,
        side: End,
        pivot: &[u8],
        element: &[u8],
    ) -> Step<Inserted> {
        self.check_memory()?;
        let Some(list) = self.find_list(key)? else {
            return Ok(Inserted::NoList);
        };
        let (len, Some(found)) = (list.len(), list.iter().position(|it| it == pivot)) else {
            return Ok(Inserted::NoPivot);
        };
        self.admit_growth(key.name.len() + element.len())?;
        let (index, list) =
            (found + usize::from(side == End::Back), ElementList::from_iter([element]));
        let change = ValueChange::Insert { index, elements: list.as_elements() };
        self.emit_change(key, Verb::Linsert, change)?;
        self.count_changes(1);
        Ok(Inserted::Length(len + 1))
    }

    /// Removes the occurrences that `search` finds, and counts them.
    pub fn remove_from_list(
        &mut self,
        key: &DbKey,
        element: &[u8],
        search: ListSearch,
    ) -> Step<usize> {
        let mut indexes = self.search_list(key, element, search)?;
        if search.from == End::Back {
            indexes.reverse();
        }
        let runs = indexes.chunk_by(|one, next| one + 1 == *next);
        let runs = Vec::from_iter(runs.map(|run| run[0]..run[0] + run.len()));
        if !runs.is_empty() {
            self.remove_ranks(key, Verb::Lrem, &runs)?;
        }
        Ok(indexes.len())
    }

    /// As in Redis, a trim that removes nothing still raises its event and trips watches.
    pub fn trim_list(&mut self, key: &DbKey, first: i64, last: i64) -> Step<()> {
        let len @ 1.. = self.list_len(key)? else {
            return Ok(());
        };
        let kept = resolve_range(first, last, len);
        let mut runs = vec![0..kept.start, kept.end..len];
        runs.retain(|run| !run.is_empty());
        self.remove_ranks(key, Verb::Ltrim, &runs)
    }

    /// Removes from a list or a sorted set.
    pub(super) fn remove_ranks(
        &mut self,
        key: &DbKey,
        verb: Verb,
        runs: &[Range<usize>],
    ) -> Step<()> {
        self.admit(Change::Freeing, key.name.len() + runs.len() * RUN_BYTES)?;
        self.emit_change(key, verb, ValueChange::RemoveRanks(runs.into()))?;
        self.count_changes(runs.iter().map(Range::len).sum());
        Ok(())
    }
}

/// A negative index counts from the back.
fn from_front(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

fn resolve(index: i64, len: usize) -> Option<usize> {
    usize::try_from(from_front(index, len)).ok().filter(|index| *index < len)
}

/// Those of the indexes from `first` to `last` that exist. The end is never before the start.
fn resolve_range(first: i64, last: i64, len: usize) -> Range<usize> {
    let start = from_front(first, len).clamp(0, len as i64);
    let end = from_front(last, len).saturating_add(1).clamp(start, len as i64);
    start as usize..end as usize
}
