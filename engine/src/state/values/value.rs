//! What a key holds, if it is not a stream.

use std::sync::Arc;

use super::list::List;
use super::map::Map;
use super::sorted_set::SortedSet;
use crate::types::KeyType;
use crate::types::time::Millis;

/// What a value's own allocations take, beyond its contents.
const VALUE_BYTES: usize = 160;

/// A reader that clones one of the `Arc`s keeps the value as it was, and can go through it
/// outside the state lock. A write meanwhile copies only what it touches, unless it is to a
/// string.
#[derive(Debug, Clone)]
pub(crate) enum Value {
    /// Short strings are not kept like this, but in their table's nodes.
    LongString(Arc<Vec<u8>>),
    Hash(Arc<Map>),
    List(Arc<List>),
    Set(Arc<Map>),
    SortedSet(Arc<SortedSet>),
}

/// What a table has for a key.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Held<'a> {
    pub expires_at: Option<Millis>,
    /// The string, unless there is a `value`.
    pub(super) short: &'a [u8],
    pub value: Option<&'a Value>,
}

impl Value {
    /// The bytes of a string, or the elements of a collection.
    pub(super) fn len(&self) -> usize {
        match self {
            Self::LongString(bytes) => bytes.len(),
            Self::Hash(map) | Self::Set(map) => map.len(),
            Self::List(list) => list.len(),
            Self::SortedSet(set) => set.len(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let contents = match self {
            Self::LongString(bytes) => bytes.len(),
            Self::Hash(map) | Self::Set(map) => map.bytes(),
            Self::List(list) => list.bytes(),
            Self::SortedSet(set) => set.bytes(),
        };
        VALUE_BYTES + contents
    }
}

impl<'a> Held<'a> {
    #[inline]
    pub fn is_live(self, now: Millis) -> bool {
        self.expires_at.is_none_or(|at| at >= now)
    }

    pub fn key_type(self) -> KeyType {
        match self.value {
            None | Some(Value::LongString(_)) => KeyType::String,
            Some(Value::Hash(_)) => KeyType::Hash,
            Some(Value::List(_)) => KeyType::List,
            Some(Value::Set(_)) => KeyType::Set,
            Some(Value::SortedSet(_)) => KeyType::SortedSet,
        }
    }

    /// The bytes of a string, or the elements of a collection.
    pub fn len(self) -> usize {
        self.value.map_or(self.short.len(), Value::len)
    }

    /// An estimate of the memory that the value takes, without its key.
    pub fn bytes(self) -> usize {
        self.value.map_or(self.short.len(), Value::bytes)
    }

    pub fn string(self) -> Option<&'a [u8]> {
        match self.value {
            None => Some(self.short),
            Some(Value::LongString(bytes)) => Some(bytes),
            Some(_) => None,
        }
    }

    /// A string that is long enough to be shared with its readers.
    pub fn long_string(self) -> Option<&'a Arc<Vec<u8>>> {
        if let Value::LongString(it) = self.value? { Some(it) } else { None }
    }

    pub fn hash(self) -> Option<&'a Arc<Map>> {
        if let Value::Hash(it) = self.value? { Some(it) } else { None }
    }

    pub fn list(self) -> Option<&'a Arc<List>> {
        if let Value::List(it) = self.value? { Some(it) } else { None }
    }

    pub fn set(self) -> Option<&'a Arc<Map>> {
        if let Value::Set(it) = self.value? { Some(it) } else { None }
    }

    pub fn sorted_set(self) -> Option<&'a Arc<SortedSet>> {
        if let Value::SortedSet(it) = self.value? { Some(it) } else { None }
    }
}
