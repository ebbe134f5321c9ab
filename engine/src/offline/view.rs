//! What a snapshot tells about its streams and groups.

use std::path::PathBuf;
use std::time::SystemTime;

use super::blocks::Piece;
use super::finding::Finding;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::format::Location;
use crate::ops::describe_pending;
use crate::ops::verbatim::StreamState;
use crate::state::{DATABASES, DbKey, Extent, Group, Place, SYSTEM_DATABASE, Stream};
use crate::types::time::to_millis;
use crate::types::{Id, Name, PendingEntry, StreamPolicy};

/// The compression ratio is estimated from at most this many of a stream's extents, and this
/// many blocks of each.
const SAMPLES: usize = 8;

/// One stream of a [`Snapshot`].
#[derive(Debug, Clone, Copy)]
pub struct StreamView<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) stream: &'a Stream,
}

/// A stream's bounds and sizes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The number that names its files.
    pub number: u64,
    /// The oldest live entry, unless there is none or it cannot be read.
    pub first_entry: Option<Id>,
    /// The newest live entry, unless there is none or it cannot be read.
    pub last_entry: Option<Id>,
    /// New IDs must be above this.
    pub last_id: Id,
    /// Entries ever appended.
    pub entries_added: u64,
    /// The highest ID that was deleted.
    pub max_deleted: Id,
    /// In milliseconds since the Unix epoch.
    pub expires_at: Option<u64>,
    /// The number of segment files.
    pub segments: u64,
    /// Its size in segments, tail files and the commit log.
    pub bytes: u64,
    /// The compression ratio of a sample of its stored blocks, if it has any.
    pub compression: Option<f64>,
    /// Damage that was met on the way, yet to be [confirmed](Snapshot::confirm).
    pub findings: Vec<Finding>,
}

/// A run of a stream's entries, and what holds it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Holding {
    /// `sealed`, `open`, `tail` or `log`.
    pub kind: &'static str,
    /// The path inside the store; none for the commit log.
    pub file: Option<PathBuf>,
    /// The first ID, live or dead.
    pub first_id: Id,
    /// The last ID, live or dead.
    pub last_id: Id,
    /// Entries that are still in the stream.
    pub live: u64,
    /// Entries that were trimmed or deleted.
    pub dead: u64,
    /// The space that they take.
    pub bytes: u64,
}

/// One consumer group of a [`StreamView`].
#[derive(Debug, Clone, Copy)]
pub struct GroupView<'a> {
    /// The group's name.
    pub name: &'a Name,
    group: &'a Group,
}

impl Snapshot {
    /// Every stream, by database and then by key.
    pub fn streams(&self) -> Vec<StreamView<'_>> {
        let mut streams: Vec<_> = self.state.streams().map(|it| self.view(it)).collect();
        streams.sort_unstable_by_key(|view| view.stream.key());
        streams
    }

    /// The stream with this key, even if it has expired and is yet to be removed.
    pub fn stream(&self, database: u8, key: &[u8]) -> Option<StreamView<'_>> {
        if usize::from(database) >= DATABASES && database != SYSTEM_DATABASE {
            return None;
        }
        let name = Name::new(key);
        let number = self.state.find(&DbKey { database, name })?;
        Some(self.view(&self.state[number]))
    }

    pub(super) fn view<'a>(&'a self, stream: &'a Stream) -> StreamView<'a> {
        StreamView { snapshot: self, stream }
    }
}

impl<'a> StreamView<'a> {
    /// The database's index; 255 for the system's.
    pub fn database(&self) -> u8 {
        self.stream.key().database
    }

