//! Brings what an append needs into the processor's cache, for many streams at once.
//!
//! An append goes from a key's hash to a number, a stream and the end of its entries. Among
//! many streams each step is a cache miss that must wait for the one before.
//! Taking one step for every stream before the next step lets the misses overlap.
//! `values/prefetch.rs` does the same for values.

use std::slice;

use smallvec::SmallVec;

use super::cache::{prefetch, prefetch_for_append};
use super::extents::{Extents, Place};
use super::store::State;

/// More streams than this at once would push each other out of the cache.
pub(crate) const PREFETCHED_KEYS: usize = 64;
/// With fewer streams than this, prefetching gains nothing: a run appends to each several times,
/// and the first append loads it into the cache.
const MANY_STREAMS: u64 = 16;

pub(crate) type Batch<T> = SmallVec<[T; PREFETCHED_KEYS]>;

/// What an operation is about to use. A wrong guess costs only time.
#[derive(Debug, Clone, Copy, Default)]
pub struct Upcoming<'a> {
    /// The key.
    pub key: &'a [u8],
    /// The field or member, or for a string what it is set to.
    pub element: Option<&'a [u8]>,
    /// The score that the member will be given.
    pub score: Option<f64>,
}

impl State {
    pub fn gains_from_prefetch(&self, database: u8) -> bool {
        self.keyspace(database).len() >= MANY_STREAMS
            || self.values.table(database).gains_from_prefetch()
    }

    /// Returns the stream that each key is likely to have.
    pub fn prefetch(&self, database: u8, coming: &[Upcoming]) -> Batch<Option<u64>> {
        let (keyspace, table) = (self.keyspace(database), self.values.table(database));
        // A stream with the same hash is taken for the one that is meant, so that finding its
        // number does not wait for the stream itself.
        let hash = |it: &Upcoming| if keyspace.len() > 0 { keyspace.hash(it.key) } else { 0 };
        let hashes: Batch<_> = coming.iter().map(hash).collect();
        let numbers: Batch<_> = hashes.iter().map(|it| keyspace.find(*it, |_| true)).collect();
        if table.gains_from_prefetch() {
            let others = coming.iter().zip(&numbers).filter(|(_, number)| number.is_none());
            table.prefetch(others.map(|(it, _)| it));
        }
        self.prefetch_streams(numbers.iter().copied().flatten());
        numbers
    }

    fn prefetch_streams(&self, numbers: impl Iterator<Item = u64>) {
        let streams: Batch<_> = numbers.filter_map(|number| self.stream(number)).collect();
        streams.iter().for_each(|stream| prefetch(slice::from_ref(*stream)));
        let mut unpacked = Batch::<&Extents>::new();
        for stream in streams {
            match stream.extents.packed() {
                Some(packed) => packed.open.prefetch(),
                None => unpacked.push(&stream.extents),
            }
        }
        let extents: Batch<_> = unpacked.iter().filter_map(|it| it.list().back()).collect();
        extents.iter().for_each(|extent| prefetch(slice::from_ref(*extent)));
        let blocks = extents.iter().filter_map(|extent| match &extent.place {
            Place::Memory(block) => Some(&**block),
            Place::Stored(_) => None,
        });
        blocks.clone().for_each(|block| prefetch(slice::from_ref(block)));
        for block in blocks {
            prefetch(&block.last_names()[..block.last_names().len().min(128)]);
            prefetch_for_append(block);
        }
    }
}
