//! What a store records about the Redis server that it mirrors.

use std::fmt;

use super::{Id, Name};

/// How far a store has come with its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// It is empty, and no snapshot has begun.
    Waiting,
    /// It holds a part of a snapshot.
    Loading,
    /// It holds what the source held at the recorded [`Position`].
    Streaming,
    /// It follows no more, and takes writes.
    Promoted,
}

impl Phase {
    pub(crate) const ALL: [Self; 4] =
        [Self::Waiting, Self::Loading, Self::Streaming, Self::Promoted];

    /// Its name in the stored record.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Loading => "loading",
            Self::Streaming => "streaming",
            Self::Promoted => "promoted",
        }
    }

    /// Whether only the source may change the store's keys.
    pub fn is_following(self) -> bool {
        self != Self::Promoted
    }

    /// Whether the store lacks data that its source has, and so must not be read.
    pub fn is_incomplete(self) -> bool {
        matches!(self, Self::Waiting | Self::Loading)
    }
}

/// A place in a source's replication stream, with all that is needed to go on from there.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position {
    /// The name of the history in which the offset counts. A repair leaves it empty.
    pub replication_id: String,
    /// The bytes of the stream that have been applied.
    pub offset: u64,
    /// The database that the stream has selected.
    pub database: u64,
    /// The version of the source's snapshot, which tells what some of its commands mean.
    pub rdb_version: u16,
}

/// The stored record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// How far the store has come.
    pub phase: Phase,
    /// The source's address.
    pub source: String,
    /// The source that the daemon's configuration named when this one was chosen, or nothing.
    pub configured: String,
    /// Where the store is. It means nothing until a snapshot has been loaded.
    pub position: Position,
}

impl Record {
    /// One line for each field.
    pub(crate) fn encode(&self) -> String {
        let Self { phase, source, configured, position } = self;
        let Position { replication_id, offset, database, rdb_version } = position;
        let phase = phase.name();
        format!(
            "{phase}\n{source}\n{configured}\n{replication_id}\n{offset}\n{database}\n{rdb_version}"
        )
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut lines = str::from_utf8(bytes).ok()?.split('\n');
        let phase = lines.next()?;
        Some(Self {
            phase: Phase::ALL.into_iter().find(|it| it.name() == phase)?,
            source: lines.next()?.into(),
            configured: lines.next()?.into(),
            position: Position {
                replication_id: lines.next()?.into(),
                offset: lines.next()?.parse().ok()?,
                database: lines.next()?.parse().ok()?,
                rdb_version: lines.next()?.parse().ok()?,
            },
        })
    }
}

/// Something that the source has and the mirror lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Omission {
    /// The database, if it is a key.
    pub database: Option<usize>,
    /// The key, or words for something else, such as a library of functions.
    pub name: Name,
    /// Why it could not be carried.
    pub reason: String,
}

/// One short line, whatever bytes the name has.
impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 200;
        let name = self.name[..self.name.len().min(SHOWN_BYTES)].escape_ascii();
        let more = if self.name.len() > SHOWN_BYTES { "..." } else { "" };
        match self.database {
            Some(database) => write!(f, "key \"{name}{more}\" in database {database}")?,
            None => write!(f, "{name}{more}")?,
        }
        write!(f, ": {}", self.reason.replace(char::is_control, " "))
    }
}

/// All that a store knows of its source, at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    /// The stored record.
    pub record: Record,
    /// How many omissions there are.
    pub omitted: u64,
    /// The first few of them.
    pub omissions: Vec<Omission>,
}

/// The outcome of a delivery or a claim of one entry, as a Redis master tells its replicas.
#[derive(Debug, Clone)]
pub struct Claim {
    /// The entry.
    pub id: Id,
    /// Its new owner.
    pub consumer: Name,
    /// When it was delivered, in Unix milliseconds.
    pub time: u64,
    /// How often it has been delivered.
    pub deliveries: u64,
    /// The least that the group's cursor is now.
    pub cursor: Id,
    /// Whether an entry that is gone stays pending, as in Redis 6.2. Otherwise its row goes.
    pub keeps_dangling: bool,
    /// Whether a first delivery must be counted in `entries-read` here, because the master may
    /// not send the new count.
    pub counts_read: bool,
}
