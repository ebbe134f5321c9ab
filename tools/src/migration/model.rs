//! A key as both sides can describe it. Times are in milliseconds since the Unix epoch.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use thalweg::rdb::{Counters, GroupState, Value};
use thalweg::unstable::DRAFT_SUFFIX;
use thalweg::{Id, KeyType, Name};

/// A draft expires at this moment of the year 9999. That shows, for a key of any type, that this
/// tool made it, and it keeps a draft from expiring while it is written.
pub const DRAFT_EXPIRY: u64 = 253_402_299_517_613;
/// The first release marked its drafts with a group of this name.
const DRAFT_GROUP: &str = "thalweg-unfinished";

/// A stream with more entries is not read again just to be compared.
const LONG_STREAM: u64 = 50_000;

/// The key under which `key` is built. It starts with `key`, so that ACL patterns cover both.
pub fn draft_of(key: &Name) -> Name {
    Name::new([key, DRAFT_SUFFIX.as_bytes()].concat())
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// What a side has under a key.
pub enum Found {
    Nothing,
    Held(Held),
    /// Something that Thalweg cannot hold.
    Foreign {
        type_name: String,
        reason: String,
    },
    /// The server would not say, for this reason.
    Hidden(String),
}

pub struct Held {
    pub expires_at: Option<u64>,
    pub content: Content,
}

pub enum Content {
    Stream(Box<Outline>),
    Value {
        key_type: KeyType,
        digest: u64,
        /// The value itself, if it is small.
        whole: Option<Value>,
    },
}

/// All that is compared of a stream, apart from the entries between its first and its last.
#[derive(Clone, Default)]
pub struct Outline {
    pub length: u64,
    pub counters: Counters,
    pub first: Option<Mark>,
    pub last: Option<Mark>,
    /// By name, as are their consumers. Pending entries are by ID, whether released or not.
    pub groups: Vec<GroupState>,
    /// For how many seconds idempotency keys are remembered, and how many for each producer.
    pub window: Option<(u32, u32)>,
    /// How many are remembered now. They lapse by themselves, so this is never compared.
    pub records: u64,
    pub has_policies: bool,
    pub has_redriven: bool,
}

/// An entry, without its contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub id: Id,
    /// Of its ID, fields and values.
    pub hash: u64,
    /// About what it takes in a reply.
    pub bytes: usize,
}

impl Found {
    pub fn held(&self) -> Option<&Held> {
        match self {
            Self::Held(held) => Some(held),
            _ => None,
        }
    }

    pub fn stream(&self) -> Option<&Outline> {
        self.held()?.stream()
    }

    /// As TYPE gives it.
    pub fn type_name(&self) -> Cow<'static, str> {
        match self {
            Self::Nothing => "none".into(),
            Self::Held(held) => held.key_type().name().into(),
            Self::Foreign { type_name, .. } => type_name.clone().into(),
            Self::Hidden(_) => "unknown".into(),
        }
    }
}

impl Held {
    pub fn key_type(&self) -> KeyType {
        match self.content {
            Content::Stream(_) => KeyType::Stream,
            Content::Value { key_type, .. } => key_type,
        }
    }

    pub fn stream(&self) -> Option<&Outline> {
        match &self.content {
            Content::Stream(outline) => Some(outline),
            Content::Value { .. } => None,
        }
    }

    pub fn is_long_stream(&self) -> bool {
        self.stream().is_some_and(Outline::is_long)
    }

    /// Whether this, found under `key`, is a draft.
    pub fn is_draft(&self, key: &Name) -> bool {
        let has_group = |it: &Outline| it.groups.iter().any(|group| group.name == *DRAFT_GROUP);
        key.ends_with(DRAFT_SUFFIX.as_bytes())
            && (self.expires_at == Some(DRAFT_EXPIRY) || self.stream().is_some_and(has_group))
    }
}

impl Outline {
    pub fn is_long(&self) -> bool {
        self.length > LONG_STREAM
    }

    /// A guess at the size of its entries, from the two that are known.
    pub fn entry_bytes(&self) -> usize {
        self.first.iter().chain(&self.last).map(|it| it.bytes).max().unwrap_or(0)
    }

    /// Puts the groups in the order in which they are compared.
    pub fn sort(&mut self) {
        self.groups.sort_by(|one, other| one.name.cmp(&other.name));
        for group in &mut self.groups {
            group.consumers.sort_by(|one, other| one.name.cmp(&other.name));
            // An entry that is claimed while the list is read can show up under both owners.
            group.pending.sort_by_key(|row| row.id);
            group.pending.dedup_by_key(|row| row.id);
        }
    }
}
