//! All streams and values, with the indexes that span them.

use std::array;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;

use super::catalog_copy::CatalogCopy;
use super::changes::Changes;
use super::files::FileUse;
use super::key_orders::KeyOrders;
use super::keyspace::{DATABASES, DbKey, Keyspace, SYSTEM_DATABASE, slot};
use super::object::{Footprint, Header};
use super::objects::{NumberSet, Objects};
use super::stream::Stream;
use super::values::Values;
use crate::types::PolicyRule;
use crate::types::time::Millis;

#[derive(Debug)]
pub(crate) struct State {
    pub(super) objects: Objects,
    /// The numbered databases, then the system's.
    pub(super) keyspaces: [Keyspace; DATABASES + 1],
    pub values: Values,
    pub next_object: u64,
    /// The earliest expiry time of any stream, and that stream's number. It follows from the
    /// keyspaces, and is kept because every operation asks for it.
    pub next_expiry: Option<(Millis, u64)>,
    /// Streams by when housekeeping has other work on them, hidden ones included. This is not
    /// stored.
    pub timers: BTreeSet<(Millis, u64)>,
    /// Policies by key pattern. They are not stored.
    pub(super) rules: Vec<Arc<PolicyRule>>,
    /// While this is false, no effect needs to be checked against policies.
    pub may_have_policies: bool,
    /// The earliest time from which a consumer can count as idle: the end of recovery, or the
    /// last step of the clock.
    ///
    /// Earlier times are unreliable. No consumer could read while the store was closed, a crash
    /// may have lost the latest times at which consumers were seen, and a step of the clock
    /// makes those times meaningless.
    pub idle_since: Millis,
    /// For each dead-letter stream with more letters that stay than one redrive looks at, the
    /// ordinal at which the next goes on. This is not stored.
    pub redrive_cursors: BTreeMap<u64, u64>,
    pub changes: Changes,
    pub files: FileUse,
    /// Present while the catalog is being compacted.
    pub catalog_copy: Option<CatalogCopy>,
    /// The sum of the objects' footprints, each as of the last checkpoint that looked at it.
    pub totals: Footprint,
    /// The streams of cleared databases that are yet to be discarded.
    pub(super) cleared: Vec<NumberSet>,
    /// Whether clients may be waiting for the state, as they are not during recovery or offline.
    pub(super) is_serving: bool,
    pub(super) block_bytes: usize,
}

impl State {
    pub fn new(next_object: u64, block_bytes: usize) -> Self {
        Self {
            objects: Objects::default(),
            keyspaces: array::from_fn(|slot| {
                Keyspace::new(if slot < DATABASES { slot as u8 } else { SYSTEM_DATABASE })
            }),
            values: Values::default(),
            next_object: next_object.max(1),
            next_expiry: None,
            timers: BTreeSet::new(),
            rules: Vec::new(),
            may_have_policies: false,
            idle_since: 0,
            redrive_cursors: BTreeMap::new(),
            changes: Changes::default(),
            files: FileUse::default(),
            catalog_copy: None,
            totals: Footprint::default(),
            cleared: Vec::new(),
            is_serving: false,
            block_bytes,
        }
    }

    /// Does the work that recovery has put off, so that no client waits for it.
    pub fn start_serving(&mut self) {
        self.is_serving = true;
        self.keyspaces.iter().for_each(|it| _ = self.key_orders(it.database.get()));
    }

    pub(super) fn key_orders(&self, database: u8) -> &KeyOrders {
        let Keyspace { orders, members, .. } = self.keyspace(database);
        orders.get_or_init(|| KeyOrders::of(members.iter().map(|it| &*self.header(it).name)))
    }

    #[inline]
    pub fn keyspace(&self, database: u8) -> &Keyspace {
        &self.keyspaces[slot(database)]
    }

    /// The number of the object that has this key, even if it has expired.
    #[inline]
    pub fn find(&self, key: &DbKey) -> Option<u64> {
        self.find_name(key.database, &key.name)
    }

    /// Whether [`find`](Self::find) would give this number.
    #[inline(always)]
    pub fn has_key(&self, number: u64, key: &DbKey) -> bool {
        let header = self.stream(number).map(|it| &it.header);
        header.is_some_and(|it| it.name == key.name && it.database.get() == key.database)
    }

    #[inline]
    pub(super) fn find_name(&self, database: u8, name: &[u8]) -> Option<u64> {
        let keyspace = Some(self.keyspace(database)).filter(|it| it.len() > 0)?;
        let has_name = |number| self.stream(number).is_some_and(|it| it.header.name == *name);
        keyspace.find(keyspace.hash(name), has_name)
    }

    /// Panics if there is no such object, so the state lock must have been held since the
    /// number was looked up.
    pub fn header(&self, number: u64) -> &Header {
        &self[number].header
    }

    #[inline]
    pub fn stream(&self, number: u64) -> Option<&Stream> {
        self.objects.get(number)
    }

    pub fn object_count(&self) -> u64 {
        self.keyspaces.iter().map(Keyspace::len).sum()
    }

    /// The memory that all groups' redriven entries take. Those of hidden streams do not count,
    /// or the limit on it could refuse a write to a store that has just been emptied.
    pub fn redriven_bytes(&self) -> u64 {
        self.keyspaces.iter().map(|it| it.redriven_bytes).sum()
    }

    /// In order of their numbers.
    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.streams_from(0)
    }

    /// In order of their numbers, from `number` on.
    pub fn streams_from(&self, number: u64) -> impl Iterator<Item = &Stream> {
        let members = self.keyspaces.iter().map(|it| &it.members);
        NumberSet::union_from(members, number).filter_map(|number| self.stream(number))
    }

    /// Brings a stream's share of the totals up to date.
    pub fn recount(&mut self, number: u64) {
        if let Some(stream) = self.objects.stream_mut(number) {
            stream.recount(&mut self.totals);
        }
    }
}

/// Panics if there is no such stream, so the state lock must have been held since the number
/// was looked up.
impl Index<u64> for State {
    type Output = Stream;

    #[inline(always)]
    fn index(&self, number: u64) -> &Stream {
        self.stream(number).expect("the number is a stream's")
    }
}
