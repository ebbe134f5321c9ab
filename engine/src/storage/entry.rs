//! One entry, as readers see it.

use std::fmt;
use std::sync::Arc;

use crate::format::{Block, PackedFields, Pairs};
use crate::types::{DeadLetterSource, Id};

/// An entry: an ID and its fields. It shares the decoded block that it came
/// from, so cloning is cheap, and keeping it keeps that block in memory.
#[derive(Clone)]
pub struct Entry {
    block: Arc<Block>,
    index: usize,
}

impl Entry {
    /// The entry at `ordinal`, which `block` holds.
    pub(crate) fn new(block: Arc<Block>, ordinal: u64) -> Self {
        Self { index: block.index_of(ordinal), block }
    }

    /// The entry's ID.
    #[inline]
    pub fn id(&self) -> Id {
        self.block.ids()[self.index]
    }

    /// The names and values, in the order they were appended. A name may repeat.
    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields(self.block.fields(self.index).pairs())
    }

    /// The value of the first field called `name`.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.fields().find(|(field, _)| *field == name.as_ref()).map(|(_, value)| value)
    }

    /// As [`get`](Self::get), as text; `None` also if the value is not UTF-8.
    pub fn get_str(&self, name: impl AsRef<[u8]>) -> Option<&str> {
        str::from_utf8(self.get(name)?).ok()
    }

    /// Where a [dead letter](crate::GroupPolicy::dead_letter) came from: one source
    /// for each time it was moved, the latest first. Other entries have none.
    ///
    /// The store writes these fields after the entry's own, so a producer cannot
    /// hide or alter a true source. It can make up further ones.
    pub fn dead_letter_sources(&self) -> Vec<DeadLetterSource> {
        DeadLetterSource::all_in(&Vec::from_iter(self.fields()))
    }

    pub(crate) fn packed(&self) -> PackedFields<'_> {
        self.block.fields(self.index)
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() && self.fields().eq(other.fields())
    }
}

impl Eq for Entry {}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.id(), self.fields())
    }
}

/// An iterator over an [`Entry`]'s names and values.
#[derive(Clone)]
pub struct Fields<'a>(Pairs<'a>);

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Fields<'_> {}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |bytes| String::from_utf8_lossy(bytes);
        f.debug_map().entries(self.clone().map(|(name, value)| (text(name), text(value)))).finish()
    }
}
