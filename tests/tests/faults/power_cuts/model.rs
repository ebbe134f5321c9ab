//! One client's two streams and group, and the commits that change them.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg_tests::{Client, Value};

/// Entry `n` has the ID `n-0`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Books {
    pub last_id: u64,
    cursor: u64,
    /// Each row's consumer and count of deliveries.
    pending: BTreeMap<u64, (u8, i64)>,
    orders: BTreeSet<u64>,
    copies: BTreeSet<u64>,
}

/// One commit.
#[derive(Debug, Clone, Copy)]
pub enum Change {
    Append,
    /// To both streams, in one transaction.
    AppendTwice,
    Deliver {
        consumer: u8,
        count: usize,
    },
    Ack(u64),
    Claim {
        consumer: u8,
        id: u64,
    },
    Delete(u64),
    Trim(usize),
}

/// The keys of one client.
#[derive(Clone)]
pub struct Keys {
    pub orders: String,
    pub copies: String,
}

const KEPT_COPIES: usize = 50;

fn value_of(id: u64) -> String {
    let word = format!("{:016x}", id.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    // Some entries span pages, and so can tear.
    word.repeat(if id.is_multiple_of(16) { 400 } else { 3 })
}

fn number_of(id: &Value) -> u64 {
    id.text().strip_suffix("-0").unwrap().parse().unwrap()
}

fn numbers_of(entries: &Value) -> BTreeSet<u64> {
    let checked = |entry: &Value| {
        assert_eq!(entry[1][1].text(), value_of(number_of(&entry[0])));
        number_of(&entry[0])
    };
    entries.items().iter().map(checked).collect()
}

impl Books {
    /// What the daemon has.
    pub fn read(client: &mut Client, Keys { orders, copies }: &Keys) -> Self {
        let rows = client.ok(&format!("XPENDING {orders} g - + 1000000"));
        let row =
            |row: &Value| (number_of(&row[0]), (row[1].text().parse().unwrap(), row[3].integer()));
        Self {
            last_id: number_of(
                client.ok(&format!("XINFO STREAM {orders}")).field("last-generated-id"),
            ),
            cursor: number_of(
                client.ok(&format!("XINFO GROUPS {orders}"))[0].field("last-delivered-id"),
            ),
            pending: rows.items().iter().map(row).collect(),
            orders: numbers_of(&client.ok(&format!("XRANGE {orders} - +"))),
            copies: numbers_of(&client.ok(&format!("XRANGE {copies} - +"))),
        }
    }

    pub fn choose(&self, random: &mut impl Rng) -> Change {
        let consumer = random.random_range(0..3);
        let pending = self.pending.keys().copied().take(20).choose(random);
        match (random.random_range(0..100), pending) {
            (0..10, _) => Change::Deliver { consumer, count: random.random_range(1..8) },
            (10..48, Some(id)) => Change::Ack(id),
            (48..53, Some(id)) if self.orders.contains(&id) => Change::Claim { consumer, id },
            (53..57, _) => Change::Delete(self.last_id.saturating_sub(random.random_range(0..50))),
            (57, _) => Change::Trim(random.random_range(50..300)),
            (58..72, _) => Change::AppendTwice,
            _ => Change::Append,
        }
    }

    /// The commands that make `change` next.
    pub fn commands(&self, change: Change, Keys { orders, copies }: &Keys) -> Vec<String> {
        let entry = || format!("{} v {}", self.last_id + 1, value_of(self.last_id + 1));
        vec![match change {
            Change::Append => format!("XADD {orders} {}", entry()),
            Change::AppendTwice => {
                return vec![
                    "MULTI".into(),
                    format!("XADD {orders} {}", entry()),
                    format!("XADD {copies} MAXLEN {KEPT_COPIES} {}", entry()),
                    "EXEC".into(),
                ];
            }
            Change::Deliver { consumer, count } => {
                format!("XREADGROUP GROUP g {consumer} COUNT {count} STREAMS {orders} >")
            }
            Change::Ack(id) => format!("XACK {orders} g {id}"),
            Change::Claim { consumer, id } => format!("XCLAIM {orders} g {consumer} 0 {id}"),
            Change::Delete(id) => format!("XDEL {orders} {id}"),
            Change::Trim(len) => format!("XTRIM {orders} MAXLEN {len}"),
        }]
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Append => {
                self.last_id += 1;
                self.orders.insert(self.last_id);
            }
            Change::AppendTwice => {
                self.apply(Change::Append);
                self.copies.insert(self.last_id);
                trim(&mut self.copies, KEPT_COPIES);
            }
            Change::Deliver { consumer, count } => {
                for &id in self.orders.range(self.cursor + 1..).take(count) {
                    self.pending.insert(id, (consumer, 1));
                    self.cursor = id;
                }
            }
            Change::Ack(id) => _ = self.pending.remove(&id),
            Change::Claim { consumer, id } => {
                self.pending.insert(id, (consumer, self.pending[&id].1 + 1));
            }
            Change::Delete(id) => _ = self.orders.remove(&id),
            Change::Trim(len) => trim(&mut self.orders, len),
        }
    }
}

fn trim(entries: &mut BTreeSet<u64>, len: usize) {
    while entries.len() > len {
        entries.pop_first();
    }
}
