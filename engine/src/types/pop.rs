//! Taking from the ends of lists and sorted sets.

use std::ops::Range;

use super::{KeyType, Name};

/// An end of a list or a sorted set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// The first index, or the lowest score.
    Front,
    /// The last index, or the highest score.
    Back,
}

impl End {
    /// The ranks of up to `count` elements at this end of `len`.
    pub(crate) fn ranks(self, count: usize, len: usize) -> Range<usize> {
        match self {
            Self::Front => 0..count.min(len),
            Self::Back => len.saturating_sub(count)..len,
        }
    }

    /// Goes through `items` from this end.
    pub(crate) fn walk<T>(
        self,
        mut items: impl DoubleEndedIterator<Item = T>,
    ) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || match self {
            Self::Front => items.next(),
            Self::Back => items.next_back(),
        })
    }
}

/// What to take from a key.
#[derive(Debug, Clone)]
pub enum Pop {
    /// Elements of a list.
    List {
        /// Where to take them.
        end: End,
        /// The most to take.
        count: usize,
    },
    /// Members of a sorted set.
    SortedSet {
        /// Where to take them.
        end: End,
        /// The most to take.
        count: usize,
    },
    /// One element of a list, which the same commit pushes onto a list.
    Move {
        /// Where to take it.
        from: End,
        /// The key to push it onto, in the same database. It may be the key that it came from.
        destination: Name,
        /// Where to put it.
        to: End,
    },
}

impl Pop {
    pub(crate) fn key_type(&self) -> KeyType {
        match self {
            Self::List { .. } | Self::Move { .. } => KeyType::List,
            Self::SortedSet { .. } => KeyType::SortedSet,
        }
    }
}

/// What a pop took.
#[derive(Debug)]
pub struct Popped {
    /// The key that it took from.
    pub key: Name,
    /// The elements, the outermost first.
    pub elements: Vec<Name>,
    /// Their scores. This is empty if they are a list's.
    pub scores: Vec<f64>,
}
