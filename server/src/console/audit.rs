//! The audit trail: who wrote what, when and why, and what came of it.
//!
//! It lives in the system database, which no RESP command reaches, and this module only appends.
//! A transaction has no rollback, so a record is appended before its write: if there is no room for
//! the record, the write is not tried. The outcome follows in a second stream, under the same ID.
//!
//! A purge takes out the names of what has been deleted. It finds those in the fields `stream`,
//! `group` and `source`, in links, and between “ and ”, so a name must be nowhere else.

use std::ops::RangeBounds;

use serde::{Deserialize, Serialize};
use thalweg::{AppendOptions, Entry, Id, Name, NewId, Session};

use super::format::entries;
use super::problem::Problem;

// A purge finds the trail by these names, which the engine has in `format/audit.rs`.
const RECORDS: &str = "console:audit";
const OUTCOMES: &str = "console:audit:outcomes";

/// A write that someone asked for.
pub(super) struct Record {
    /// `None` while the console is open.
    pub user: Option<Name>,
    pub database: usize,
    pub stream: Name,
    /// Whether a purge has taken the stream's name, which is then empty.
    pub is_purged: bool,
    pub group: Option<Name>,
    /// For a write on dead letters, the stream that they came from.
    pub source: Option<Name>,
    pub action: String,
    /// The action's arguments, in words.
    pub detail: String,
    pub ids: Vec<Id>,
    pub reason: String,
}

/// What came of a write. It is stored as JSON, so its fields are a format.
#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub status: Status,
    /// The first says what was done, and the others what was not, and why.
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Done,
    Partial,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    pub text: String,
    /// The IDs that it is about, with spaces between them.
    pub ids: String,
    /// Where those entries went.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub text: String,
    pub href: String,
}

impl Outcome {
    pub fn new(text: String, ids: &[Id]) -> Self {
        Self { status: Status::Done, lines: vec![Line { text, ids: joined(ids), link: None }] }
    }

    /// For a write that did not fail, but did not do what it was made for either.
    pub fn partial(text: String) -> Self {
        Self { status: Status::Partial, ..Self::new(text, &[]) }
    }

    /// Gives the latest line a link to where its entries went.
    pub fn linking(mut self, link: Link) -> Self {
        if let Some(line) = self.lines.last_mut() {
            line.link = Some(link);
        }
        self
    }

    /// Adds a line about entries that met another fate, if any did.
    pub fn apart(self, ids: &[Id], fate: &str) -> Self {
        self.apart_with_link(ids, fate, None)
    }

    pub fn apart_with_link(mut self, ids: &[Id], fate: &str, link: Option<Link>) -> Self {
        if !ids.is_empty() {
            self.status = Status::Partial;
            let text = format!("{fate}: {}.", entries(ids.len() as u64));
            self.lines.push(Line { text, ids: joined(ids), link });
        }
        self
    }

    pub fn note(mut self, text: &str) -> Self {
        self.lines.push(Line { text: text.to_owned(), ids: String::new(), link: None });
        self
    }

    fn failed(text: String) -> Self {
        Self { status: Status::Failed, ..Self::new(text, &[]) }
    }
}

/// Does `write` and records it, in the transaction that `session` has open. Returns the record's ID.
pub(super) fn record(
    session: &Session,
    record: &Record,
    write: impl FnOnce() -> thalweg::Result<Outcome>,
) -> Result<Id, Problem> {
    // A trim is the way out of a full disk, so its record must not need free space.
    let options = AppendOptions::new().use_reserve();
    let trail = session.system_database();
    let id = trail.stream(RECORDS).append_with(&options, record.to_fields())?.id;
    let written = write().map_err(Problem::from);
    let json = match &written {
        Ok(outcome) => serde_json::to_vec(outcome),
        Err(problem) => serde_json::to_vec(&Outcome::failed(problem.message.clone())),
    };
    let fields = [("outcome", json.map_err(Problem::internal)?)];
    if let Err(error) = trail.stream(OUTCOMES).append_with(&options.id(NewId::Exact(id)), fields) {
        tracing::warn!(%error, record = %id, "cannot record the outcome of a console write");
    }
    written.map(|_| id)
}

/// The records in `range`, oldest first.
pub(super) fn records(
    store: &Session,
    range: impl RangeBounds<Id>,
) -> thalweg::Result<impl DoubleEndedIterator<Item = thalweg::Result<(Id, Record)>>> {
    let entries = store.system_database().stream(RECORDS).range(range)?;
    Ok(entries.map(|entry| entry.map(|entry| (entry.id(), Record::from_entry(&entry)))))
}

pub(super) fn outcome(store: &Session, id: Id) -> thalweg::Result<Outcome> {
    let entry = store.system_database().stream(OUTCOMES).get(id)?;
    let stored = entry.and_then(|entry| serde_json::from_slice(entry.get("outcome")?).ok());
    let unknown = "The write was tried, but its outcome could not be recorded.";
    Ok(stored.unwrap_or_else(|| Outcome::partial(unknown.to_owned())))
}

impl Record {
    fn to_fields(&self) -> impl Iterator<Item = (&'static str, Name)> {
        let fields = [
            ("user", self.user.clone()),
            ("database", Some(Name::new(self.database.to_string()))),
            ("stream", Some(self.stream.clone())),
            ("group", self.group.clone()),
            ("source", self.source.clone()),
            ("action", Some(Name::new(&self.action))),
            ("detail", Some(Name::new(&self.detail))),
            ("ids", Some(Name::new(joined(&self.ids)))),
            ("reason", Some(Name::new(&self.reason))),
        ];
        fields.into_iter().filter_map(|(field, value)| Some((field, value?)))
    }

    fn from_entry(entry: &Entry) -> Self {
        let bytes = |field| entry.get(field).unwrap_or_default();
        let text = |field| String::from_utf8_lossy(bytes(field)).into_owned();
        Self {
            user: entry.get("user").map(Name::new),
            database: text("database").parse().unwrap_or_default(),
            stream: Name::new(bytes("stream")),
            is_purged: entry.get("stream").is_none(),
            group: entry.get("group").map(Name::new),
            source: entry.get("source").map(Name::new),
            action: text("action"),
            detail: text("detail"),
            ids: text("ids").split(' ').filter_map(|id| id.parse().ok()).collect(),
            reason: text("reason"),
        }
    }
}

pub(super) fn joined(ids: &[Id]) -> String {
    Vec::from_iter(ids.iter().map(Id::to_string)).join(" ")
}
