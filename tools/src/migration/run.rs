//! A whole migration: every stream is copied, and then both sides are compared.
//!
//! A stream is built under a draft's key and renamed once it is whole. So nothing
//! has to be remembered between runs: a draft is unfinished and is built again, and
//! a key that is taken is only ever compared.

use std::collections::{BTreeMap, BTreeSet};

use thalweg::Name;

use super::Result;
use super::comparison::{difference, digest};
use super::copy::{RELEASED_OWNER, adopt_released, build};
use super::model::{Key, Source, StreamMetadata, Target};
use crate::output::{Progress, counted};

/// The idempotency window of a new stream, in Thalweg and in Redis.
const DEFAULT_WINDOW: (u64, u64) = (100, 100);

pub struct Migration<'a> {
    pub source: &'a mut dyn Source,
    pub target: &'a mut dyn Target,
    pub pattern: &'a [u8],
    /// One database of the source, and its number on the target. With `None`, every database is
    /// moved and keeps its number.
    pub only: Option<(u64, u64)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Copied,
    /// The target had an equal stream already.
    Skipped,
    /// The source's stream changed during the run.
    Changed(String),
    /// The target has something else under the key, which is left alone.
    Conflict(String),
    /// The copy is not equal to its original.
    Differs(String),
    /// The target has no place for it.
    Refused(&'static str),
}

pub struct Moved {
    pub database: u64,
    pub key: Name,
    pub length: u64,
    pub groups: u64,
    pub pending: u64,
    pub status: Status,
}

pub struct Summary {
    pub streams: Vec<Moved>,
    pub omitted: Omitted,
}

/// What the source has and the target does not get.
#[derive(Default)]
pub struct Omitted {
    pub descriptions: Vec<String>,
    /// How many of the keys that were asked for are not streams.
    pub keys: u64,
}

/// What the first pass did with a stream, and the stream as it was then.
type FirstPass = (Status, Option<StreamMetadata>);

