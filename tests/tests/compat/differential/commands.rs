//! Well-formed random stream commands.

use rand::prelude::*;
use thalweg_tests::Value;

use super::arguments::{Commands, FUTURE_MS, HOUR_MS, Nodes, milliseconds};

impl<'a> Commands<'a> {
    /// Lifts the key's last ID into the future, so that a `*` after it is predictable.
    pub fn future_append(&self) -> String {
        format!("XADD {} {FUTURE_MS}-1 f v", self.key)
    }

    /// Any command. `destructiveness` weighs those that remove data, so that streams can grow long.
    pub fn any(&mut self, destructiveness: u32) -> String {
        type Maker<'a> = fn(&mut Commands<'a>) -> String;
        let makers: [(u32, Maker<'a>); 16] = [
            (200, Self::append),
            (5 * destructiveness, Self::trimming_append),
            (3 * destructiveness, Self::trim),
            (8 * destructiveness, Self::delete),
            (50, Self::range),
            (30, |this| this.read("")),
            (100, |this| this.read_group("")),
            (50, Self::acknowledge),
            (30, Self::release),
            (50, Self::claim),
            (30, Self::auto_claim),
            (40, Self::pending),
            (60, Self::manage_group),
            (50, Self::info),
            (30, Self::configure),
            (destructiveness / 8, |this| format!("XADD {} {1}-{1} f v", this.key, u64::MAX - 1)),
        ];
        let chosen = makers.choose_weighted(self.rng, |maker| maker.0).expect("positive weights");
        chosen.1(self)
    }

    pub fn blocking_read(&mut self) -> String {
        if self.rng.random_bool(0.4) { self.read("BLOCK 0") } else { self.read_group("BLOCK 0") }
    }

    fn append(&mut self) -> String {
        self.append_with("")
    }

    fn trimming_append(&mut self) -> String {
        let trim = self.trim_clause();
        self.append_with(&trim)
    }

    fn append_with(&mut self, trim: &str) -> String {
        let key = self.key;
        let next_ms = self.last_ms.max(FUTURE_MS).saturating_add(self.rng.random_range(0..3));
        let id = match self.rng.random_range(0..100) {
            0..30 => format!("{next_ms}-{}", self.rng.random_range(0..3)),
            30..55 => format!("{next_ms}-*"),
            55..62 => format!("{next_ms}"),
            62..78 => "*".into(),
            // When such an append fails, Redis counts its producer until the next sweep.
            78..93 if self.last_ms == u64::MAX => "*".into(),
            78..86 => format!("IDMP {} i{} *", self.pick(&["p", "q"]), self.rng.random_range(0..8)),
            86..93 => format!("IDMPAUTO {} *", self.pick(&["p", "q"])),
            93..95 => format!("{next_ms}-{}", u64::MAX - self.rng.random_range(0..2)),
            95..97 => self.pick(&["0", "0-*", "0-1", "1", "2-5"]).into(),
            _ => self.near_id(),
        };
        format!("XADD {key} {} {trim} {id} {}", self.maybe(0.05, "NOMKSTREAM"), self.fields())
    }

    fn fields(&mut self) -> String {
        match self.rng.random_range(0..20) {
            0..10 => format!(
                "price {} volume {}",
                self.rng.random_range(9000..9999),
                self.rng.random::<u8>()
            ),
            10..15 => self.pick(&["a 1 b 2", "b 2 a 1", "a 1 a 1", "a 1", "ab c", "a bc"]).into(),
            15..19 => self
                .pick(&["\"\" \"\"", "n -0 m 007", "n -5 m 18446744073709551616", "\\0\\r\\n é\\s"])
                .into(),
            _ => format!("body {}", "xyz".repeat(self.rng.random_range(1..400))),
        }
    }

    fn trim(&mut self) -> String {
        let key = self.key;
        format!("XTRIM {key} {}", self.trim_clause())
    }

