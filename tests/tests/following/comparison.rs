//! Compares all that a source and its mirror hold.
//!
//! Only what Redis does not send to its replicas may differ: the deliveries that a consumer gets
//! by reading its own pending entries again, consumers with nothing pending, and `entries-read`.

use std::collections::BTreeMap;
use std::ops::Range;

use thalweg_tests::{Client, Value, wait_until};

use crate::support::field;

/// Redis 6.2 sends relative expiry times, which start when they are applied.
const RELATIVE_EXPIRY_SLACK_MS: i64 = 60_000;
const STREAM_FIELDS: [&str; 8] = [
    "length",
    "last-generated-id",
    "max-deleted-entry-id",
    "entries-added",
    "idmp-duration",
    "idmp-maxsize",
    "iids-tracked",
    "iids-added",
];

pub fn wait_until_caught_up(source: &mut Client, mirror: &mut Client) {
    wait_until("the link", || field(mirror, "following_link") == "up");
    let offset: u64 = field(source, "master_repl_offset").parse().unwrap();
    wait_until("the mirror", || {
        field(mirror, "following_offset").parse::<u64>().unwrap() >= offset
    });
}

/// Gives the number of keys.
pub fn compare(source: &mut Client, mirror: &mut Client, databases: Range<u8>) -> usize {
    assert_eq!(field(mirror, "following_omission0"), "");
    let mut count = 0;
    for database in databases {
        let mut sides = Sides([&mut *source, &mut *mirror]);
        sides.ask(&["SELECT", &database.to_string()]);
        let [keys, mirrored] = sides.ask(&["KEYS", "*"]).map(|it| sorted(it.items().to_vec()));
        assert_eq!(keys, mirrored, "the keys of database {database}");
        keys.iter().for_each(|key| sides.compare_key(key.text()));
        count += keys.len();
    }
    Sides([source, mirror]).ask(&["SELECT", "0"]);
    count
}

struct Sides<'a>([&'a mut Client; 2]);

impl Sides<'_> {
    fn ask(&mut self, command: &[&str]) -> [Value; 2] {
        self.0.each_mut().map(|client| client.call(command))
    }

    /// Checks that `shape` makes the same of both replies, and gives that.
    fn same<T: PartialEq + std::fmt::Debug>(
        &mut self,
        command: &[&str],
        shape: impl Fn(Value) -> T,
    ) -> T {
        let [theirs, ours] = self.ask(command).map(|reply| {
            assert!(!reply.is_error(), "{command:?}: {reply}");
            shape(reply)
        });
        assert_eq!(theirs, ours, "{command:?}, with the source on the left");
        ours
    }

    fn compare_key(&mut self, key: &str) {
        let score = |it: &Value| it.text().parse::<f64>().unwrap();
        let scored = |it: Value| Vec::from_iter(pairs(&it).map(|(name, at)| (name, score(&at))));
        match self.same(&["TYPE", key], |it| it).text() {
            "string" => drop(self.same(&["GET", key], |it| it)),
            "hash" => drop(self.same(&["HGETALL", key], |it| BTreeMap::from_iter(pairs(&it)))),
            "list" => drop(self.same(&["LRANGE", key, "0", "-1"], |it| it)),
            "set" => drop(self.same(&["SMEMBERS", key], |it| sorted(it.items().to_vec()))),
            "zset" => drop(self.same(&["ZRANGE", key, "0", "-1", "WITHSCORES"], scored)),
            _ => self.compare_stream(key),
        }
        match self.ask(&["PEXPIRETIME", key]) {
            [theirs, ours] if !theirs.is_error() => {
                assert_eq!(theirs, ours, "the expiry of {key:?}")
            }
            _ => {
                let [theirs, ours] = self.ask(&["PTTL", key]).map(|it| it.integer());
                let slack = if theirs.min(ours) < 0 { 0 } else { RELATIVE_EXPIRY_SLACK_MS };
                assert!((theirs - ours).abs() <= slack, "{key:?} lives {ours} ms, not {theirs}");
            }
        }
    }

    fn compare_stream(&mut self, key: &str) {
        self.same(&["XRANGE", key, "-", "+"], |it| it);
        let [theirs, ours] = self.ask(&["XINFO", "STREAM", key]);
        for (name, value) in pairs(&theirs).filter(|it| STREAM_FIELDS.contains(&it.0.text())) {
            assert_eq!(&value, ours.field(name.text()), "{name} of {key:?}");
        }
        let cursor = |it: &Value| (it.field("name").clone(), it.field("last-delivered-id").clone());
        let cursors = |groups: Value| Vec::from_iter(groups.items().iter().map(cursor));
        for (group, _) in self.same(&["XINFO", "GROUPS", key], cursors) {
            let pending = ["XPENDING", key, group.text(), "-", "+", "1000000"];
            let owners =
                |it: Value| Vec::from_iter(it.items().iter().map(|it| it.items()[..2].to_vec()));
            self.same(&pending, owners);
            let [theirs, ours] = self.ask(&pending);
            for (theirs, ours) in theirs.items().iter().zip(ours.items()) {
                let counts = [theirs, ours].map(|row| row[3].integer().cast_unsigned());
                assert!(counts[1] <= counts[0], "{pending:?} has {ours}, not {theirs}");
            }
        }
    }
}

fn pairs(flat: &Value) -> impl Iterator<Item = (Value, Value)> {
    flat.items().chunks(2).map(|pair| (pair[0].clone(), pair[1].clone()))
}

fn sorted(mut values: Vec<Value>) -> Vec<Value> {
    values.sort();
    values
}
