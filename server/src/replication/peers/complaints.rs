//! Warnings about peers, which are tried again many times a second and must not flood the log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const QUIET_TIME: Duration = Duration::from_secs(60);
/// The most warnings in that time, since anyone who can connect can cause one.
const MAX_WARNINGS: usize = 64;

#[derive(Default)]
pub(super) struct Complaints(Mutex<BTreeMap<String, Instant>>);

impl Complaints {
    /// Logs `text`, unless it has been logged lately.
    pub fn warn(&self, text: String) {
        let mut recent = self.0.lock();
        recent.retain(|_, logged_at| logged_at.elapsed() < QUIET_TIME);
        if recent.len() < MAX_WARNINGS && !recent.contains_key(&text) {
            tracing::warn!("{text}");
            recent.insert(text, Instant::now());
        }
    }
}
