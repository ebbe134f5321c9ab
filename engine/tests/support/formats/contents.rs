//! What a store holds, as plain values that print as the listings beside the stores.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

pub type Bytes = Vec<u8>;
/// Milliseconds and sequence.
pub type Id = (u64, u64);

/// The size of the nodes that are counted. It is small, so that where they start shows.
pub const NODE_ENTRIES: u64 = 4;

/// Streams by database and key.
#[derive(Default)]
pub struct Contents(pub BTreeMap<(u64, Bytes), Stream>);

#[derive(Default)]
pub struct Stream {
    pub expiry: Option<u64>,
    pub last_id: Id,
    pub highest_deleted: Id,
    pub added: u64,
    pub nodes: u64,
    pub idempotency: Idempotency,
    pub policy: StreamPolicy,
    pub entries: Vec<Entry>,
    pub groups: BTreeMap<Bytes, Group>,
}

pub struct Entry {
    pub id: Id,
    pub fields: Vec<(Bytes, Bytes)>,
    /// Not printed, since the engine's API does not give it.
    pub append_time: Option<u64>,
}

#[derive(Default)]
pub struct Idempotency {
    pub seconds: u64,
    pub keys_per_producer: u64,
    pub remembered: u64,
    pub added: u64,
    pub duplicates: u64,
}

#[derive(Default)]
pub struct StreamPolicy {
    pub age: Option<u64>,
    pub bytes: Option<u64>,
    pub length: Option<u64>,
    pub quota: Option<u64>,
    pub references: Option<&'static str>,
}

#[derive(Default)]
pub struct Group {
    pub cursor: Id,
    pub entries_read: Option<u64>,
    pub policy: GroupPolicy,
    pub consumers: BTreeMap<Bytes, Consumer>,
    pub pending: BTreeMap<Id, Pending>,
    /// Not printed, since format 1 has none.
    pub tally: Tally,
}

#[derive(Default)]
pub struct Tally {
    pub position: Option<u64>,
    /// In two's complement. Without a position, it is all the entries removed before delivery.
    pub loss_offset: u64,
    pub deliveries: u64,
    pub redeliveries: u64,
    pub acknowledgements: u64,
    pub dead_letters: u64,
}

#[derive(Default)]
pub struct GroupPolicy {
    pub consumer_idle: Option<u64>,
    pub pending: Option<u64>,
    pub deliveries: Option<u64>,
    pub dead_letter: Option<Bytes>,
    pub ack_wait: Option<u64>,
    pub backoff: Option<(u64, u64)>,
}

pub struct Consumer {
    pub seen: u64,
    pub active: Option<u64>,
}

pub struct Pending {
    pub owner: Option<Bytes>,
    pub delivered: u64,
    pub deliveries: u64,
    /// Not printed, since the engine's API does not give it.
    pub order: Option<u64>,
}

fn id((ms, sequence): Id) -> String {
    format!("{ms}-{sequence}")
}

fn quoted(bytes: &Bytes) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}

fn optional(value: Option<impl Display>) -> String {
    value.map_or("none".into(), |value| value.to_string())
}

impl Display for Contents {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|((database, key), stream)| {
            write!(f, "stream {} in database {database}\n{stream}", quoted(key))
        })
    }
}

impl Display for Stream {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (last, deleted) = (id(self.last_id), id(self.highest_deleted));
        let (added, nodes, expiry) = (self.added, self.nodes, optional(self.expiry));
        write!(f, "  last {last}, highest deleted {deleted}, added {added}, ")?;
        writeln!(f, "nodes {nodes}, expiry {expiry}")?;
        writeln!(f, "  idempotency: {}\n  policy: {}", self.idempotency, self.policy)?;
        for entry in &self.entries {
            write!(f, "  entry {}", id(entry.id))?;
            for (name, value) in &entry.fields {
                write!(f, " {}={}", quoted(name), quoted(value))?;
            }
            writeln!(f)?;
        }
        self.groups
            .iter()
            .try_for_each(|(name, group)| write!(f, "  group {}{group}", quoted(name)))
    }
}

impl Display for Idempotency {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { seconds, keys_per_producer, remembered, added, duplicates } = self;
        write!(f, "seconds {seconds}, keys per producer {keys_per_producer}, ")?;
        write!(f, "remembered {remembered}, added {added}, duplicates {duplicates}")
    }
}

impl Display for StreamPolicy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [age, bytes, length, quota] =
            [self.age, self.bytes, self.length, self.quota].map(optional);
        let references = optional(self.references);
        write!(f, "age {age}, bytes {bytes}, length {length}, quota {quota}, ")?;
        write!(f, "references {references}")
    }
}

impl Display for Group {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, ": cursor {}, read {}", id(self.cursor), optional(self.entries_read))?;
        writeln!(f, "    policy: {}", self.policy)?;
        for (name, Consumer { seen, active }) in &self.consumers {
            writeln!(
                f,
                "    consumer {}: seen {seen}, active {}",
                quoted(name),
                optional(*active)
            )?;
        }
        for (entry, Pending { owner, delivered, deliveries, .. }) in &self.pending {
            let (entry, owner) = (id(*entry), optional(owner.as_ref().map(quoted)));
            writeln!(
                f,
                "    pending {entry}: owner {owner}, time {delivered}, count {deliveries}"
            )?;
        }
        Ok(())
    }
}

impl Display for GroupPolicy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [idle, pending, deliveries] =
            [self.consumer_idle, self.pending, self.deliveries].map(optional);
        let target = optional(self.dead_letter.as_ref().map(quoted));
        write!(
            f,
            "idle {idle}, pending {pending}, deliveries {deliveries}, dead letters {target}"
        )?;
        self.ack_wait.iter().try_for_each(|wait| write!(f, ", ack wait {wait}"))?;
        self.backoff.iter().try_for_each(|waits| write!(f, ", back-off {waits:?}"))
    }
}

#[track_caller]
pub fn assert_lists(contents: &impl Display, expected: &str) {
    let text = contents.to_string();
    for (index, (line, expected)) in text.lines().zip(expected.lines()).enumerate() {
        assert_eq!(line, expected, "line {} of the listing", index + 1);
    }
    assert_eq!(text.lines().count(), expected.lines().count());
}
