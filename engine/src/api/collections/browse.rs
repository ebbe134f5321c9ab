//! Looking through values of any type and size, a bounded part at a time.

use std::ops::RangeBounds;

use crate::api::{Database, Key};
use crate::error::Result;
pub use crate::ops::{Clipped, Contents, Element, Excerpt, ListedValue, Window};
use crate::types::Name;

impl Database {
    /// The first few hundred keys of values in `range`, in byte order; fewer if they are long.
    /// Only a range without values gives none.
    pub fn first_values(&self, range: impl RangeBounds<Name>) -> Result<Vec<ListedValue>> {
        let range = (range.start_bound(), range.end_bound());
        self.session.run(|op| op.list_values(self.index, range, false))
    }

    /// As [`first_values`](Self::first_values), but backwards from the end of `range`.
    pub fn last_values(&self, range: impl RangeBounds<Name>) -> Result<Vec<ListedValue>> {
        let range = (range.start_bound(), range.end_bound());
        self.session.run(|op| op.list_values(self.index, range, true))
    }
}

impl Key {
    /// Copies a part of the key's value, if it holds one. A stream is an error.
    pub fn excerpt(&self, window: Window) -> Result<Option<Excerpt>> {
        self.session.run(|op| op.excerpt(&self.key, window))
    }
}
