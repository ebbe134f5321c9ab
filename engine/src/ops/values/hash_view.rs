//! What reads of hashes return.

use std::sync::Arc;

use crate::state::Map;

/// A field's name and value.
pub(super) type Field<'a> = (&'a [u8], &'a [u8]);

/// A hash as it was at one moment. It shares the hash's nodes, so it is made in constant time.
/// A missing key gives an empty one.
#[derive(Debug, Clone)]
pub struct HashView(pub(super) Option<Arc<Map>>);

impl HashView {
    /// The number of fields.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |map| map.len())
    }

    /// Whether the key held nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// A field's value.
    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.0.as_ref()?.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Field<'_>> {
        self.0.iter().flat_map(|map| map.iter())
    }

    /// The next cursor, and about `count` fields from `cursor` on. A small hash comes whole.
    pub fn scan(&self, cursor: u64, count: usize) -> (u64, Vec<Field<'_>>) {
        self.0.as_ref().map(|map| map.scan(cursor, count)).unwrap_or_default()
    }
}
