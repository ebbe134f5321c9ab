//! What a run counted.

use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::patience;

/// A histogram of durations, to three significant digits.
pub struct Latencies(Histogram<u64>);

impl Latencies {
    pub fn new() -> Result<Self> {
        Ok(Self(Histogram::new_with_max(patience::LIMIT.as_nanos() as u64, 3)?))
    }

    #[inline]
    pub fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_nanos() as u64);
    }

    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        Ok(self.0.add(&other.0)?)
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn quantile_seconds(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e9
    }
}

pub struct Tally {
    /// Entries whose XADD was answered, or other writes that were.
    pub appended: u64,
    /// Entries returned by reads.
    pub read: u64,
    /// Entries whose acknowledgement was answered.
    pub acknowledged: u64,
    /// From sending each request to reading its reply, but for reads that block.
    pub requests: Latencies,
    /// From sending an XADD to reading its entry in a blocked reader.
    pub deliveries: Latencies,
    pub elapsed: Duration,
}

impl Tally {
    pub fn new() -> Result<Self> {
        Ok(Self {
            appended: 0,
            read: 0,
            acknowledged: 0,
            requests: Latencies::new()?,
            deliveries: Latencies::new()?,
            elapsed: Duration::ZERO,
        })
    }

    /// Adds a run that followed this one.
    pub fn absorb(&mut self, other: &Self) -> Result<()> {
        self.appended += other.appended;
        self.read += other.read;
        self.acknowledged += other.acknowledged;
        self.elapsed += other.elapsed;
        self.requests.absorb(&other.requests)?;
        self.deliveries.absorb(&other.deliveries)
    }

    /// Entries that the run handled; one that was both appended and read counts once.
    pub fn entries(&self) -> u64 {
        self.appended.max(self.read)
    }
}
