//! Writes to a store that no daemon has open.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use thalweg::rdb::{Counters, Dump, Idempotency, Page, RestoreOptions, is_refusal};
use thalweg::unstable::{IMPORT_LEDGER, NOTES_FIELD};
use thalweg::{Database, Error, KeyType, Name, References, Store, Stream, Trim};

use super::{Pager, content};
use crate::batched_store::BatchedStore;
use crate::migration::Result;
use crate::migration::digest::{KeptBytes, ValueDigest};
use crate::migration::model::{DRAFT_EXPIRY, Found, Held, draft_of};
use crate::migration::sides::{Abilities, PageVisitor, Side, Span, Step, Target, Withdrawal};

/// What each step counts towards a batch, beside its data.
const STEP_BYTES: usize = 64;

pub struct StoreTarget {
    pub(in crate::migration) batched_store: BatchedStore,
    /// The one that is selected.
    pub(in crate::migration) database: Database,
    refusals: BTreeMap<Name, String>,
}

impl StoreTarget {
    pub fn open(dir: &Path) -> Result<Self> {
        Self::over(BatchedStore::open(dir)?)
    }

    pub(in crate::migration) fn over(batched_store: BatchedStore) -> Result<Self> {
        let database = batched_store.session.database(0)?;
        Ok(Self { batched_store, database, refusals: BTreeMap::new() })
    }

    pub fn close(self) -> Result<()> {
        Ok(self.batched_store.store.close()?)
    }

    /// As a stream it shares the commit log with the keys, so no crash keeps a copy and loses its
    /// note, and it takes none of a daemon's memory.
    fn ledger(&self) -> Stream {
        self.batched_store.session.system_database().stream(IMPORT_LEDGER)
    }

    /// A crash keeps all of the changes or none. The commit is not waited for.
    pub(in crate::migration) fn atomically(
        &self,
        changes: impl FnOnce() -> thalweg::Result<()>,
    ) -> thalweg::Result<()> {
        self.batched_store.session.begin()?;
        let outcome = changes();
        drop(self.batched_store.session.commit());
        outcome
    }

    /// Takes an error that is about one key for a refusal of that key.
    fn judge(&mut self, key: &Name, outcome: thalweg::Result<()>) -> Result<()> {
        match outcome {
            Err(error) if is_refusal(&error) || is_absence(&error) => {
                self.refusals.insert(key.clone(), error.to_string());
                Ok(())
            }
            outcome => Ok(outcome?),
        }
    }

    fn make(&self, key: &Name, step: Step) -> thalweg::Result<()> {
        if let Step::Put(value, expires_at) = step {
            let options = RestoreOptions { expires_at, ..RestoreOptions::default() };
            return self.database.key(key).restore(&Dump::Value(value.clone()), &options).map(drop);
        }
        let name = draft_of(key);
        let (draft, stream) = (self.database.key(&name), self.database.stream(&name));
        let marked = |create: &dyn Fn() -> thalweg::Result<()>| {
            self.atomically(|| create().and_then(|()| draft.restore_expiry(DRAFT_EXPIRY)))
        };
        match step {
            Step::Put(..) => Ok(()),
            Step::Extend(value) => marked(&|| draft.restore_value(value)),
            Step::Create(groups) => {
                marked(&|| stream.restore_counters(&Counters::default()))?;
                groups.iter().try_for_each(|group| stream.restore_group(group))
            }
            Step::Append(page) => stream.restore_entries(page),
            Step::Trim(first) => {
                stream.trim(first.map_or(Trim::max_len(0), Trim::min_id)).map(drop)
            }
            Step::Delete(ids) => (ids.chunks(1000))
                .try_for_each(|ids| stream.delete(ids.iter().copied(), References::Keep).map(drop)),
            Step::PutGroup { group, .. } => stream.restore_group(group),
            Step::RemoveGroup(group) => stream.group(group).destroy(),
            Step::RemoveConsumer(group, name) => {
                stream.group(group).consumer(name).remove().map(drop)
            }
            Step::Acknowledge(group, ids) => stream.group(group).ack(ids.iter().copied()).map(drop),
            Step::SetWindow(seconds, keys_per_producer) => {
                let (records, added, duplicates) = Default::default();
                stream.restore_idempotency(&Idempotency {
                    seconds,
                    keys_per_producer,
                    records,
                    added,
                    duplicates,
                })
            }
            // The cursors came with the groups.
            Step::SetCounters(outline) => stream.restore_counters(&outline.counters),
            // The expiry is set last, since a key whose time has passed cannot be renamed.
            Step::Publish(expires_at) => self.atomically(|| {
                let published = self.database.key(key);
                match (draft.rename_if_free(key)?, expires_at) {
                    (true, Some(time)) => published.restore_expiry(time),
                    (true, None) => published.persist().map(drop),
                    (false, _) => draft.remove().map(drop),
                }
            }),
            Step::Discard => draft.remove().map(drop),
            Step::Records(idempotency) => {
                // Restoring would make an empty stream of a key that has expired.
                let stream = self.database.stream(key);
                self.atomically(|| {
                    stream.info().and_then(|_| stream.restore_idempotency(idempotency))
                })
            }
        }
    }

