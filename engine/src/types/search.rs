//! The arguments of a search by field.

use super::Name;

/// What [`Stream::search`](crate::Stream::search) looks for.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SearchOptions {
    pub(crate) fields: Vec<(Name, Name)>,
    pub(crate) reverse: bool,
    pub(crate) count: Option<usize>,
}

impl SearchOptions {
    /// Matches every entry, oldest first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Matches only entries with a field called `name` that has exactly this value. Where an entry
    /// repeats the name, any of its values counts. A search may have up to 64 such conditions, and
    /// an entry must meet them all.
    pub fn field(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.fields.push((Name::new(name), Name::new(value)));
        self
    }

    /// Searches from the newest entry to the oldest.
    pub fn reverse(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Ends a page at `count` matches, which must be at least one.
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }
}
