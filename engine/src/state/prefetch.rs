//! Brings what an append needs into the processor's cache, for many streams at once.
//!
//! An append goes from a key's hash to a number, a stream and the end of its entries. Among
//! thousands of streams each step is a cache miss that must wait for the one before.
//! Taking one step for every stream before the next step lets the misses overlap.
//! `values/prefetch.rs` does the same for values.

use std::hint::black_box;
use std::slice;
use std::sync::Arc;

use smallvec::SmallVec;

use super::cache::prefetch;
use super::extents::{Extents, Place};
use super::store::State;

/// More streams than this at once would push each other out of the cache.
pub(crate) const PREFETCHED_KEYS: usize = 64;
/// Fewer streams than this stay in the cache by themselves.
const MANY_STREAMS: u64 = 512;

pub(super) type Batch<T> = SmallVec<[T; PREFETCHED_KEYS]>;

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

    pub fn prefetch(&self, database: u8, coming: &[Upcoming]) {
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
        self.prefetch_streams(numbers.into_iter().flatten());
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
        for extent in &extents {
            black_box((extent.span.first, extent.span.last_id, extent.is_in_memory()));
        }
        let blocks = extents.iter().filter_map(|extent| match &extent.place {
            Place::Memory(block) => Some(block),
            Place::Stored(_) => None,
        });
        for block in blocks.clone() {
            black_box((Arc::strong_count(block), block.heap_bytes()));
        }
        for block in blocks {
            black_box(block.touch_for_append());
        }
    }
}
