//! Sorting the elements of a list, a set or a sorted set.

use std::cmp::Ordering;
use std::ops::Range;

use super::sort_patterns::{MAX_GET_PATTERNS, PatternReader, SortPattern};
use crate::error::{Error, Result};
use crate::format::{ElementList, KeyRemoval, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::state::{DbKey, Held};
use crate::types::KeyType;
use crate::types::pop::End;

/// Reads a weight as a number.
type ParseNumber = fn(&[u8]) -> Option<f64>;

/// How to sort, and what to return.
#[derive(Debug, Clone)]
pub struct Sort<'a> {
    /// Gives each element its weight. A missing weight is 0, or sorts before any bytes.
    pub by: SortPattern<'a>,
    /// Reads the weights as numbers. Without it they are compared as bytes.
    pub number: Option<ParseNumber>,
    /// Whether to leave the elements in the collection's own order.
    pub keeps_order: bool,
    /// Whether a set, which has no order to keep, is then sorted by its members' bytes. It always
    /// is if the result is stored.
    pub is_repeatable: bool,
    /// Whether the order is reversed.
    pub is_descending: bool,
    /// How many elements to skip.
    pub offset: usize,
    /// The most elements to take.
    pub count: usize,
    /// The values to return for each element. With none, it is the element itself.
    pub get: Vec<SortPattern<'a>>,
    /// Whether to send subscribers [`Missed`](crate::EventKind::Missed) for each missing key.
    pub reports_misses: bool,
}

/// A sort's values, to be taken in order.
#[derive(Debug)]
pub struct Sorted {
    bytes: Vec<u8>,
    start: usize,
    /// The length of each value that is left, unless it is missing.
    lengths: std::vec::IntoIter<Option<usize>>,
}

impl Sorted {
    /// How many values are left.
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Whether no value is left.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The heap memory that it holds.
    pub fn memory_bytes(&self) -> usize {
        self.bytes.capacity() + size_of_val(self.lengths.as_slice())
    }

    /// Takes the next value, which is `Some(None)` if its pattern found nothing.
    pub fn next_value(&mut self) -> Option<Option<&[u8]>> {
        Some(self.lengths.next()?.map(|len| {
            self.start += len;
            &self.bytes[self.start - len..self.start]
        }))
    }
}

impl Op<'_> {
    pub fn sort(&mut self, key: &DbKey, sort: &Sort) -> Step<Sorted> {
        let (sorted, misses) = self.with_sorted(key, sort, sort.is_repeatable, |values| {
            let lengths = Vec::from_iter(values.iter().map(|it| it.map(<[u8]>::len)));
            let mut bytes = Vec::with_capacity(lengths.iter().flatten().sum());
            values.iter().flatten().for_each(|value| bytes.extend_from_slice(value));
            Sorted { bytes, start: 0, lengths: lengths.into_iter() }
        })?;
        misses.iter().try_for_each(|key| self.report_if_missing(key))?;
        Ok(sorted)
    }

    /// Replaces whatever `destination` holds with a list of the values, and counts them.
    pub fn sort_into(&mut self, key: &DbKey, sort: &Sort, destination: &DbKey) -> Step<usize> {
        self.check_memory()?;
        self.reach_key(destination)?;
        let ((len, list), misses) = self.with_sorted(key, sort, true, |values| {
            (values.len(), ElementList::from_iter(values.iter().map(|it| it.unwrap_or_default())))
        })?;
        let change = if len == 0 { Change::Freeing } else { Change::Append };
        self.admit(change, EFFECT_BYTES + 2 * destination.name.len() + list.bytes())?;
        misses.iter().try_for_each(|key| self.report_if_missing(key))?;
        if len == 0 {
            let was_removed = self.emit_removal(destination, KeyRemoval::Deleted)?;
            self.count_changes(was_removed.into());
            return Ok(0);
        }
        self.vacate(destination)?;
        let change = ValueChange::Insert { index: 0, elements: list.as_elements() };
        self.emit_change(destination, Verb::Sortstore, change)?;
        self.count_changes(len);
        Ok(len)
    }

    /// Returns what `copy` makes of the sort's values, and the keys to report as missing. A sort
    /// that fails has reported them.
    fn with_sorted<T>(
        &mut self,
        key: &DbKey,
        sort: &Sort,
        is_repeatable: bool,
        copy: impl FnOnce(&[Option<&[u8]>]) -> T,
    ) -> Step<(T, Vec<DbKey>)> {
        if sort.get.len() > MAX_GET_PATTERNS {
            return Err(Error::InvalidArgument("a sort has at most 64 GET patterns").into());
        }
        let patterns = || sort.get.iter().chain([&sort.by]);
        patterns().try_for_each(SortPattern::check)?;
        if patterns().any(SortPattern::reads_keys) {
            // Locking the keys one by one would have a transaction keep all their names.
            self.lock_all_keys()?;
        }
        self.find_value(key, |held| elements_at(held, 0..0).map(drop))?;
        let Some(held) = self.held(key) else {
            return Ok((copy(&[]), Vec::from_iter(sort.reports_misses.then(|| key.clone()))));
        };
        let mut reader = PatternReader::new(
            self.state,
            key.database,
            self.expiry_horizon(),
            sort.reports_misses,
        );
        let values = sort.values(held, is_repeatable, &mut reader).map(|values| copy(&values));
        let misses = reader.misses.unwrap_or_default();
        if values.is_err() {
            misses.iter().try_for_each(|key| self.report_if_missing(key))?;
        }
        Ok((values?, misses))
    }
}

