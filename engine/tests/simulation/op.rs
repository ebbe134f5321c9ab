//! Every operation, as plain data. `generate` makes them, `execute` runs them on
//! the store, and `model` says what they should do.

use std::ops::Bound;

use thalweg::{ExpireIf, GroupReadFrom, Id, NewId, ReadFrom, References, Release, Start, Store};

use crate::reply::hash_fields;
use crate::search::{Content, Search};
use crate::values::ValueOp;

pub type Name = &'static str;
pub type Millis = u64;
pub type IdRange = (Bound<Id>, Bound<Id>);

/// Stands for the system database.
pub const SYSTEM: usize = Store::DATABASES;
pub const DATABASES: [usize; 4] = [0, 1, Store::DATABASES - 1, SYSTEM];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub usize, pub Name);

#[derive(Debug, Clone)]
pub enum Op {
    Stream(Key, StreamOp),
    Group(Key, Name, GroupOp),
    Value(Key, ValueOp),
    Read {
        database: usize,
        streams: Vec<(Name, ReadFrom)>,
        count: usize,
    },
    ReadGroup(GroupRead),
    /// Appends, acknowledgements, deletes, exact trims and writes to strings and hashes, all or none.
    Batch(Vec<Op>),
    Redrive(Key, Letters),
    Keys(usize),
    Remove(usize, Vec<Name>),
    Rename {
        from: Key,
        to: Name,
        replaces: bool,
    },
    Move(Key, usize),
    Clear(usize),
    ClearAll,
    Swap(usize, usize),
}

#[derive(Debug, Clone)]
pub enum Letters {
    Listed(Vec<Id>),
    Oldest(usize),
}

#[derive(Debug, Clone)]
pub enum StreamOp {
    Append(Append),
    Range {
        range: IdRange,
        count: usize,
        from_end: bool,
    },
    Count(IdRange),
    Search(Search),
    /// Everything about the stream that can be seen.
    Describe,
    Delete(Vec<Id>, References),
    Trim(Trim),
    SetLastId {
        id: Id,
        entries_added: Option<u64>,
        max_deleted: Option<Id>,
    },
    ConfigureIdempotency {
        seconds: Option<u64>,
        keys: Option<u32>,
    },
    RecordIdempotency {
        producer: Name,
        key: Name,
        id: Id,
    },
    CreateGroup {
        name: Name,
        start: Start,
        entries_read: Option<u64>,
        existing_only: bool,
    },
    Expire(Millis, ExpireIf),
    Persist,
    /// Without a policy, a reset.
    SetPolicy(Option<StreamPolicy>),
}

