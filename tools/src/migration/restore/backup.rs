//! The store that is restored from. It is opened read-only, so no writer can change it meanwhile,
//! and keys whose time has passed are still there.

use std::path::Path;

use thalweg::rdb::Idempotency;
use thalweg::replication::open_read_only;
use thalweg::{KeyType, Name, Options, Store, Stream, glob};

use crate::batched_store::BatchedStore;
use crate::migration::Result;
use crate::migration::model::Found;
use crate::migration::sides::{
    BATCH_KEYS, ElementVisitor, Listing, Origin, PageVisitor, Side, Source, Span,
};
use crate::migration::store::StoreTarget;

pub struct Backup(StoreTarget);

impl Backup {
    pub fn open(dir: &Path) -> Result<Self> {
        let store = open_read_only(dir, &Options::new())?;
        StoreTarget::over(BatchedStore::over(store)).map(Self)
    }

    pub fn store(&self) -> &Store {
        &self.0.batched_store.store
    }

    /// A stream of the selected database.
    pub(super) fn stream(&self, key: &Name) -> Stream {
        self.0.database.stream(key)
    }
}

impl Side for Backup {
    fn select(&mut self, database: u64) -> Result<bool> {
        self.0.select(database)
    }

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>> {
        self.0.describe(keys)
    }

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()> {
        self.0.entries(spans, visit)
    }
}

impl Source for Backup {
    /// A restore keeps no ledger, so nothing tells one backup from another.
    fn origin(&self) -> Origin {
        Origin { address: 0, instance: 0 }
    }

    fn databases(&mut self) -> Result<Vec<u64>> {
        let mut databases = Vec::new();
        for index in 0..Store::DATABASES {
            if self.store().database(index)?.stored_keys()? > 0 {
                databases.push(index as u64);
            }
        }
        Ok(databases)
    }

    fn list(&mut self, pattern: &[u8]) -> Result<Listing> {
        let (mut keys, mut cursor) = (Vec::new(), 0);
        loop {
            let (next, page) = self.0.database.scan(cursor, BATCH_KEYS)?;
            keys.extend(page.into_iter().filter(|key| glob::matches(pattern, key)));
            cursor = next;
            if cursor == 0 {
                keys.sort();
                return Ok(Listing { keys, unlisted: 0 });
            }
        }
    }

    fn elements(&mut self, keys: &[(Name, KeyType)], visit: ElementVisitor) -> Result<()> {
        keys.iter().enumerate().try_for_each(|(index, (key, _))| {
            let mut outcome = Ok(());
            self.0.database.key(key).for_each_element(|element| {
                if outcome.is_ok() {
                    outcome = visit(index, element);
                }
            })?;
            outcome
        })
    }

    fn records(&mut self, keys: &[Name]) -> Result<Vec<Option<Idempotency>>> {
        keys.iter().map(|key| Ok(self.stream(key).state()?.idempotency)).collect()
    }

    fn refresh(&mut self) -> Result<()> {
        Ok(())
    }

    fn doubts(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
