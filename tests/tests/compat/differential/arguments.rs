//! Random arguments, aimed at the entries and pending rows that exist.
//!
//! No reply may depend on the clock. So IDs lie in the far future, where `*` only counts up and no
//! idempotency record expires, and durations are zero or whole hours.

use rand::prelude::*;
use thalweg_tests::Value;

use super::families;
use super::oracle::Oracle;

pub const KEYS: [&str; 4] = ["a", "b", "c", "odd\\r\\n\\0key"];
pub const FUTURE_MS: u64 = 9_000_000_000_000;
pub const HOUR_MS: u64 = 3_600_000;

/// How an episode deals with the one way in which trims may differ: Redis starts a new node after
/// its last one is emptied, so that its boundaries drift from Thalweg's.
#[derive(Clone, Copy, PartialEq)]
pub enum Nodes {
    /// Each stream fits in one node, and any command goes.
    Single,
    /// Nodes are tiny. Nothing removes a stream's newest entry, and no trim is ACKED.
    Small,
}

/// Makes the commands of one step, about one key.
pub struct Commands<'a> {
    pub rng: &'a mut StdRng,
    oracle: &'a mut Oracle,
    pub key: &'static str,
    pub group: &'static str,
    first_ms: u64,
    pub last_ms: u64,
    pub nodes: Nodes,
    /// Entries from this millisecond on must stay.
    pub kept_from_ms: u64,
}

impl<'a> Commands<'a> {
    pub fn new(rng: &'a mut StdRng, oracle: &'a mut Oracle, nodes: Nodes) -> Self {
        let mut commands = Self {
            rng,
            oracle,
            key: "",
            group: "",
            first_ms: 0,
            last_ms: 0,
            nodes,
            kept_from_ms: if nodes == Nodes::Small { 0 } else { u64::MAX },
        };
        commands.key = commands.any_key();
        commands.group = commands.pick(&["g", "g", "g", "g", "g", "h", "h", "\"\""]);
        let info = commands.ask(&format!("XINFO STREAM {}", commands.key));
        if !info.is_error() {
            // Redis 6.2, which the tests of following use, does not have this.
            if info.items().contains(&Value::bulk("recorded-first-entry-id")) {
                commands.first_ms = milliseconds(info.field("recorded-first-entry-id").text());
            }
            commands.last_ms = milliseconds(info.field("last-generated-id").text());
            if let (Nodes::Small, Value::Array(newest)) = (nodes, info.field("last-entry")) {
                commands.kept_from_ms = milliseconds(newest[0].text());
            }
        }
        commands
    }

    /// Like [`Self::ids`], without those that must stay.
    pub fn ids_to_delete(&mut self) -> Vec<String> {
        let kept_from_ms = self.kept_from_ms;
        let spare = |id: String| {
            if milliseconds(&id) < kept_from_ms { id } else { "5-5".into() }
        };
        self.ids().into_iter().map(spare).collect()
    }

    pub fn ids(&mut self) -> Vec<String> {
        let count = self.rng.random_range(1..5);
        let id = |_| match self.rng.random_range(0..10) {
            0..5 => self.pending_id(),
            5..9 => self.entry_id(),
            _ => self.near_id(),
        };
        (0..count).map(id).collect()
    }

    fn pending_id(&mut self) -> String {
        let start = if self.rng.random_bool(0.3) { "-".into() } else { self.near_id() };
        let found = self.first_id_of(&format!("XPENDING {} {} {start} + 1", self.key, self.group));
        found.unwrap_or_else(|| self.near_id())
    }

    pub fn entry_id(&mut self) -> String {
        self.live_id().unwrap_or_else(|| self.near_id())
    }

    pub fn live_id(&mut self) -> Option<String> {
        let end = if self.rng.random_bool(0.15) { "+".into() } else { self.near_id() };
        self.first_id_of(&format!("XREVRANGE {} {end} - COUNT 1", self.key))
    }

    fn first_id_of(&mut self, query: &str) -> Option<String> {
        match self.ask(query) {
            Value::Array(rows) => rows.first().map(|row| row[0].text().to_owned()),
            _ => None,
        }
    }

    /// An ID in or just around the stream's range, sometimes without its sequence number.
    pub fn near_id(&mut self) -> String {
        let last = self.last_ms.clamp(FUTURE_MS, FUTURE_MS + 1_000_000);
        let first = if self.first_ms < FUTURE_MS { last - 5 } else { self.first_ms.min(last) };
        let ms = self.rng.random_range(first - 2..=last + 1);
        match self.rng.random_range(0..4) {
            3 => ms.to_string(),
            sequence => format!("{ms}-{sequence}"),
        }
    }

    pub fn bound(&mut self, open: &str) -> String {
        match self.rng.random_range(0..5) {
            0..2 => open.into(),
            2..4 => self.near_id(),
            _ => format!("({}", self.near_id()),
        }
    }

    pub fn count(&mut self) -> String {
        let count = self.pick(&["0", "1", "1", "2", "3", "5", "20"]);
        self.maybe(0.8, &format!("COUNT {count}"))
    }

    pub fn retry_count(&mut self) -> String {
        let count = self.pick(&["0", "7", "9223372036854775807"]);
        self.maybe(0.15, &format!("RETRYCOUNT {count}"))
    }

    pub fn min_idle(&mut self) -> u64 {
        self.pick(&[0, 0, 0, HOUR_MS, 3 * HOUR_MS])
    }

    pub fn policy(&mut self) -> &'static str {
        self.pick(&["", "", "KEEPREF", "DELREF", "ACKED", "ACKED"])
    }

    pub fn consumer(&mut self) -> &'static str {
        self.pick(&["w1", "w1", "w2", "w2", "W3", "\"\""])
    }

    pub fn any_key(&mut self) -> &'static str {
        if self.rng.random_bool(0.03) {
            return families::any_key(self.rng);
        }
        KEYS[self.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3])]
    }

    pub fn maybe(&mut self, probability: f64, text: &str) -> String {
        if self.rng.random_bool(probability) { text.into() } else { String::new() }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    pub fn ask(&mut self, line: &str) -> Value {
        self.oracle.ask(line)
    }
}

pub fn milliseconds(id: &str) -> u64 {
    id.split('-').next().and_then(|ms| ms.parse().ok()).expect("an entry ID")
}
