//! Reads streams from a store's files, without writing or locking them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use thalweg::unstable::{Finding, GroupView, Item, Snapshot, StreamView, ValueView};
use thalweg::{Id, Name, PendingEntry, Store, glob};

use super::Result;
use super::model::{EntryVisitor, Group, Key, Listing, Pending, Source, StreamMetadata};
use crate::outcome::Failure;

pub struct StoreSource {
    dir: PathBuf,
    snapshot: Snapshot,
}

impl StoreSource {
    pub fn open(dir: &Path) -> Result<Self> {
        let snapshot = Snapshot::open(dir)?;
        if let Some(finding) = snapshot.findings().first() {
            return Err(unreadable(finding.clone()));
        }
        Ok(Self { dir: dir.to_owned(), snapshot })
    }

    fn streams(&self) -> impl Iterator<Item = StreamView<'_>> {
        self.snapshot.streams().into_iter().filter(is_visible)
    }

    /// The values that a client would see.
    fn values(&self) -> impl Iterator<Item = ValueView<'_>> {
        let now = SystemTime::now();
        let values = self.snapshot.values();
        values.filter(move |it| usize::from(it.database) < Store::DATABASES && !it.has_expired(now))
    }

    fn stream(&self, key: &Key) -> Option<StreamView<'_>> {
        let database = key.database.try_into().ok()?;
        self.snapshot.stream(database, &key.name).filter(is_visible)
    }
}

/// Whether a client would see it: it is not the system's, and has not expired.
fn is_visible(stream: &StreamView) -> bool {
    usize::from(stream.database()) < Store::DATABASES && stream.last_id(SystemTime::now()).is_some()
}

fn unreadable(finding: Finding) -> Failure {
    Failure::Unreadable(Box::new(finding))
}

impl Source for StoreSource {
    fn databases(&mut self) -> Result<Vec<u64>> {
        let mut numbers = BTreeSet::from_iter(self.streams().map(|it| it.database().into()));
        numbers.extend(self.values().map(|it| u64::from(it.database)));
        Ok(Vec::from_iter(numbers))
    }

    fn list(&mut self, database: u64, pattern: &[u8]) -> Result<Listing> {
        let is_wanted =
            |number: u8, key: &[u8]| u64::from(number) == database && glob::matches(pattern, key);
        let mut listing = Listing::default();
        let streams = self.streams().filter(|it| is_wanted(it.database(), it.key()));
        listing.streams.extend(streams.map(|it| it.key().clone()));
        for value in self.values().filter(|it| is_wanted(it.database, it.key)) {
            listing.add_other(value.key_type().name().into(), Name::new(value.key));
        }
        Ok(listing)
    }

    fn metadata(&mut self, key: &Key) -> Result<Option<StreamMetadata>> {
        let Some(stream) = self.stream(key) else {
            return Ok(None);
        };
        let summary = stream.summary()?;
        Ok(Some(StreamMetadata {
            length: stream.length(),
            last_id: summary.last_id,
            max_deleted: summary.max_deleted,
            entries_added: summary.entries_added,
            expires_at: summary.expires_at,
            groups: (stream.groups().map(|it| (it.name.clone(), group(it)))).collect(),
            idempotency_window: Some(stream.idempotency_window()),
            has_idempotency: stream.has_idempotency_keys(),
            has_policies: stream.has_own_policies(),
        }))
    }

    fn entries(&mut self, key: &Key, last: Id, visit: EntryVisitor) -> Result<()> {
        let Some(stream) = self.stream(key) else {
            return Ok(());
        };
        let mut outcome = Ok(());
        stream.read(Id::MIN..=last, false, |item| {
            outcome = match item {
                Item::Entry(entry) => visit(entry.id(), &Vec::from_iter(entry.fields())),
                Item::Damage(finding) => Err(unreadable(finding)),
                // A running daemon removed these entries. The count then falls short, so the stream
                // is reported as changed.
                Item::Removed(_) => Ok(()),
            };
            outcome.is_ok()
        })?;
        outcome
    }

    fn refresh(&mut self) -> Result<()> {
        *self = Self::open(&self.dir)?;
        Ok(())
    }
}

fn group(view: GroupView) -> Group {
    let row = |entry: PendingEntry| {
        let since_epoch = entry.delivered_at.duration_since(UNIX_EPOCH);
        let row = Pending {
            owner: entry.consumer,
            delivered_at: since_epoch.unwrap_or_default().as_millis() as u64,
            deliveries: entry.deliveries,
        };
        (entry.id, row)
    };
    Group {
        cursor: view.last_delivered(),
        entries_read: view.entries_read(),
        consumers: view.consumers().cloned().collect(),
        pending: view.pending(SystemTime::now()).map(row).collect(),
    }
}
