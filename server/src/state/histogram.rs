//! A histogram of durations that any thread can add to without a lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The upper bounds of the buckets, in microseconds. One more bucket takes what is longer.
const BOUNDS: [u64; 16] = [
    10, 25, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000,
    1_000_000, 10_000_000,
];

#[derive(Debug, Default)]
#[repr(C)] // The sum shares a cache line with the first buckets.
pub struct Histogram {
    nanoseconds: AtomicU64,
    buckets: [AtomicU64; BOUNDS.len() + 1],
}

impl Histogram {
    #[inline]
    pub fn record(&self, took: Duration) {
        self.record_many(1, took);
    }

    /// Records `count` durations of the same length.
    #[inline]
    pub fn record_many(&self, count: u64, took: Duration) {
        let nanoseconds = took.as_nanos() as u64;
        // Most commands are in the first bucket, so this beats a binary search.
        let bucket = BOUNDS.iter().take_while(|bound| **bound * 1000 < nanoseconds).count();
        self.buckets[bucket].fetch_add(count, Relaxed);
        self.nanoseconds.fetch_add(count * nanoseconds, Relaxed);
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.load(Relaxed)).sum()
    }

    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    /// Each bound in seconds, up to infinity, with the number of durations that were no longer.
    pub fn cumulative(&self) -> impl Iterator<Item = (f64, u64)> {
        let bounds = BOUNDS.iter().map(|bound| *bound as f64 / 1e6).chain([f64::INFINITY]);
        bounds.zip(self.buckets.iter().scan(0, |count, bucket| {
            *count += bucket.load(Relaxed);
            Some(*count)
        }))
    }

    pub(super) fn reset(&self) {
        self.buckets.iter().chain([&self.nanoseconds]).for_each(|count| count.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_bucket_and_the_last_bucket_has_none() {
        let histogram = Histogram::default();
        for nanoseconds in [0, 10_000, 10_001, 60_000_000_000] {
            histogram.record(Duration::from_nanos(nanoseconds));
        }
        let buckets = Vec::from_iter(histogram.cumulative());
        assert_eq!(buckets[..2], [(0.00001, 2), (0.000025, 3)]);
        assert_eq!(buckets[15..], [(10.0, 3), (f64::INFINITY, 4)]);
        assert_eq!((histogram.count(), histogram.total().as_nanos()), (4, 60_000_020_001));
    }
}
