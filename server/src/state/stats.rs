//! The counts behind INFO and the metrics.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

use super::histogram::Histogram;

/// Room for every row of the command table, subcommands included.
pub const MAX_COMMANDS: usize = 320;

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }
}

#[derive(Debug, Default)]
pub struct CommandStats {
    /// Runs, failed ones included.
    pub calls: Histogram,
    pub failed_calls: Counter,
    /// Requests that were refused before they could run.
    pub rejected_calls: Counter,
}

#[derive(Debug)]
pub struct Stats {
    pub started: Instant,
    pub connections: Counter,
    pub rejected_connections: Counter,
    pub received_bytes: Counter,
    pub sent_bytes: Counter,
    /// Clients dropped for sending more than `client-query-buffer-limit`.
    pub input_overflows: Counter,
    /// Clients dropped for not reading their replies.
    pub write_timeouts: Counter,
    pub commands_last_second: Counter,
    /// The store's count of expired streams at the last reset.
    pub expired_before_reset: Counter,
    /// How long runs have held the engine's state lock.
    pub run_lock_nanos: Counter,
    /// How long replies have waited for their commits.
    pub commit_waits: Histogram,
    commands: [CommandStats; MAX_COMMANDS],
    errors: Mutex<BTreeMap<String, u64>>,
}

impl Stats {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            connections: Counter::default(),
            rejected_connections: Counter::default(),
            received_bytes: Counter::default(),
            sent_bytes: Counter::default(),
            input_overflows: Counter::default(),
            write_timeouts: Counter::default(),
            commands_last_second: Counter::default(),
            expired_before_reset: Counter::default(),
            run_lock_nanos: Counter::default(),
            commit_waits: Histogram::default(),
            commands: std::array::from_fn(|_| CommandStats::default()),
            errors: Mutex::default(),
        }
    }

    /// The counts of the command numbered `id` in the table.
    #[inline]
    pub fn command(&self, id: usize) -> &CommandStats {
        &self.commands[id]
    }

    pub fn total_commands(&self) -> u64 {
        self.commands.iter().map(|stats| stats.calls.count()).sum()
    }

    /// Counts an error reply under its code. Codes never come from clients, so
    /// there are few.
    pub fn count_error(&self, line: &[u8]) {
        let code = line.split(|&byte| byte == b' ').next().unwrap_or_default();
        let code = String::from_utf8_lossy(code).into_owned();
        *self.errors.lock().entry(code).or_default() += 1;
    }

    /// How many error replies have had each code.
    pub fn errors(&self) -> BTreeMap<String, u64> {
        self.errors.lock().clone()
    }

    /// Clears the copies of a store's counters, since the next store counts from zero.
    pub(super) fn forget_store(&self) {
        self.expired_before_reset.set(0);
    }

    pub(super) fn reset(&self) {
        let of_commands =
            self.commands.iter().flat_map(|stats| [&stats.failed_calls, &stats.rejected_calls]);
        let others = [
            &self.connections,
            &self.rejected_connections,
            &self.received_bytes,
            &self.sent_bytes,
            &self.input_overflows,
            &self.write_timeouts,
            &self.run_lock_nanos,
        ];
        of_commands.chain(others).for_each(|count| count.set(0));
        self.commands.iter().for_each(|stats| stats.calls.reset());
        self.commit_waits.reset();
        self.errors.lock().clear();
    }
}
