//! Entry IDs, and ranges of them.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::str::FromStr;

/// An entry's ID, written `ms-seq`. IDs rise along a stream.
///
/// ```
/// use thalweg::Id;
///
/// let id: Id = "1700000000000-3".parse().unwrap();
/// assert_eq!(id.next(), Some(Id::new(1_700_000_000_000, 4)));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    /// For generated IDs, the Unix time of the append in milliseconds.
    pub ms: u64,
    /// Orders the entries that share `ms`.
    pub seq: u64,
}

impl Id {
    /// `0-0`, which is below every entry.
    pub const MIN: Self = Self::new(0, 0);
    /// The highest possible ID.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// The ID `ms-seq`.
    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    /// The lowest ID above this one.
    pub fn next(self) -> Option<Self> {
        match self.seq.checked_add(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_add(1)?, 0)),
        }
    }

    /// The highest ID below this one.
    pub fn previous(self) -> Option<Self> {
        match self.seq.checked_sub(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_sub(1)?, u64::MAX)),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ms, self.seq)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text is neither `ms-seq` nor `ms`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("an ID is two unsigned 64-bit numbers joined by a dash")]
#[non_exhaustive]
pub struct ParseIdError;

impl FromStr for Id {
    type Err = ParseIdError;

    /// Reads `ms-seq`, or `ms` as `ms-0`.
    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        let (ms, seq) = text.split_once('-').unwrap_or((text, "0"));
        match (ms.parse(), seq.parse()) {
            (Ok(ms), Ok(seq)) => Ok(Self::new(ms, seq)),
            _ => Err(ParseIdError),
        }
    }
}

/// An inclusive range of IDs; empty when `first` is above `last`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct IdRange {
    pub first: Id,
    pub last: Id,
}

impl IdRange {
    pub fn new(range: impl RangeBounds<Id>) -> Self {
        let first = match range.start_bound() {
            Bound::Included(id) => Some(*id),
            Bound::Excluded(id) => id.next(),
            Bound::Unbounded => Some(Id::MIN),
        };
        let last = match range.end_bound() {
            Bound::Included(id) => Some(*id),
            Bound::Excluded(id) => id.previous(),
            Bound::Unbounded => Some(Id::MAX),
        };
        let (first, last) = first.zip(last).unwrap_or((Id::MAX, Id::MIN));
        Self { first, last }
    }

    pub fn after(id: Id) -> Self {
        Self::new((Bound::Excluded(id), Bound::Unbounded))
    }
}
