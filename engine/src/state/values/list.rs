//! Lists.

use std::ops::Range;

use super::node::Place;
use super::packed::Entry;
use super::tree::Tree;

#[derive(Debug, Clone, Default)]
pub(crate) struct List(Tree<()>);

impl List {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.bytes()
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        self.0.get(Place::Rank(index)).map(|it| it.value)
    }

    /// The elements at those of `indexes` that exist.
    pub fn range(
        &self,
        indexes: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        self.0.range(indexes).map(|it| it.value)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    pub(super) fn insert(&mut self, index: usize, element: &[u8]) {
        self.0.insert_at(index, Entry::new((), &[], element));
    }

    pub(super) fn set(&mut self, index: usize, element: &[u8]) {
        self.0.put(Place::Rank(index), Entry::new((), &[], element), |_| ());
    }

    pub(super) fn remove_range(&mut self, indexes: Range<usize>) {
        self.0.remove_range(indexes);
    }
}