    fn describe_one(&self, key: &Name, kept: &mut KeptBytes) -> thalweg::Result<Found> {
        let handle = self.database.key(key);
        let Some(summary) = handle.summary()? else {
            return Ok(Found::Nothing);
        };
        let content = if summary.key_type == KeyType::Stream {
            let stream = self.database.stream(key);
            let info = stream.info()?;
            content(stream.state()?, info.len, [info.first_entry, info.last_entry], None)
        } else {
            let mut digest = ValueDigest::default();
            digest.drop_contents();
            handle.for_each_element(|element| digest.add(element, kept))?;
            digest.finish(summary.key_type)
        };
        let ms = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        Ok(Found::Held(Held { expires_at: summary.expires_at.map(|it| ms(it) as u64), content }))
    }
}

/// Whether the key has expired since it was last seen.
fn is_absence(error: &Error) -> bool {
    matches!(error, Error::NoSuchKey(_) | Error::NoSuchStream(_))
}

impl Side for StoreTarget {
    fn select(&mut self, database: u64) -> Result<bool> {
        let exists = database < Store::DATABASES as u64;
        if exists {
            self.database = self.batched_store.session.database(database as usize)?;
        }
        Ok(exists)
    }

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>> {
        let mut kept = KeptBytes::default();
        let describe = |key| match self.describe_one(key, &mut kept) {
            Err(error) if is_absence(&error) => Ok(Found::Nothing),
            found => Ok(found?),
        };
        keys.iter().map(describe).collect()
    }

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()> {
        let mut pager = Pager { page: Page::default(), visit };
        for (index, span) in spans.iter().enumerate().filter(|(_, span)| span.limit > 0) {
            let (stream, ids) = (self.database.stream(span.key), span.first..=span.last);
            let count = usize::try_from(span.limit).unwrap_or(usize::MAX);
            let mut push = |entry: thalweg::Result<_>| pager.push(index, &entry?);
            if span.is_reverse {
                stream.last(ids, count)?.rev().try_for_each(&mut push)?;
            } else {
                stream.first(ids, count)?.try_for_each(&mut push)?;
            }
            pager.flush(index)?;
        }
        Ok(())
    }
}

impl Target for StoreTarget {
    fn abilities(&self) -> Abilities {
        Abilities { releases: true, idempotency: true, consumer_times: true }
    }

    fn apply(&mut self, key: &Name, step: Step) -> Result<()> {
        if self.refusals.contains_key(key) {
            return Ok(());
        }
        let bytes = match step {
            Step::Put(value, _) | Step::Extend(value) => value.bytes(),
            Step::Append(page) => page.bytes(),
            _ => 0,
        };
        self.judge(key, self.make(key, step))?;
        self.batched_store.wrote(STEP_BYTES + bytes)?;
        Ok(())
    }

    fn refusals(&mut self) -> Result<BTreeMap<Name, String>> {
        Ok(mem::take(&mut self.refusals))
    }

    fn lengths(&mut self, keys: &[Name]) -> Result<Vec<u64>> {
        keys.iter().map(|key| Ok(self.database.stream(key).len()?)).collect()
    }

    fn watch(&mut self, _: &[Withdrawal]) -> Result<bool> {
        Ok(false)
    }

    fn withdraw(&mut self, withdrawals: &[Withdrawal]) -> Result<Option<String>> {
        for Withdrawal { key, to } in withdrawals {
            let copy = self.database.key(key);
            let outcome = match to {
                None => copy.remove().map(drop),
                Some(draft) => self.atomically(|| {
                    copy.rename(draft)?;
                    self.database.key(draft).restore_expiry(DRAFT_EXPIRY)
                }),
            };
            self.judge(key, outcome)?;
        }
        Ok(None)
    }

    fn read_ledger(&mut self) -> Result<Vec<u8>> {
        let mut log = Vec::new();
        for entry in self.ledger().range(..)? {
            entry?.fields().for_each(|(_, notes)| log.extend_from_slice(notes));
        }
        Ok(log)
    }

    /// The old notes go last. Until then the new ones only repeat their outcome.
    fn write_ledger(&mut self, chunks: &[Vec<u8>], replaces: bool) -> Result<()> {
        for chunk in chunks {
            self.ledger().append([(NOTES_FIELD, chunk)])?;
            self.batched_store.wrote(chunk.len())?;
        }
        if replaces {
            self.ledger().trim(Trim::max_len(chunks.len() as u64))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.refusals.clear();
        Ok(self.batched_store.flush()?)
    }
}
