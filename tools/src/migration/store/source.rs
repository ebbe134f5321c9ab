//! Reads a store's files, without writing or locking them.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use thalweg::rdb::{Idempotency, Page};
use thalweg::unstable::{Finding, Item, Snapshot, StreamView, ValueView};
use thalweg::{Entry, Id, KeyType, Name, Store, glob};

use super::{Pager, content};
use crate::migration::Result;
use crate::migration::digest::{Chain, KeptBytes, ValueDigest};
use crate::migration::model::{Found, Held};
use crate::migration::sides::{ElementVisitor, Listing, Origin, PageVisitor, Side, Source, Span};
use crate::outcome::Failure;

pub struct StoreSource {
    dir: PathBuf,
    snapshot: Snapshot,
    database: u8,
}

impl StoreSource {
    pub fn open(dir: &Path) -> Result<Self> {
        let snapshot = Snapshot::open(dir)?;
        if let Some(finding) = snapshot.findings().first() {
            return Err(unreadable(finding.clone()));
        }
        if snapshot.is_partly_loaded() {
            return Err(Failure::PartlyLoaded(dir.to_owned()));
        }
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        Ok(Self { dir, snapshot, database: 0 })
    }

    /// The database and the name of every key that a client would see.
    fn keys(&self) -> impl Iterator<Item = (u8, &[u8])> {
        let now = SystemTime::now();
        let streams =
            self.snapshot.streams().into_iter().filter(move |it| it.last_id(now).is_some());
        let values = self.snapshot.values().filter(move |it| !it.has_expired(now));
        let keys = streams.map(|it| (it.database(), &**it.key()));
        keys.chain(values.map(|it| (it.database, it.key))).filter(|it| is_numbered(it.0.into()))
    }

    fn stream(&self, key: &Name) -> Option<StreamView<'_>> {
        self.snapshot
            .stream(self.database, key)
            .filter(|it| it.last_id(SystemTime::now()).is_some())
    }

    fn value<'a>(&'a self, key: &'a Name) -> Option<ValueView<'a>> {
        self.snapshot.value(self.database, key).filter(|it| !it.has_expired(SystemTime::now()))
    }

    fn describe_one(&self, key: &Name, kept: &mut KeptBytes) -> Result<Found> {
        if let Some(value) = self.value(key) {
            let mut digest = ValueDigest::default();
            value.elements().for_each(|element| digest.add(element, kept));
            let content = digest.finish(value.key_type());
            return Ok(Found::Held(Held { expires_at: value.expires_at(), content }));
        }
        let Some(stream) = self.stream(key) else {
            return Ok(Found::Nothing);
        };
        let mut ends = [None, None];
        for (end, is_reverse) in ends.iter_mut().zip([false, true]) {
            let span = Span { is_reverse, limit: 1, ..Span::new(key, (Id::MIN, Id::MAX), 0) };
            read(stream, &span, |entry| {
                *end = Some(entry);
                Ok(())
            })?;
        }
        let content = content(stream.state(), stream.length(), ends, Some(&stream));
        Ok(Found::Held(Held { expires_at: stream.expires_at(), content }))
    }
}

fn is_numbered(database: u64) -> bool {
    database < Store::DATABASES as u64
}

fn unreadable(finding: Finding) -> Failure {
    Failure::Unreadable(Box::new(finding))
}

fn read(stream: StreamView, span: &Span, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let (mut outcome, mut left) = (Ok(()), span.limit);
    stream.read(span.first..=span.last, span.is_reverse, |item| {
        outcome = match item {
            Item::Entry(entry) => {
                left -= 1;
                visit(entry)
            }
            Item::Damage(finding) => Err(unreadable(finding)),
            // A running daemon removed these entries. The copy then falls short, and is not
            // published.
            Item::Removed(_) => Ok(()),
        };
        outcome.is_ok() && left > 0
    })?;
    outcome
}

impl Side for StoreSource {
    fn select(&mut self, database: u64) -> Result<bool> {
        self.database = database as u8;
        Ok(is_numbered(database))
    }

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>> {
        let mut kept = KeptBytes::default();
        keys.iter().map(|key| self.describe_one(key, &mut kept)).collect()
    }

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()> {
        let mut pager = Pager { page: Page::default(), visit };
        for (index, span) in spans.iter().enumerate().filter(|(_, span)| span.limit > 0) {
            if let Some(stream) = self.stream(span.key) {
                read(stream, span, |entry| pager.push(index, &entry))?;
                pager.flush(index)?;
            }
        }
        Ok(())
    }
}

impl Source for StoreSource {
    fn origin(&self) -> Origin {
        let hash = |bytes| Chain::default().bytes(bytes).0;
        let id = self.snapshot.store_id();
        Origin { address: hash(self.dir.as_os_str().as_bytes()), instance: hash(&id) }
    }

    fn databases(&mut self) -> Result<Vec<u64>> {
        Ok(Vec::from_iter(BTreeSet::from_iter(self.keys().map(|it| it.0.into()))))
    }

    fn list(&mut self, pattern: &[u8]) -> Result<Listing> {
        let keys = self.keys().filter(|it| it.0 == self.database && glob::matches(pattern, it.1));
        let mut keys = Vec::from_iter(keys.map(|it| Name::new(it.1)));
        keys.sort();
        Ok(Listing { keys, unlisted: 0 })
    }

    fn elements(&mut self, keys: &[(Name, KeyType)], visit: ElementVisitor) -> Result<()> {
        for (index, (key, _)) in keys.iter().enumerate() {
            let mut elements = self.value(key).into_iter().flat_map(|it| it.elements());
            elements.try_for_each(|element| visit(index, element))?;
        }
        Ok(())
    }

    fn records(&mut self, keys: &[Name]) -> Result<Vec<Option<Idempotency>>> {
        Ok(keys.iter().map(|key| self.stream(key)?.state().idempotency).collect())
    }

    fn refresh(&mut self) -> Result<()> {
        *self = Self::open(&self.dir)?;
        Ok(())
    }

    fn doubts(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
