//! The most recent refusals, for ACL LOG.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

/// As in Redis, a refusal is counted with an equal one among this many of the newest...
const GROUPED_ENTRIES: usize = 10;
/// ...that last happened no longer ago than this.
const GROUPED_TIME: Duration = Duration::from_secs(60);
/// Anyone can cause entries, so a longer key, channel or name is cut short.
const MAX_NAME_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Auth,
    Command,
    Key,
    Channel,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auth => "auth",
            Self::Command => "command",
            Self::Key => "key",
            Self::Channel => "channel",
        }
    }
}

/// What was refused to whom.
#[derive(Clone, PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    /// `toplevel`, `multi` or `lua`.
    pub context: &'static str,
    pub object: Vec<u8>,
    pub user: Vec<u8>,
}

impl Refusal {
    pub fn new(reason: Reason, context: &'static str, object: &[u8], user: &[u8]) -> Self {
        let shortened = |name: &[u8]| name[..name.len().min(MAX_NAME_BYTES)].to_vec();
        Self { reason, context, object: shortened(object), user: shortened(user) }
    }
}

#[derive(Clone)]
pub struct LogEntry {
    pub id: u64,
    pub refusal: Refusal,
    pub count: u64,
    pub created: SystemTime,
    pub updated: SystemTime,
    /// The latest client's line of CLIENT LIST.
    pub client: String,
}

#[derive(Default)]
pub struct AclLog(Mutex<State>);

#[derive(Default)]
struct State {
    /// Newest first.
    entries: VecDeque<LogEntry>,
    next_id: u64,
    /// Refusals since the start, by reason. As in Redis, nothing resets them.
    totals: [u64; 4],
}

impl AclLog {
    pub fn record(&self, refusal: Refusal, client: String, now: SystemTime, max_entries: usize) {
        let state = &mut *self.0.lock();
        state.totals[refusal.reason as usize] += 1;
        let is_same = |entry: &LogEntry| {
            let age = now.duration_since(entry.updated).unwrap_or_default();
            entry.refusal == refusal && age <= GROUPED_TIME
        };
        let place = state.entries.iter().take(GROUPED_ENTRIES).position(is_same);
        let (id, count, created) = match place.and_then(|place| state.entries.remove(place)) {
            Some(earlier) => (earlier.id, earlier.count + 1, earlier.created),
            None => {
                state.next_id += 1;
                (state.next_id - 1, 1, now)
            }
        };
        state.entries.push_front(LogEntry { id, refusal, count, created, updated: now, client });
        state.entries.truncate(max_entries);
    }

    pub fn newest(&self, count: usize) -> Vec<LogEntry> {
        self.0.lock().entries.iter().take(count).cloned().collect()
    }

    pub fn clear(&self) {
        self.0.lock().entries.clear();
    }

    pub fn total(&self, reason: Reason) -> u64 {
        self.0.lock().totals[reason as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_refusals_are_grouped_until_a_minute_passes_without_one() {
        let log = AclLog::default();
        for second in [0, 50, 110, 171] {
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
            log.record(Refusal::new(Reason::Key, "multi", b"k", b"u"), String::new(), now, 5);
        }
        let entries = Vec::from_iter(log.newest(5).iter().map(|it| (it.id, it.count)));
        assert_eq!(entries, [(1, 1), (0, 3)]);
    }
}
