//! The arguments of trims and deletes.

use super::Id;

/// What removing an entry means for the groups that refer to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum References {
    /// The entry goes, and its ID stays pending wherever it is (`KEEPREF`).
    #[default]
    Keep,
    /// The entry goes, and its ID leaves every pending list (`DELREF`).
    Delete,
    /// The entry goes only if every group has read and acknowledged it (`ACKED`).
    Acked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Threshold {
    MaxLen(u64),
    MinId(Id),
    /// The entries before this ordinal.
    Before(u64),
}

/// Which of a stream's oldest entries to remove.
///
/// ```
/// use thalweg::{References, Trim};
///
/// let trim = Trim::max_len(1000).approximate().references(References::Acked);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Trim {
    pub(crate) threshold: Threshold,
    pub(crate) approximate: bool,
    pub(crate) limit: Option<u64>,
    pub(crate) references: References,
}

impl Trim {
    fn new(threshold: Threshold) -> Self {
        Self { threshold, approximate: false, limit: None, references: References::Keep }
    }

    /// Keeps the newest `len` entries.
    pub fn max_len(len: u64) -> Self {
        Self::new(Threshold::MaxLen(len))
    }

    /// Keeps the entries from `id` on.
    pub fn min_id(id: Id) -> Self {
        Self::new(Threshold::MinId(id))
    }

    pub(crate) fn before(ordinal: u64) -> Self {
        Self::new(Threshold::Before(ordinal))
    }

    /// Removes only whole [nodes](crate::Settings::node_entries), and at most 100 of them, so
    /// more entries may stay than the threshold asks for.
    pub fn approximate(self) -> Self {
        Self { approximate: true, ..self }
    }

    /// Makes the trim approximate, and stops it before the node that would take
    /// it past `entries` removed. `u64::MAX` lifts the limit.
    pub fn limit(self, entries: u64) -> Self {
        Self { approximate: true, limit: Some(entries), ..self }
    }

    /// Sets how the trim treats entries that groups still refer to.
    pub fn references(self, references: References) -> Self {
        Self { references, ..self }
    }
}