#[derive(Debug, Clone)]
pub enum GroupOp {
    Ack(Vec<Id>),
    AckAndDelete(Vec<Id>, References),
    Release { ids: Vec<Id>, reason: Release, deliveries: Option<u64>, force: bool },
    Claim(Vec<Id>, Claim),
    AutoClaim { consumer: Name, min_idle: Millis, start: Id, count: usize, ids_only: bool },
    Pending { range: IdRange, count: usize, min_idle: Millis, consumer: Option<Name> },
    PendingSummary,
    SetCursor(Start, Option<u64>),
    CreateConsumer(Name),
    RemoveConsumer(Name),
    Destroy,
    SetPolicy(Option<GroupPolicy>),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StreamPolicy {
    pub max_age: Option<Millis>,
    pub max_bytes: Option<u64>,
    pub max_len: Option<u64>,
    pub references: Option<References>,
    pub quota: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct GroupPolicy {
    pub dead_letter: Option<(u64, Name)>,
    pub consumer_idle: Option<Millis>,
    pub max_pending: Option<u64>,
    pub ack_wait: Option<Millis>,
    pub backoff: Option<(Millis, Millis)>,
}

/// What the one rule that settings may have gives to the keys that match `?`.
pub const RULE: (StreamPolicy, GroupPolicy) = (
    StreamPolicy {
        max_age: Some(20_000),
        max_bytes: None,
        max_len: Some(25),
        references: Some(References::Acked),
        quota: None,
    },
    GroupPolicy {
        dead_letter: Some((2, "b")),
        consumer_idle: Some(3000),
        max_pending: Some(12),
        ack_wait: None,
        backoff: Some((10, 600)),
    },
);

#[derive(Debug, Clone)]
pub struct Append {
    pub fields: Fields,
    pub id: NewId,
    pub existing_only: bool,
    pub trim: Option<Trim>,
    /// The producer, and its key unless the fields are the key.
    pub idempotency: Option<(Name, Option<Name>)>,
    pub appended_at: Option<Millis>,
}

/// The recipe for an entry's fields.
#[derive(Debug, Clone, Copy)]
pub struct Fields {
    pub seed: u32,
    pub bytes: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Trim {
    pub threshold: Threshold,
    pub approximate: bool,
    pub limit: Option<u64>,
    pub references: References,
}

#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    MaxLen(u64),
    MinId(Id),
}

#[derive(Debug, Clone, Default)]
pub struct Claim {
    pub consumer: Name,
    pub min_idle: Millis,
    pub idle: Option<Millis>,
    pub delivered_at: Option<Millis>,
    pub deliveries: Option<u64>,
    pub force: bool,
    pub ids_only: bool,
    pub advance_cursor: Option<Id>,
}

#[derive(Debug, Clone)]
pub struct GroupRead {
    pub database: usize,
    pub group: Name,
    pub consumer: Name,
    pub streams: Vec<(Name, GroupReadFrom)>,
    pub count: Option<usize>,
    pub no_ack: bool,
    pub claim: Option<Millis>,
}

impl Op {
    pub fn trim(&self) -> Option<Trim> {
        match self {
            Self::Stream(_, StreamOp::Trim(trim)) => Some(*trim),
            Self::Stream(_, StreamOp::Append(append)) => append.trim,
            _ => None,
        }
    }

    /// Whether it goes on past a block that it cannot read, with a result that no model can foresee.
    pub fn steps_over_damage(&self) -> bool {
        match self {
            Self::Batch(steps) => steps.iter().any(Self::steps_over_damage),
            Self::ReadGroup(read) => read.streams.len() > 1,
            _ => self.trim().is_some(),
        }
    }

    /// Whether it may put a value or another stream at one of `names`.
    pub fn may_replace(&self, names: &[Name]) -> bool {
        match self {
            Self::Batch(steps) => steps.iter().any(|it| it.may_replace(names)),
            Self::Value(
                _,
                ValueOp::Pass(to)
                | ValueOp::Rename { to, .. }
                | ValueOp::Copy { to: Key(_, to), .. }
                | ValueOp::Restore { to, .. },
            ) if names.contains(to) => true,
            Self::Value(key, _) => names.contains(&key.1),
            Self::Swap(..) => true,
            _ => false,
        }
    }

    /// Whether it can leave a waiting group reader with entries and no wake-up, as in
    /// Redis, or without its consumer, which then comes back at a time of the engine's choosing.
    pub fn unsettles_group_readers(&self, in_transaction: bool) -> bool {
        match self {
            Self::Rename { .. } | Self::Move(..) | Self::Swap(..) => true,
            Self::Group(_, _, GroupOp::RemoveConsumer(_) | GroupOp::SetCursor(..)) => true,
            Self::Group(_, _, GroupOp::Claim(_, claim)) => {
                claim.idle.or(claim.delivered_at).is_some()
            }
            Self::Stream(_, StreamOp::CreateGroup { .. }) => in_transaction,
            _ => false,
        }
    }
}

impl Fields {
    /// Most entries share their field names, and half of them compress well.
    pub fn pairs(self) -> Vec<(Name, Vec<u8>)> {
        let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        let body = match self.seed % 2 {
            0 => vec![self.seed as u8; self.bytes],
            _ => std::iter::successors(Some(self.seed), step)
                .map(|it| (it >> 24) as u8)
                .take(self.bytes)
                .collect(),
        };
        let number = self.seed.to_string().into_bytes();
        match self.seed % 7 {
            0 => vec![("", body), ("n", number), ("n", Vec::new())],
            1 => vec![("only", [number, body].concat())],
            _ => vec![("n", number), ("body", body)],
        }
    }

    pub fn hasher(self) -> Content {
        let pairs = self.pairs();
        let digest = hash_fields(pairs.iter().map(|(name, value)| (name.as_bytes(), &value[..])));
        Content { appended: self, digest }
    }
}
