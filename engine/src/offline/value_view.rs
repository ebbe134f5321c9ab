//! What a snapshot tells about its strings and collections.

use std::time::SystemTime;

use super::doubts::{Doubt, Doubts};
use super::snapshot::Snapshot;
use super::value_keys::{databases, sorted_keys};
use crate::ops::verbatim::{Captured, Value};
use crate::state::{Held, Values};
use crate::types::KeyType;
use crate::types::time::to_millis;

/// One string or collection of a [`Snapshot`].
#[derive(Debug, Clone, Copy)]
pub struct ValueView<'a> {
    /// The database's index; 255 for the system's.
    pub database: u8,
    /// The value's key.
    pub key: &'a [u8],
    /// How it may be wrong, because of [`Snapshot::findings`].
    pub doubt: Option<Doubt>,
    held: Held<'a>,
}

/// A string, or one element of a collection.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Element<'a> {
    /// A whole string.
    String(&'a [u8]),
    /// A field of a hash, and its value.
    Field(&'a [u8], &'a [u8]),
    /// An element of a list, after its index.
    Item(usize, &'a [u8]),
    /// A member of a set.
    Member(&'a [u8]),
    /// A member of a sorted set, and its score.
    Scored(&'a [u8], f64),
}

impl Snapshot {
    /// Every value, by database and then by key.
    pub fn values(&self) -> impl Iterator<Item = ValueView<'_>> {
        let values = &self.state.values;
        sorted_keys(values).filter_map(|(database, key)| view(values, &self.doubts, database, key))
    }

    /// The value with this key, even if it has expired and is yet to be removed.
    pub fn value<'a>(&'a self, database: u8, key: &'a [u8]) -> Option<ValueView<'a>> {
        databases().find(|it| *it == database)?;
        view(&self.state.values, &self.doubts, database, key)
    }
}

fn view<'a>(
    values: &'a Values,
    doubts: &Doubts,
    database: u8,
    key: &'a [u8],
) -> Option<ValueView<'a>> {
    let held = values.table(database).get(key)?;
    Some(ValueView { database, key, doubt: doubts.of(database, key, true), held })
}

impl<'a> ValueView<'a> {
    /// Which of the five types it is.
    pub fn key_type(&self) -> KeyType {
        self.held.key_type()
    }

    /// The bytes of a string, or the elements of a collection.
    pub fn length(&self) -> u64 {
        self.held.len() as u64
    }

    /// An estimate of the memory that it takes, without its key.
    pub fn bytes(&self) -> u64 {
        self.held.bytes() as u64
    }

    /// In milliseconds since the Unix epoch.
    pub fn expires_at(&self) -> Option<u64> {
        self.held.expires_at
    }

    /// Whether a client would no longer find it at `now`.
    pub fn has_expired(&self, now: SystemTime) -> bool {
        self.held.expires_at.is_some_and(|at| at < to_millis(now))
    }

    /// A copy of the contents.
    pub fn value(&self) -> Value {
        Captured::of(self.held).into_value()
    }

    /// The contents, in the order that clients get them.
    pub fn elements(&self) -> Box<dyn DoubleEndedIterator<Item = Element<'a>> + 'a> {
        let held = self.held;
        if let Some(hash) = held.hash() {
            Box::new(hash.iter().map(|(field, value)| Element::Field(field, value)))
        } else if let Some(list) = held.list() {
            Box::new(list.iter().enumerate().map(|(index, it)| Element::Item(index, it)))
        } else if let Some(set) = held.set() {
            Box::new(set.iter().map(|(member, _)| Element::Member(member)))
        } else if let Some(set) = held.sorted_set() {
            Box::new(set.iter().map(|(member, score)| Element::Scored(member, score)))
        } else {
            Box::new(held.string().map(Element::String).into_iter())
        }
    }
}
