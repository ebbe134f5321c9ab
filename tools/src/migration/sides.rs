//! What a migration asks of each side. Calls take many keys, so that a server is not waited for
//! once for each.

use std::collections::BTreeMap;

use thalweg::rdb::{GroupState, Idempotency, Page, Value};
use thalweg::unstable::Element;
use thalweg::{Id, KeyType, Name};

use super::Result;
use super::model::{Found, Outline};
use crate::output::counted;

/// How many keys share each round of requests.
pub const BATCH_KEYS: usize = 1024;

/// Entries to read: the first `limit` from `first` to `last`, or from the other end.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub key: &'a Name,
    pub first: Id,
    pub last: Id,
    pub is_reverse: bool,
    pub limit: u64,
    /// A guess, by which the first page is sized.
    pub entry_bytes: usize,
}

impl<'a> Span<'a> {
    /// Every entry within `first..=last`, oldest first.
    pub fn new(key: &'a Name, (first, last): (Id, Id), entry_bytes: usize) -> Self {
        Self { key, first, last, is_reverse: false, limit: u64::MAX, entry_bytes }
    }

    /// The entries of `wanted` that are newer than all that `base` has had.
    pub fn beyond(key: &'a Name, base: Option<&Outline>, wanted: &Outline) -> Self {
        let first = base.map_or(Some(Id::MIN), |it| it.counters.last_id.next());
        let ids = first.zip(wanted.last.map(|it| it.id)).filter(|(first, last)| first <= last);
        let span = Self::new(key, ids.unwrap_or_default(), wanted.entry_bytes());
        Self { limit: ids.map_or(0, |_| wanted.length), ..span }
    }
}

/// Each of these gets the position of a span or key in the call, and a part of its contents. The
/// parts of one come in order, but those of several may alternate.
pub type PageVisitor<'a> = &'a mut dyn FnMut(usize, &Page) -> Result<()>;
pub type ElementVisitor<'a> = &'a mut dyn FnMut(usize, Element) -> Result<()>;

/// A side that is read. A key that has gone, or holds another type by now, reads as empty.
pub trait Side {
    /// Chooses the database of the later calls, and says whether there is one.
    fn select(&mut self, database: u64) -> Result<bool>;

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>>;

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()>;
}

/// Which source a copy was made from. Both parts are hashes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// Where the user said that it is.
    pub address: u64,
    /// The server's process, or the store.
    pub instance: u64,
}

pub struct Listing {
    /// In order, and each once.
    pub keys: Vec<Name>,
    /// Keys that the server counts and does not list.
    pub unlisted: u64,
}

impl Listing {
    /// Says so if the listing of this database is not complete.
    pub fn doubt(&self, database: u64) -> Option<String> {
        let keys = counted(self.unlisted, "key", "keys");
        (self.unlisted > 0)
            .then(|| format!("database {database} has {keys} that SCAN does not show"))
    }
}

/// The doubt about a database that the source counts keys in, and does not let anyone select.
pub fn out_of_reach(database: u64) -> String {
    format!("database {database} has keys, and the server refuses to SELECT it")
}

pub trait Source: Side {
    fn origin(&self) -> Origin;

    /// The databases that have keys.
    fn databases(&mut self) -> Result<Vec<u64>>;

    fn list(&mut self, pattern: &[u8]) -> Result<Listing>;

    fn elements(&mut self, keys: &[(Name, KeyType)], visit: ElementVisitor) -> Result<()>;

    /// The idempotency records of those streams for which the source gives them.
    fn records(&mut self, keys: &[Name]) -> Result<Vec<Option<Idempotency>>>;

    /// Makes later calls see the changes so far.
    fn refresh(&mut self) -> Result<()>;

    /// Reasons to think that the source does not show all of its data.
    fn doubts(&mut self) -> Result<Vec<String>>;
}

/// One change to a key. All but [`Step::Put`], [`Step::Publish`] and [`Step::Records`] go to its
/// draft.
pub enum Step<'a> {
    /// Writes a whole value, with this expiry, if the key is free.
    Put(&'a Value, Option<u64>),
    /// Adds to a value, which it creates if need be.
    Extend(&'a Value),
    /// Creates a stream with these groups, and no entries.
    Create(&'a [GroupState]),
    Append(&'a Page),
    /// Removes the entries below this ID, or all of them.
    Trim(Option<Id>),
    Delete(&'a [Id]),
    /// Adds or replaces the listed consumers and pending entries.
    PutGroup {
        group: &'a GroupState,
        is_new: bool,
    },
    RemoveGroup(&'a Name),
    RemoveConsumer(&'a Name, &'a Name),
    Acknowledge(&'a Name, &'a [Id]),
    SetWindow(u32, u32),
    /// Sets the counters and the groups' cursors.
    SetCounters(&'a Outline),
    /// Renames the draft to the key, with this expiry, or removes it if the key is taken.
    Publish(Option<u64>),
    Discard,
    Records(&'a Idempotency),
}

/// What a target can hold.
#[derive(Clone, Copy)]
pub struct Abilities {
    /// Pending entries without an owner.
    pub releases: bool,
    pub idempotency: bool,
    pub consumer_times: bool,
}

/// A copy that is taken back: it becomes the draft `to`, or without that is removed.
pub struct Withdrawal {
    pub key: Name,
    pub to: Option<Name>,
}

pub trait Target: Side {
    fn abilities(&self) -> Abilities;

    /// The step may be held back until the next call of another method. Once the target has refused
    /// a step, it may drop the later ones for that key until [`Self::refusals`] is called.
    fn apply(&mut self, key: &Name, step: Step) -> Result<()>;

    /// The keys for which a step was refused since the last call, and why.
    fn refusals(&mut self) -> Result<BTreeMap<Name, String>>;

    /// The lengths of these streams.
    fn lengths(&mut self, keys: &[Name]) -> Result<Vec<u64>>;

    /// Makes the next [`Self::withdraw`] fail if a client writes to one of the keys. Returns false
    /// if the target has no other clients.
    fn watch(&mut self, withdrawals: &[Withdrawal]) -> Result<bool>;

    /// Makes all of the withdrawals, or none and says why.
    fn withdraw(&mut self, withdrawals: &[Withdrawal]) -> Result<Option<String>>;

    /// All that [`Self::write_ledger`] has kept, joined.
    fn read_ledger(&mut self) -> Result<Vec<u8>>;

    /// Keeps the chunks, each whole or not at all, after or in place of the earlier ones.
    fn write_ledger(&mut self, chunks: &[Vec<u8>], replaces: bool) -> Result<()>;

    /// Waits until what has been written is as safe as the target makes it.
    fn flush(&mut self) -> Result<()>;
}
