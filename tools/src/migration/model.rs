//! A stream as both sides can describe it, and what a migration asks of each side.

use std::collections::{BTreeMap, BTreeSet};

use thalweg::{Id, Name};

use super::Result;

/// A stream is built under a temporary key, its draft, which ends with this suffix. The draft also
/// has a group of this name, which shows that this tool made it.
pub const UNFINISHED: &str = "thalweg-unfinished";

pub type Fields<'a> = [(&'a [u8], &'a [u8])];
pub type EntryVisitor<'a> = &'a mut dyn FnMut(Id, &Fields) -> Result<()>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub database: u64,
    pub name: Name,
}

impl Key {
    /// The temporary key under which the stream is built. It starts with the real key, so that ACL
    /// patterns for that key cover it too.
    pub fn draft(&self) -> Self {
        Self {
            database: self.database,
            name: Name::new([&self.name, &b":"[..], UNFINISHED.as_bytes()].concat()),
        }
    }

    pub fn is_draft(&self) -> bool {
        let stem = self.name.strip_suffix(UNFINISHED.as_bytes());
        stem.is_some_and(|it| it.ends_with(b":"))
    }
}

/// Everything about a stream except its entries. Times are in milliseconds since the Unix epoch.
#[derive(Debug, Clone)]
pub struct StreamMetadata {
    pub length: u64,
    pub last_id: Id,
    pub max_deleted: Id,
    pub entries_added: u64,
    pub expires_at: Option<u64>,
    pub groups: BTreeMap<Name, Group>,
    /// This field and the next two are not copied, only reported as lost. The window is a number of
    /// seconds and a number of keys per producer.
    pub idempotency_window: Option<(u64, u64)>,
    pub has_idempotency: bool,
    pub has_policies: bool,
}

#[derive(Debug, Clone)]
pub struct Group {
    pub cursor: Id,
    pub entries_read: Option<u64>,
    pub consumers: BTreeSet<Name>,
    pub pending: BTreeMap<Id, Pending>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pending {
    /// The consumer that owns the entry, or `None` if it was released to the group.
    pub owner: Option<Name>,
    pub delivered_at: u64,
    pub deliveries: u64,
}

/// How many keys of each type a report names.
const EXAMPLES: usize = 5;

/// The keys of one database.
#[derive(Default)]
pub struct Listing {
    pub streams: BTreeSet<Name>,
    /// The keys that are not streams, by type.
    pub others: BTreeMap<String, OtherKeys>,
}

impl Listing {
    pub fn add_other(&mut self, key_type: String, key: Name) {
        let others = self.others.entry(key_type).or_default();
        others.count += 1;
        others.examples.insert(key);
        if others.examples.len() > EXAMPLES {
            others.examples.pop_last();
        }
    }
}

#[derive(Default)]
pub struct OtherKeys {
    pub count: u64,
    /// The first few by name.
    pub examples: BTreeSet<Name>,
}

/// A side that is read.
pub trait Source {
    /// The databases that have keys.
    fn databases(&mut self) -> Result<Vec<u64>>;

    fn list(&mut self, database: u64, pattern: &[u8]) -> Result<Listing>;

    /// `None` if the key has no stream.
    fn metadata(&mut self, key: &Key) -> Result<Option<StreamMetadata>>;

    /// Visits the entries up to `last`, oldest first, holding a page at a time.
    fn entries(&mut self, key: &Key, last: Id, visit: EntryVisitor) -> Result<()>;

    /// Makes later calls see the changes so far.
    fn refresh(&mut self) -> Result<()> {
        Ok(())
    }
}

/// One change to a stream that is being built.
pub enum Step<'a> {
    /// Creates a group at `0-0`, and the stream too if it does not exist.
    CreateGroup(&'a [u8]),
    CreateConsumer(&'a Name, &'a Name),
    AppendPlaceholder(Id),
    /// Makes a live entry pending in a group.
    MakePending(&'a Name, Id, &'a Pending),
    /// Trims every entry, leaving it pending, and lowers the last ID to `0-0`.
    Rewind,
    Append(Id, &'a Fields<'a>),
    SetCounters(&'a StreamMetadata),
    SetCursor(&'a Name, &'a Group),
}

/// A side that is written.
pub trait Target {
    fn has_database(&mut self, database: u64) -> Result<bool>;

    /// Whether a pending entry can be without an owner.
    fn can_release(&self) -> bool;

    /// Whether the key has a value of any type.
    fn has(&mut self, key: &Key) -> Result<bool>;

    /// Whether the key has a stream with the group [`UNFINISHED`].
    fn is_unfinished(&mut self, key: &Key) -> Result<bool>;

    /// The step may be held back until the next call of another method.
    fn apply(&mut self, key: &Key, step: Step) -> Result<()>;

    /// Atomically renames the draft to the key, or removes the draft if the key is taken. Returns
    /// whether the key was free.
    fn publish(&mut self, key: &Key, expires_at: Option<u64>) -> Result<bool>;

    fn remove(&mut self, key: &Key) -> Result<()>;

    /// Reads back what has been written.
    fn reader(&mut self) -> Result<Box<dyn Source>>;
}