    fn trim_clause(&mut self) -> String {
        let (operator, limit) = match self.rng.random_range(0..6) {
            0..3 => (self.pick(&["", "="]), String::new()),
            3..5 => ("~", String::new()),
            _ => ("~", format!("LIMIT {}", self.rng.random_range(0..12))),
        };
        let threshold = if self.rng.random() {
            let length = match self.ask(&format!("XLEN {}", self.key)) {
                Value::Integer(length) => length,
                _ => 0,
            };
            let removed = self.pick(&[-1, 0, 1, 1, 2, 3, 5, 8, 13, length / 2, length]);
            let shorter = (length - removed).max((self.nodes == Nodes::Small).into());
            format!("MAXLEN {operator} {shorter}")
        } else if operator == "~" {
            // Redis judges a node by its last ID even if that entry is deleted, and Thalweg may
            // have forgotten the ID. At a live entry, that makes no difference.
            format!("MINID ~ {}", self.live_id().unwrap_or_else(|| "0".into()))
        } else {
            let id = Some(self.near_id()).filter(|id| milliseconds(id) < self.kept_from_ms);
            format!("MINID {operator} {}", id.unwrap_or_else(|| self.kept_from_ms.to_string()))
        };
        let policy =
            Some(self.policy()).filter(|&policy| policy != "ACKED" || self.nodes == Nodes::Single);
        format!("{} {threshold} {limit}", policy.unwrap_or_default())
    }

    fn delete(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        let (ids, policy) = (self.ids_to_delete(), self.policy());
        match self.rng.random_range(0..3) {
            0 => format!("XDEL {key} {}", ids.join(" ")),
            1 => format!("XDELEX {key} {policy} {}", ids_block(&ids)),
            _ => format!("XACKDEL {key} {group} {} {policy}", ids_block(&ids)),
        }
    }

    fn range(&mut self) -> String {
        let key = self.key;
        let (start, end, count) = (self.bound("-"), self.bound("+"), self.count());
        match self.rng.random_range(0..7) {
            0..3 => format!("XRANGE {key} {start} {end} {count}"),
            3..6 => format!("XREVRANGE {key} {end} {start} {count}"),
            _ => format!("XLEN {key}"),
        }
    }

    fn read(&mut self, block: &str) -> String {
        let streams = self.streams(&["$", "$", "+", "0"], 0.4);
        format!("XREAD {} {block} {streams}", self.count())
    }

    fn read_group(&mut self, block: &str) -> String {
        let streams = self.streams(&[">", ">", ">", ">", ">", "0"], 0.1);
        // Redis serves a blocked CLAIM reader from a timer once a row is idle enough.
        let min_idle = if block.is_empty() { self.min_idle() } else { 100 * HOUR_MS };
        let claim = self.maybe(0.3, &format!("CLAIM {min_idle}"));
        let (consumer, count, no_ack) = (self.consumer(), self.count(), self.maybe(0.1, "NOACK"));
        format!(
            "XREADGROUP GROUP {} {consumer} {count} {block} {claim} {no_ack} {streams}",
            self.group
        )
    }

