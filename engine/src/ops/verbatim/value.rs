//! A string or a collection, outside any store.

use crate::format::{ElementList, Elements};
use crate::types::KeyType;

/// What an item counts for besides its bytes, so that a limit on bytes also limits their number.
const ITEM_BYTES: usize = 16;

/// A string, or some or all of a collection's items.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    /// A whole string.
    String(Vec<u8>),
    /// Elements, from the head to the tail.
    List(Items),
    /// Members.
    Set(Items),
    /// Each field, followed by its value.
    Hash(Items),
    /// Members that were [pushed with their scores](Items::push_scored).
    SortedSet(Items),
}

/// Byte strings, packed into one buffer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Items {
    list: ElementList,
    count: usize,
}

impl Value {
    /// Which of the five types it is.
    pub fn key_type(&self) -> KeyType {
        match self {
            Self::String(_) => KeyType::String,
            Self::List(_) => KeyType::List,
            Self::Set(_) => KeyType::Set,
            Self::Hash(_) => KeyType::Hash,
            Self::SortedSet(_) => KeyType::SortedSet,
        }
    }

    /// About the memory that it takes in a store.
    pub fn bytes(&self) -> usize {
        match self {
            Self::String(string) => string.len(),
            Self::List(it) | Self::Set(it) | Self::Hash(it) | Self::SortedSet(it) => it.bytes(),
        }
    }

    /// Whether it is a collection without items, which no key can hold.
    pub fn is_empty_collection(&self) -> bool {
        self.items().is_some_and(Items::is_empty)
    }

    /// Whether it has the same contents. Their order matters only in a list.
    pub fn is_same_as(&self, other: &Self) -> bool {
        fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
            let mut items = Vec::from_iter(items);
            items.sort_unstable();
            items
        }
        // Adding zero turns -0 into 0, which is the same score.
        let bits = |(member, score): (_, f64)| (member, (score + 0.0).to_bits());
        match (self, other) {
            (Self::Set(one), Self::Set(other)) => sorted(one.iter()) == sorted(other.iter()),
            (Self::Hash(one), Self::Hash(other)) => sorted(one.pairs()) == sorted(other.pairs()),
            (Self::SortedSet(one), Self::SortedSet(other)) => {
                sorted(one.scores().map(bits)) == sorted(other.scores().map(bits))
            }
            _ => self == other,
        }
    }

    pub(crate) fn items(&self) -> Option<&Items> {
        match self {
            Self::String(_) => None,
            Self::List(it) | Self::Set(it) | Self::Hash(it) | Self::SortedSet(it) => Some(it),
        }
    }

    /// Adds the next piece of the same collection.
    pub(crate) fn extend(&mut self, piece: &Self) {
        if let Self::List(it) | Self::Set(it) | Self::Hash(it) | Self::SortedSet(it) = self {
            piece.items().into_iter().flat_map(Items::iter).for_each(|item| it.push(item));
        }
    }
}

impl Items {
    /// Adds an item.
    pub fn push(&mut self, item: &[u8]) {
        self.list.push(item);
        self.count += 1;
    }

    /// Adds a member of a sorted set. It counts as two items.
    pub fn push_scored(&mut self, member: &[u8], score: f64) {
        self.list.push_scored(member, score);
        self.count += 2;
    }

    /// The items, in the order they were added.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.elements().iter()
    }

    /// A hash's fields and their values.
    pub fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        self.elements().pairs()
    }

    /// A sorted set's members and their scores.
    pub fn scores(&self) -> impl Iterator<Item = (&[u8], f64)> + Clone {
        self.elements().scores()
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there is no item.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// About the memory that they take in a store.
    pub fn bytes(&self) -> usize {
        self.list.bytes() + self.count * ITEM_BYTES
    }

    pub(super) fn elements(&self) -> Elements<'_> {
        self.list.as_elements()
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Items {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut items = Self::default();
        all.into_iter().for_each(|item| items.push(item.as_ref()));
        items
    }
}