impl Sort<'_> {
    /// Sorts all the elements in ascending order, as the numbers that `number` reads.
    pub fn new(number: ParseNumber) -> Self {
        Self {
            by: SortPattern::Element,
            number: Some(number),
            keeps_order: false,
            is_repeatable: false,
            is_descending: false,
            offset: 0,
            count: usize::MAX,
            get: Vec::new(),
            reports_misses: false,
        }
    }

    fn values<'s>(
        &self,
        held: Held<'s>,
        is_repeatable: bool,
        reader: &mut PatternReader<'s>,
    ) -> Result<Vec<Option<&'s [u8]>>> {
        let elements = match held.key_type() {
            _ if !self.keeps_order => self.sorted(held, reader)?,
            KeyType::Set if is_repeatable => {
                let by_bytes = Sort { by: SortPattern::Element, number: None, ..self.clone() };
                by_bytes.sorted(held, reader)?
            }
            KeyType::Set => self.unsorted(held, End::Front),
            _ => self.unsorted(held, if self.is_descending { End::Back } else { End::Front }),
        };
        let mut values = Vec::new();
        for element in elements {
            if self.get.is_empty() {
                values.push(Some(element));
            }
            for pattern in &self.get {
                values.push(reader.read(pattern, element)?);
            }
        }
        Ok(values)
    }

    /// The places, in an order of `len` elements, that are taken.
    fn taken(&self, len: usize) -> Range<usize> {
        self.offset.min(len)..self.offset.saturating_add(self.count).min(len)
    }

    fn unsorted<'s>(&self, held: Held<'s>, from: End) -> Vec<&'s [u8]> {
        let (len, taken) = (held.len(), self.taken(held.len()));
        let ranks = if from == End::Front { taken } else { len - taken.end..len - taken.start };
        from.walk(elements_at(held, ranks).into_iter().flatten()).collect()
    }

    fn sorted<'s>(&self, held: Held<'s>, reader: &mut PatternReader<'s>) -> Result<Vec<&'s [u8]>> {
        let elements = elements_at(held, 0..held.len()).into_iter().flatten();
        let mut weight_of = |element| match self.by {
            SortPattern::Element => Ok(Some(element)),
            ref pattern => reader.read(pattern, element),
        };
        let Some(parse) = self.number else {
            let weighed = elements.map(|element| Ok((weight_of(element)?, element)));
            return Ok(
                self.order(weighed.collect::<Result<_>>()?, |one, other| one.0.cmp(&other.0))
            );
        };
        // As in Redis, a bad weight does not keep the rest from being looked up.
        let (mut weighed, mut has_bad_weight) = (Vec::with_capacity(held.len()), false);
        for element in elements {
            match weight_of(element)?.map_or(Some(0.0), parse) {
                Some(number) => weighed.push((number, element)),
                None => has_bad_weight = true,
            }
        }
        if has_bad_weight {
            let not_a_number = "One or more scores can't be converted into double";
            return Err(Error::InvalidArgument(not_a_number));
        }
        let by_number_then_bytes = |one: &(f64, &[u8]), other: &(f64, &[u8])| {
            one.partial_cmp(other).unwrap_or(Ordering::Equal)
        };
        Ok(self.order(weighed, by_number_then_bytes))
    }

    /// The elements that are taken. Those that compare as equal keep their order.
    fn order<'s, W>(
        &self,
        mut weighed: Vec<(W, &'s [u8])>,
        compare: impl Fn(&(W, &'s [u8]), &(W, &'s [u8])) -> Ordering,
    ) -> Vec<&'s [u8]> {
        if self.is_descending {
            weighed.sort_by(|one, other| compare(other, one));
        } else {
            weighed.sort_by(compare);
        }
        weighed[self.taken(weighed.len())].iter().map(|(_, element)| *element).collect()
    }
}

/// Returns `None` for a type that cannot be sorted.
fn elements_at<'s>(
    held: Held<'s>,
    ranks: Range<usize>,
) -> Option<Box<dyn DoubleEndedIterator<Item = &'s [u8]> + 's>> {
    Some(match held.key_type() {
        KeyType::Set => Box::new(held.set()?.range(ranks).map(|(member, _)| member)),
        KeyType::SortedSet => Box::new(held.sorted_set()?.range(ranks).map(|(member, _)| member)),
        _ => Box::new(held.list()?.range(ranks)),
    })
}
