//! Segments' indexes and gap maps, under one budget.

use std::sync::Arc;

use super::cache::Cache;
use super::segment_index::SegmentIndex;
use crate::format::{FileId, GapMap};

pub(super) struct IndexCache {
    cache: Cache<(FileId, Kind), Cached>,
    /// No gap map counts for more. Nearly every operation in its segment needs it, so one that did
    /// not fit would be read again for each.
    heaviest_gaps: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Index,
    Gaps,
}

#[derive(Clone)]
pub(super) enum Cached {
    Index(Arc<SegmentIndex>),
    Gaps(Arc<GapMap>),
}

impl IndexCache {
    pub fn new(budget: usize) -> Self {
        Self { cache: Cache::new(budget), heaviest_gaps: (budget / 4).max(1) }
    }

    pub fn weight(&self) -> usize {
        self.cache.weight()
    }

    pub fn index(&mut self, file: FileId) -> Option<Arc<SegmentIndex>> {
        let Cached::Index(index) = self.cache.get(&(file, Kind::Index))? else { return None };
        Some(index)
    }

    pub fn gaps(&mut self, file: FileId) -> Option<Arc<GapMap>> {
        let Cached::Gaps(gaps) = self.cache.get(&(file, Kind::Gaps))? else { return None };
        Some(gaps)
    }

    /// Returns what was evicted, as [`Cache::insert`] does.
    #[must_use]
    pub fn keep_index(&mut self, file: FileId, index: Arc<SegmentIndex>) -> Vec<Cached> {
        let weight = index.heap_bytes();
        self.cache.insert((file, Kind::Index), Cached::Index(index), weight)
    }

    #[must_use]
    pub fn keep_gaps(&mut self, file: FileId, gaps: Arc<GapMap>) -> Vec<Cached> {
        let weight = gaps.heap_bytes().min(self.heaviest_gaps);
        self.cache.insert((file, Kind::Gaps), Cached::Gaps(gaps), weight)
    }

    pub fn remove(&mut self, file: FileId) -> [Option<Cached>; 2] {
        [Kind::Index, Kind::Gaps].map(|kind| self.cache.remove(&(file, kind)))
    }
}