    fn streams(&mut self, markers: &[&'static str], explicit: f64) -> String {
        let mut keys = vec![self.key];
        while self.rng.random_bool(0.2) {
            keys.push(self.any_key());
        }
        let mut position = |_| {
            if self.rng.random_bool(explicit) { self.near_id() } else { self.pick(markers).into() }
        };
        let positions: Vec<String> = keys.iter().map(&mut position).collect();
        format!("STREAMS {} {}", keys.join(" "), positions.join(" "))
    }

    fn acknowledge(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        format!("XACK {key} {group} {}", self.ids().join(" "))
    }

    fn release(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        let mode = self.pick(&["SILENT", "FAIL", "FATAL"]);
        let (retries, force) = (self.retry_count(), self.maybe(0.3, "FORCE"));
        format!("XNACK {key} {group} {mode} {} {retries} {force}", ids_block(&self.ids()))
    }

    fn claim(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        let time = match self.rng.random_range(0..10) {
            0..2 => format!("IDLE {}", self.rng.random_range(0..3) * 2 * HOUR_MS),
            // Well before any idle time that `min_idle` gives, or in the future.
            2 => {
                format!("TIME {}", self.pick(&["1700000000000", "1700003600000", "9000000000000"]))
            }
            _ => String::new(),
        };
        let last_id = format!("LASTID {}", self.near_id());
        let options = [
            time,
            self.retry_count(),
            self.maybe(0.25, "FORCE"),
            self.maybe(0.3, "JUSTID"),
            self.maybe(0.1, &last_id),
        ];
        let (consumer, min_idle, ids) = (self.consumer(), self.min_idle(), self.ids().join(" "));
        format!("XCLAIM {key} {group} {consumer} {min_idle} {ids} {}", options.join(" "))
    }

    fn auto_claim(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        let (consumer, min_idle, start) = (self.consumer(), self.min_idle(), self.bound("-"));
        let (count, just_id) = (self.count(), self.maybe(0.3, "JUSTID"));
        format!("XAUTOCLAIM {key} {group} {consumer} {min_idle} {start} {count} {just_id}")
    }

    fn pending(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        let idle = format!("IDLE {}", self.min_idle());
        let (idle, start, end) = (self.maybe(0.3, &idle), self.bound("-"), self.bound("+"));
        let (count, consumer) = (self.rng.random_range(0..20), self.consumer());
        let range = format!("{idle} {start} {end} {count} {}", self.maybe(0.4, consumer));
        format!("XPENDING {key} {group} {}", self.maybe(0.7, &range))
    }

    fn manage_group(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        let start = if self.rng.random() { self.near_id() } else { self.pick(&["0", "$"]).into() };
        let entries_read = format!("ENTRIESREAD {}", self.rng.random_range(-1..40));
        let entries_read = self.maybe(0.3, &entries_read);
        match self.rng.random_range(0..30) {
            0..18 => format!(
                "XGROUP CREATE {key} {group} {start} {} {entries_read}",
                self.maybe(0.5, "MKSTREAM")
            ),
            18..23 => format!("XGROUP SETID {key} {group} {start} {entries_read}"),
            23..26 => format!("XGROUP CREATECONSUMER {key} {group} {}", self.consumer()),
            26..29 => format!("XGROUP DELCONSUMER {key} {group} {}", self.consumer()),
            _ => format!("XGROUP DESTROY {key} {group}"),
        }
    }

    fn info(&mut self) -> String {
        let (key, group) = (self.key, self.group);
        match self.rng.random_range(0..6) {
            0 => format!("XINFO STREAM {key}"),
            1 => format!("XINFO STREAM {key} FULL {}", self.count()),
            2 => format!("XINFO CONSUMERS {key} {group}"),
            _ => format!("XINFO GROUPS {key}"),
        }
    }

    fn configure(&mut self) -> String {
        let key = self.key;
        match self.rng.random_range(0..10) {
            0 => format!("XCFGSET {key} IDMP-MAXSIZE {}", self.pick(&["1", "3", "100"])),
            1 => format!(
                "XCFGSET {key} IDMP-DURATION {} IDMP-MAXSIZE 3",
                self.pick(&["100", "86400"])
            ),
            2..5 => {
                let id = Some(self.entry_id()).filter(|id| id.starts_with("9000"));
                let id = id.unwrap_or_else(|| FUTURE_MS.to_string());
                format!("XIDMPRECORD {key} p i{} {id}", self.rng.random_range(0..8))
            }
            _ => {
                let id = self.last_ms.saturating_sub(self.rng.random_range(0..6)).saturating_add(2);
                let added = format!("ENTRIESADDED {}", self.rng.random_range(0..200));
                let deleted = format!("MAXDELETEDID {}", self.near_id());
                format!(
                    "XSETID {key} {id} {} {}",
                    self.maybe(0.3, &added),
                    self.maybe(0.3, &deleted)
                )
            }
        }
    }
}

fn ids_block(ids: &[String]) -> String {
    format!("IDS {} {}", ids.len(), ids.join(" "))
}
