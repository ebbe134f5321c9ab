//! What the scrubber shares with the rest of the store: its pace, and what it has found.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use crate::error::Damage;
use crate::runtime::{Core, Notifier};
use crate::sync::Mutex;
use crate::types::time::millis;

/// How scrubbing stands.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ScrubReport {
    /// When the pass that is under way began, perhaps before a restart.
    pub running_since: Option<SystemTime>,
    /// When a pass last ended. It survives restarts.
    pub last_completed: Option<SystemTime>,
    /// Bytes read since the store was opened.
    pub read_bytes: u64,
    /// Damaged files that have ever been found, mended or not. It survives restarts.
    pub found: u64,
    /// Files that are damaged now.
    pub damaged_files: u64,
    /// The first damage in each of those files, for up to ten of them.
    pub damage: Vec<Damage>,
}

#[derive(Default)]
pub(crate) struct ScrubControl {
    /// Bytes a second. Scrubbing is off at 0.
    rate: AtomicU64,
    interval_ms: AtomicU64,
    is_stopped: AtomicBool,
    /// Set while the store may lack files for a good reason.
    is_held: AtomicBool,
    /// Whether some finding is in a segment or a tail file, which memory cannot mend.
    pub(super) has_damaged_blocks: AtomicBool,
    pub(super) report: Mutex<ScrubReport>,
    pub(super) wakeup: Notifier,
}

impl ScrubControl {
    pub fn hold(&self, is_held: bool) {
        self.is_held.store(is_held, Relaxed);
        self.wakeup.notify();
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        self.wakeup.notify();
    }

    /// The rate in force, unless the scrubber must not read.
    pub(super) fn rate(&self) -> Option<u64> {
        let is_halted = self.is_stopped.load(Relaxed) || self.is_held.load(Relaxed);
        Some(self.rate.load(Relaxed)).filter(|rate| *rate > 0 && !is_halted)
    }

    pub(super) fn interval_ms(&self) -> u64 {
        self.interval_ms.load(Relaxed)
    }

    /// Waits for as long as `bytes` take, at a rate that may change meanwhile. Returns false as
    /// soon as the scrubber must not read.
    pub(super) fn wait_for(&self, bytes: u64) -> bool {
        let started = Instant::now();
        while let Some(rate) = self.rate() {
            let time = Duration::from_secs_f64(bytes as f64 / rate as f64);
            match time.saturating_sub(started.elapsed()) {
                Duration::ZERO => return true,
                left => self.wakeup.wait(left),
            }
        }
        false
    }
}

impl Core {
    pub fn set_scrubbing(&self, bytes_per_second: u64, interval: Duration) {
        self.scrub.rate.store(bytes_per_second, Relaxed);
        self.scrub.interval_ms.store(millis(interval).max(1), Relaxed);
        self.scrub.wakeup.notify();
    }

    pub fn scrub_report(&self) -> ScrubReport {
        let mut report = self.scrub.report.lock().clone();
        report.running_since.take_if(|_| self.scrub.rate().is_none());
        report
    }

    /// Whether scrubbing knows of damage that only another copy of the store can mend.
    pub fn has_damaged_blocks(&self) -> bool {
        self.scrub.has_damaged_blocks.load(Relaxed)
    }
}
