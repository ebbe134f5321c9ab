//! Takes the names of what has been deleted out of the console's audit trail.
//!
//! No command can reach the trail, so a purge would leave those names behind. Every record stays,
//! with its time, user, action, figures and IDs.

use std::ops::Bound::{Excluded, Unbounded};

use super::{Database, Group, Session, Store};
use crate::error::{Error, Result};
use crate::format::audit::{
    OUTCOME_FIELD, OUTCOMES, RECORDS, without_links, without_names, without_word,
};
use crate::storage::Entry;
use crate::types::{AppendOptions, Id, NewId};

/// The new trail is built in these and then renamed, so that a crash leaves one or the other.
const DRAFTS: [&str; 2] = ["thalweg:audit-draft", "thalweg:audit-outcomes-draft"];

#[derive(PartialEq)]
struct Record {
    fields: Vec<(Vec<u8>, Vec<u8>)>,
    outcome: Option<String>,
}

impl Store {
    /// No two calls may run at once.
    pub(super) fn redact_audit_trail(&self) -> Result<()> {
        let session = self.session();
        for draft in DRAFTS.map(|it| session.system_database().key(it)) {
            if draft.exists()? {
                draft.remove()?;
            }
        }
        if !names_deleted(&session)? {
            return Ok(());
        }
        let copied = copy_after(&session, Id::MIN)?;
        // The console goes on recording meanwhile. Only the last of its records are copied while it
        // has to wait.
        self.transaction(|session| {
            copy_after(session, copied)?;
            for (draft, name) in DRAFTS.into_iter().zip([RECORDS, OUTCOMES]) {
                let draft = session.system_database().key(draft);
                if draft.exists()? {
                    draft.rename(name)?;
                }
            }
            Ok(())
        })
    }
}

fn names_deleted(session: &Session) -> Result<bool> {
    for entry in session.system_database().stream(RECORDS).range(..)? {
        let entry = entry?;
        let record = Record::read(session, &entry)?;
        if record.redacted(&Names::of(session, &entry)?)? != record {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Adds the records after `last` to the drafts, and returns the ID of the newest.
fn copy_after(session: &Session, mut last: Id) -> Result<Id> {
    let system = session.system_database();
    let [records, outcomes] = DRAFTS.map(|it| system.stream(it));
    for entry in system.stream(RECORDS).range((Excluded(last), Unbounded))? {
        let entry = entry?;
        let record = Record::read(session, &entry)?.redacted(&Names::of(session, &entry)?)?;
        let at = AppendOptions::new().id(NewId::Exact(entry.id()));
        records.append_with(&at, record.fields)?;
        if let Some(outcome) = record.outcome {
            outcomes.append_with(&at, [(OUTCOME_FIELD, outcome)])?;
        }
        last = entry.id();
    }
    Ok(last)
}

impl Record {
    fn read(session: &Session, entry: &Entry) -> Result<Self> {
        let outcome = session.system_database().stream(OUTCOMES).get(entry.id())?;
        Ok(Self {
            fields: entry.fields().map(|(name, value)| (name.to_vec(), value.to_vec())).collect(),
            outcome: outcome.and_then(|it| Some(it.get_str(OUTCOME_FIELD)?.to_owned())),
        })
    }

    fn redacted(&self, names: &Names) -> Result<Self> {
        let (mut gone, mut fields) = (Vec::new(), Vec::new());
        for (field, value) in &self.fields {
            let mut value = value.clone();
            let stays = match &field[..] {
                b"stream" | b"source" => names.is_key(&value)?,
                b"group" => exists(names.group.as_ref())?,
                b"detail" => {
                    value = names.blank(&String::from_utf8_lossy(&value), &mut gone)?.into();
                    true
                }
                _ => true,
            };
            if stays { fields.push((field.clone(), value)) } else { gone.push(value) }
        }
        let mut outcome = self.outcome.as_ref().map(|it| names.blank(it, &mut gone)).transpose()?;
        if let Some(json) = &mut outcome {
            // A link leads to the group that dead letters came from, or to the key that it names.
            *json = without_links(json, |text| {
                Ok::<_, Error>(match names.source {
                    Some(_) => !gone.is_empty(),
                    None => !names.is_key(text.as_bytes())?,
                })
            })?;
        }
        for (_, reason) in fields.iter_mut().filter(|(field, _)| field == b"reason") {
            gone.iter().for_each(|name| *reason = without_word(reason, name));
        }
        Ok(Self { fields, outcome })
    }
}

/// Where the names in one record are looked up.
struct Names<'a> {
    database: Database,
    group: Option<Group>,
    source: Option<&'a [u8]>,
}

impl<'a> Names<'a> {
    fn of(session: &Session, entry: &'a Entry) -> Result<Self> {
        let index = entry.parse("database").ok().filter(|it| *it < Store::DATABASES);
        let database = session.database(index.unwrap_or(0))?;
        let group = entry.get("stream").zip(entry.get("group"));
        let group = group.map(|(stream, group)| database.stream(stream).group(group));
        Ok(Self { database, group, source: entry.get("source") })
    }

    fn is_key(&self, name: &[u8]) -> Result<bool> {
        self.database.key(name).exists()
    }

    /// A quoted name is that of a key, of a group of the source, or of a consumer. One that had to
    /// be escaped is found nowhere, and so goes even if it is in use.
    fn is_in_use(&self, name: &[u8]) -> Result<bool> {
        let of_source = self.source.map(|it| self.database.stream(it).group(name));
        let consumers =
            || self.group.as_ref().map_or(Ok(Vec::new()), |it| or_empty(it.consumers()));
        Ok(self.is_key(name)?
            || exists(of_source.as_ref())?
            || consumers()?.iter().any(|it| it.name[..] == *name))
    }

    /// Blanks the quoted names that are not in use, and adds them to `gone`.
    fn blank(&self, text: &str, gone: &mut Vec<Vec<u8>>) -> Result<String> {
        without_names(text, |name| {
            let goes = !self.is_in_use(name.as_bytes())?;
            gone.extend(goes.then(|| name.into()));
            Ok(goes)
        })
    }
}

fn exists(group: Option<&Group>) -> Result<bool> {
    group.map_or(Ok(false), |it| or_empty(it.check().map(|()| true)))
}

/// The default, if the group is gone.
fn or_empty<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(Error::NoSuchStream(_) | Error::NoSuchGroup { .. } | Error::WrongType { .. }) => {
            Ok(T::default())
        }
        outcome => outcome,
    }
}