impl Migration<'_> {
    pub fn run(mut self) -> Result<Summary> {
        let mut attempts = BTreeMap::new();
        for key in self.list(&mut Omitted::default())? {
            let attempt = self.carry(&key)?;
            attempts.insert(key, attempt);
        }

        self.source.refresh()?;
        let mut omitted = Omitted::default();
        for key in self.list(&mut omitted)? {
            let created = (Status::Changed("it was created".into()), None);
            attempts.entry(key).or_insert(created);
        }
        let originals = attempts.values().filter_map(|it| it.1.as_ref());
        omitted.descriptions.extend(losses(originals.collect(), self.target.can_release()));

        let mut copies = self.target.reader()?;
        let mut streams = Vec::new();
        for (key, (mut status, metadata)) in attempts {
            if let (Status::Copied | Status::Skipped, Some(metadata)) = (&status, &metadata) {
                status = self.compare(&mut *copies, &key, metadata, status)?;
            }
            let groups = metadata.iter().flat_map(|it| it.groups.values());
            streams.push(Moved {
                database: key.database,
                key: key.name,
                length: metadata.as_ref().map_or(0, |it| it.length),
                groups: groups.clone().count() as u64,
                pending: groups.map(|it| it.pending.len() as u64).sum(),
                status,
            });
        }
        Ok(Summary { streams, omitted })
    }

    /// The streams to move. Everything else in the source is recorded in `omitted`.
    fn list(&mut self, omitted: &mut Omitted) -> Result<BTreeSet<Key>> {
        let (mut keys, left) = (BTreeSet::new(), &mut omitted.descriptions);
        for database in self.source.databases()? {
            if self.only.is_some_and(|(only, _)| only != database) {
                left.push(format!("database {database}, which was not asked for"));
                continue;
            }
            let listing = self.source.list(database, self.pattern)?;
            for (kind, others) in listing.others {
                omitted.keys += others.count;
                let keys = counted(others.count, "key", "keys");
                let names = Vec::from_iter(others.examples.iter().map(|it| format!("{it:?}")));
                let names = names.join(", ");
                left.push(format!("{keys} of type {kind} in database {database}, such as {names}"));
            }
            for key in listing.streams.into_iter().map(|name| Key { database, name }) {
                if key.is_draft() {
                    left.push(format!("{:?}, left by an interrupted move", key.name));
                } else {
                    keys.insert(key);
                }
            }
        }
        Ok(keys)
    }

    fn destination(&self, key: &Key) -> Key {
        Key { database: self.only.map_or(key.database, |(_, to)| to), name: key.name.clone() }
    }

    /// The stream as the target can hold it.
    fn fitted(&self, metadata: &StreamMetadata) -> StreamMetadata {
        let mut fitted = metadata.clone();
        if !self.target.can_release() {
            adopt_released(&mut fitted);
        }
        fitted
    }

    fn carry(&mut self, from: &Key) -> Result<FirstPass> {
        let Some(metadata) = self.source.metadata(from)? else {
            return Ok((Status::Changed("it is gone".into()), None));
        };
        let status = self.copy(from, &metadata)?;
        Ok((status, Some(metadata)))
    }

    fn copy(&mut self, from: &Key, metadata: &StreamMetadata) -> Result<Status> {
        let to = self.destination(from);
        let draft = to.draft();
        if !self.target.has_database(to.database)? {
            return Ok(Status::Refused("the target has no such database"));
        }
        if self.target.is_unfinished(&draft)? {
            self.target.remove(&draft)?;
        }
        if self.target.has(&to)? {
            return Ok(Status::Skipped);
        }
        if self.target.has(&draft)? {
            return Ok(Status::Conflict(format!("{:?} is taken", draft.name)));
        }
        let (fitted, mut progress) = (self.fitted(metadata), Progress::entries("copying"));
        let count = build(
            (self.source, from),
            (self.target, &draft),
            &fitted,
            show(&mut progress, metadata),
        )?;
        let miscount = || (count != metadata.length).then(|| "length".into());
        if let Some(change) = self.change_since(from, metadata)?.or_else(miscount) {
            self.target.remove(&draft)?;
            return Ok(Status::Changed(change));
        }
        let was_free = self.target.publish(&to, metadata.expires_at)?;
        Ok(if was_free { Status::Copied } else { Status::Skipped })
    }

    fn change_since(&mut self, key: &Key, before: &StreamMetadata) -> Result<Option<String>> {
        let now = self.source.metadata(key)?;
        Ok(now.map_or(Some("it is gone".into()), |now| difference(before, &now)))
    }

    /// Reads a stream again from both sides, and gives its final status.
    fn compare(
        &mut self,
        copies: &mut dyn Source,
        from: &Key,
        metadata: &StreamMetadata,
        status: Status,
    ) -> Result<Status> {
        let to = self.destination(from);
        let mut mismatch = match copies.metadata(&to)? {
            Some(copy) => difference(&self.fitted(metadata), &copy),
            None => Some("the key holds no stream".into()),
        };
        let is_as_written = status == Status::Copied && mismatch.is_none();
        if mismatch.is_none() {
            let (mut progress, last) = (Progress::entries("comparing"), metadata.last_id);
            let original = digest(self.source, from, last, show(&mut progress, metadata))?;
            let copy = digest(copies, &to, last, show(&mut progress, metadata))?;
            mismatch = (original != copy).then(|| "entries".into());
        }
        let now = self.source.metadata(from)?;
        let change = match now.map(|now| difference(metadata, &now)) {
            // The source's stream is gone. The copy is kept, since it may be the only one left.
            None => return Ok(Status::Changed("it is gone".into())),
            Some(change) => change,
        };
        Ok(match (change, mismatch) {
            (Some(change), _) => {
                // A stale copy would be a conflict for the next run.
                // It is read again, since clients may have written to it during the comparison.
                let fitted = self.fitted(metadata);
                if is_as_written
                    && copies.metadata(&to)?.is_some_and(|it| difference(&fitted, &it).is_none())
                {
                    self.target.remove(&to)?;
                }
                Status::Changed(change)
            }
            (None, Some(part)) if status == Status::Copied => Status::Differs(part),
            (None, Some(part)) => Status::Conflict(part),
            (None, None) => status,
        })
    }
}

fn show(progress: &mut Progress, metadata: &StreamMetadata) -> impl FnMut(u64) {
    move |done| {
        if done.is_multiple_of(1024) {
            progress.set(done, metadata.length);
        }
    }
}

/// Describes what these streams have that the target cannot hold.
fn losses(all_metadata: Vec<&StreamMetadata>, can_release: bool) -> Vec<String> {
    let streams =
        |has: fn(&StreamMetadata) -> bool| all_metadata.iter().filter(|it| has(it)).count();
    let groups = || all_metadata.iter().flat_map(|it| it.groups.values());
    let consumers = groups().map(|it| it.consumers.len()).sum();
    let rows = groups().flat_map(|it| it.pending.values());
    let adopted = rows.filter(|it| !can_release && it.owner.is_none()).count();
    let release = format!("the release (the consumer {RELEASED_OWNER:?} is now the owner)");
    let idempotency = "the idempotency records";
    let windows = streams(|it| it.idempotency_window.is_some_and(|it| it != DEFAULT_WINDOW));
    [
        (idempotency, streams(|it| it.has_idempotency), "stream", "streams"),
        ("the idempotency settings (XCFGSET)", windows, "stream", "streams"),
        ("the policies", streams(|it| it.has_policies), "stream", "streams"),
        ("the seen and active times", consumers, "consumer", "consumers"),
        (&release, adopted, "pending entry", "pending entries"),
    ]
    .into_iter()
    .filter(|(_, count, ..)| *count > 0)
    .map(|(what, count, one, many)| format!("{what} of {}", counted(count as u64, one, many)))
    .collect()
}