    /// The stream's key.
    pub fn key(&self) -> &'a Name {
        &self.stream.header.name
    }

    /// The number of live entries.
    pub fn length(&self) -> u64 {
        self.stream.len()
    }

    /// The ID that the next entry must be above, unless the stream has expired by `now`.
    pub fn last_id(&self, now: SystemTime) -> Option<Id> {
        let is_current = self.stream.header.expires_at.is_none_or(|at| at >= to_millis(now));
        is_current.then_some(self.stream.counters.last_id)
    }

    /// For how many seconds it remembers idempotency keys, and how many for each producer.
    pub fn idempotency_window(&self) -> (u64, u64) {
        (self.stream.window.seconds.into(), self.stream.window.keys_per_producer.into())
    }

    /// Whether it remembers any key of an idempotent append.
    pub fn has_idempotency_keys(&self) -> bool {
        self.stream.idempotency_keys.key_count() > 0
    }

    /// Its counters, groups and idempotency keys.
    pub fn state(&self) -> StreamState {
        StreamState::of(self.stream)
    }

    /// In milliseconds since the Unix epoch.
    pub fn expires_at(&self) -> Option<u64> {
        self.stream.header.expires_at
    }

    /// Whether a policy is stored with it, or with one of its groups.
    pub fn has_own_policies(&self) -> bool {
        let policies = self.stream.policies.as_ref();
        policies.is_some_and(|it| it.own != StreamPolicy::new() || !it.own_by_group.is_empty())
    }

    /// Whether any of its groups keeps a redriven entry.
    pub fn has_redriven_entries(&self) -> bool {
        self.stream.redriven_bytes > 0
    }

    /// The stream's groups, in order of name.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = GroupView<'a>> + use<'a> {
        let groups = self.stream.groups.iter();
        groups.map(|(name, group)| GroupView { name, group })
    }

    /// Reads a few blocks at most, however long the stream is.
    pub fn summary(&self) -> Result<Summary> {
        let (stream, mut findings) = (self.stream, Vec::new());
        let extents = stream.extents.list();
        let oldest = Some(stream.counters.head).filter(|_| stream.len() > 0);
        Ok(Summary {
            number: stream.number(),
            first_entry: self.id_at(oldest, &mut findings)?,
            last_entry: self.id_at(stream.newest(), &mut findings)?,
            last_id: stream.counters.last_id,
            entries_added: stream.counters.entries_added,
            max_deleted: stream.counters.max_deleted,
            expires_at: stream.header.expires_at,
            segments: extents.iter().filter(|it| it.is_segment()).count() as u64,
            bytes: stream.extents.bytes().stored(),
            compression: self.compression(&mut findings)?,
            findings,
        })
    }

    fn id_at(&self, ordinal: Option<u64>, findings: &mut Vec<Finding>) -> Result<Option<Id>> {
        let (stream, blocks) = (self.stream, &self.snapshot.blocks);
        let Some((ordinal, extent)) =
            ordinal.and_then(|it| Some((it, stream.extents.holding(it)?)))
        else {
            return Ok(None);
        };
        if ordinal == extent.span.first {
            return Ok(Some(extent.span.first_id));
        } else if ordinal + 1 == extent.span.end {
            return Ok(Some(extent.span.last_id));
        }
        let pieces = self.pieces(extent, findings)?;
        let piece = pieces.iter().find(|it| it.span().ordinals().contains(&ordinal));
        let block = piece.map(|it| blocks.load(stream, it)).transpose()?;
        let block = block.and_then(|it| it.map_err(|finding| findings.push(finding)).ok());
        Ok(block.map(|block| block.ids()[block.index_of(ordinal)]))
    }

    fn pieces(&self, extent: &Extent, findings: &mut Vec<Finding>) -> Result<Vec<Piece>> {
        let pieces = self.snapshot.blocks.pieces(self.stream, extent)?;
        Ok(pieces.map_err(|it| findings.push(it)).unwrap_or_default())
    }

    fn compression(&self, findings: &mut Vec<Finding>) -> Result<Option<f64>> {
        let blocks = &self.snapshot.blocks;
        let extents = self.stream.extents.list().iter();
        let mut stored: Vec<&Extent> = extents.filter(|it| !it.is_in_memory()).collect();
        if stored.iter().any(|it| it.is_segment()) {
            stored.retain(|it| it.is_segment());
        }
        let (mut raw, mut packed) = (0, 0);
        for extent in sample(&stored) {
            for piece in sample(&self.pieces(extent, findings)?) {
                let Piece::Stored(block) = piece else {
                    continue;
                };
                let header = blocks.store.with_checked(block, |header, _| Ok(*header));
                match self.snapshot.unless_damaged(header)? {
                    Ok(header) => {
                        raw += u64::from(header.raw_len);
                        packed += u64::from(header.body_len);
                    }
                    Err(it) => findings.push(it.losing(self.stream, piece.span().ordinals())),
                }
            }
            blocks.release(self.stream, extent);
        }
        Ok((packed > 0).then(|| raw as f64 / packed as f64))
    }

    /// Where the entries are, oldest first. Neighbouring extents in the same file are reported
    /// together, and so are those that are only in the commit log.
    pub fn holdings(&self) -> Vec<Holding> {
        let mut holdings: Vec<Holding> = Vec::new();
        for extent in self.stream.extents.list() {
            let live = self.stream.count(extent.span.ordinals());
            let mut holding = Holding {
                kind: match extent.place {
                    Place::Memory(_) => "log",
                    Place::Stored(Location::Tail { .. }) => "tail",
                    Place::Stored(Location::Segment { sealed: true, .. }) => "sealed",
                    Place::Stored(Location::Segment { sealed: false, .. }) => "open",
                },
                file: extent.source(self.stream.number()).file().map(|it| it.path()),
                first_id: extent.span.first_id,
                last_id: extent.span.last_id,
                live,
                dead: extent.entries().saturating_sub(live),
                bytes: extent.bytes().stored(),
            };
            if let Some(before) = holdings.pop_if(|last| last.file == holding.file) {
                holding.first_id = before.first_id;
                holding.live += before.live;
                holding.dead += before.dead;
                holding.bytes += before.bytes;
            }
            holdings.push(holding);
        }
        holdings
    }
}

fn sample<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(SAMPLES).max(1))
}

impl<'a> GroupView<'a> {
    /// The cursor: new reads start after it.
    pub fn last_delivered(&self) -> Id {
        self.group.cursor
    }

    /// Redis's count of the entries read, where its rules give one.
    pub fn entries_read(&self) -> Option<u64> {
        self.group.entries_read
    }

    /// The consumers' names.
    pub fn consumers(&self) -> impl Iterator<Item = &'a Name> + use<'a> {
        self.group.consumers().map(|consumer| &consumer.name)
    }

    /// The number of consumers.
    pub fn consumer_count(&self) -> u64 {
        self.group.consumer_count()
    }

    /// The number of pending entries.
    pub fn pending_count(&self) -> u64 {
        self.group.rows.len() as u64
    }

    /// Whether a pending entry was redriven, so that the group has its own copy of it.
    pub fn is_redriven(&self, id: Id) -> bool {
        self.group.redriven_entry(id).is_some()
    }

    /// The pending entries by ID, with their idle times as of `now`. Policies may come from a
    /// daemon's configuration, so the only due times given are the stored ends of back-offs.
    pub fn pending(&self, now: SystemTime) -> impl Iterator<Item = PendingEntry> + use<'a> {
        let (group, now) = (self.group, to_millis(now));
        let rows = group.rows.iter();
        rows.map(move |row| describe_pending(group, &row, row.backoff_end(), now))
    }
}
