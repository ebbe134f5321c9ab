//! All streams and values, with the indexes that span them.

use std::array;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;

use super::catalog_copy::CatalogCopy;
use super::changes::Changes;
use super::files::FileUse;
use super::incremental_map::IncrementalMap;
use super::keyspace::{DATABASES, DbKey, Keyspace, SYSTEM_DATABASE, slot};
use super::object::{Footprint, Header};
use super::stream::Stream;
use super::values::Values;
use crate::storage::NumberHashing;
use crate::types::PolicyRule;
use crate::types::time::Millis;

#[derive(Debug)]
pub(crate) struct State {
    pub(super) objects: Objects,
    /// The numbered databases, then the system's.
    pub(super) keyspaces: [Keyspace; DATABASES + 1],
    pub values: Values,
    pub next_object: u64,
    /// Objects by when they expire.
    pub expiries: BTreeSet<(Millis, u64)>,
    /// Streams by when housekeeping has other work on them. This is not stored.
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
    /// The memory that all groups' redriven entries take.
    pub redriven_bytes: u64,
    /// For each dead-letter stream with more letters that stay than one redrive looks at, the
    /// ordinal at which the next goes on. This is not stored.
    pub redrive_cursors: BTreeMap<u64, u64>,
    pub changes: Changes,
    pub files: FileUse,
    /// Present while the catalog is being compacted.
    pub catalog_copy: Option<CatalogCopy>,
    /// The sum of the objects' footprints, each as of the last checkpoint that looked at it.
    pub totals: Footprint,
    pub(super) block_bytes: usize,
}

/// The objects by number.
#[derive(Debug, Default)]
pub(super) struct Objects {
    by_number: IncrementalMap<u64, Box<Stream>, NumberHashing>,
    /// The numbers in sorted order, so that background work can stop at a number and resume
    /// there, whatever changes meanwhile.
    order: BTreeSet<u64>,
}

impl Objects {
    pub fn insert(&mut self, stream: Box<Stream>) {
        let number = stream.number();
        self.order.insert(number);
        self.by_number.insert(number, stream);
    }

    pub fn remove(&mut self, number: u64) -> Option<Box<Stream>> {
        self.order.remove(&number);
        self.by_number.remove(&number)
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&Stream> {
        self.by_number.get(&number).map(Box::as_ref)
    }

    #[inline]
    pub fn stream_mut(&mut self, number: u64) -> Option<&mut Stream> {
        self.by_number.get_mut(&number).map(Box::as_mut)
    }

    pub fn from(&self, number: u64) -> impl Iterator<Item = &Stream> {
        self.order.range(number..).filter_map(|number| self.get(*number))
    }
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
            expiries: BTreeSet::new(),
            timers: BTreeSet::new(),
            rules: Vec::new(),
            may_have_policies: false,
            idle_since: 0,
            redriven_bytes: 0,
            redrive_cursors: BTreeMap::new(),
            changes: Changes::default(),
            files: FileUse::default(),
            catalog_copy: None,
            totals: Footprint::default(),
            block_bytes,
        }
    }

    #[inline]
    pub fn keyspace(&self, database: u8) -> &Keyspace {
        &self.keyspaces[slot(database)]
    }

    /// The number of the object that has this key, even if it has expired.
    #[inline]
    pub fn find(&self, key: &DbKey) -> Option<u64> {
        self.keyspace(key.database).get(&key.name)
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
        self.objects.by_number.len() as u64
    }

    /// In no particular order, but the same in every run.
    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.objects.by_number.values().map(Box::as_ref)
    }

    /// In order of their numbers, from `number` on.
    pub fn streams_from(&self, number: u64) -> impl Iterator<Item = &Stream> {
        self.objects.from(number)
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
