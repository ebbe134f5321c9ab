//! Looking through values of any type and size, a bounded part at a time.

use std::ops::Bound;

use crate::api::{Database, Key};
use crate::error::Result;
use crate::ops::KeySummary;
pub use crate::ops::{Clipped, Contents, Element, Excerpt, Window};
use crate::state::Listing;
use crate::types::Name;

/// The keys of a database's values at one moment. It holds no lock, but the values that are
/// changed or removed meanwhile keep their memory until it is dropped.
#[derive(Debug)]
pub struct ValueListing(Listing);

impl Database {
    /// The keys of its values as they are now. This takes no time, however many they are.
    pub fn value_listing(&self) -> Result<ValueListing> {
        self.session.run(|op| op.value_listing(self.index)).map(ValueListing)
    }
}

impl ValueListing {
    /// The values whose keys are in `range`, in byte order or in its reverse. Finding the first
    /// goes through every key in the listing.
    pub fn range<'a>(
        &'a self,
        range: (Bound<&'a Name>, Bound<&'a Name>),
        from_end: bool,
    ) -> impl Iterator<Item = (&'a [u8], KeySummary)> {
        let rows = self.0.range(Listing::bounds(range), from_end);
        rows.map(|(key, held)| (key, KeySummary::of_value(key, held)))
    }
}

impl Key {
    /// Copies a part of the key's value, if it holds one. A stream is an error.
    pub fn excerpt(&self, window: Window) -> Result<Option<Excerpt>> {
        self.session.run(|op| op.excerpt(&self.key, window))
    }
}
