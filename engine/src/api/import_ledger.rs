//! Takes the names of deleted keys out of the ledger of `thalweg-tool import`.
//!
//! The ledger has a note for every key that was copied into the store, and no command can reach
//! it. A purge would therefore leave those names behind. An import copies a missing key again
//! whether or not it has a note, so nothing is lost with these.

use super::{Session, Store};
use crate::error::Result;
use crate::format::ledger::{DRAFT_SUFFIX, IMPORT_LEDGER, NOTES_FIELD, RawNote};
use crate::storage::Entry;

/// The new ledger is built here and then renamed, so that a crash leaves one or the other.
const DRAFT: &str = "thalweg:import-ledger-draft";

impl Store {
    /// No two calls may run at once.
    pub(super) fn forget_deleted_imports(&self) -> Result<()> {
        let session = self.session();
        let system = session.system_database();
        let (ledger, draft) = (system.stream(IMPORT_LEDGER), system.stream(DRAFT));
        if draft.exists()? {
            draft.remove()?;
        }
        if !names_deleted_key(&session)? {
            return Ok(());
        }
        for entry in ledger.range(..)? {
            draft.append([(NOTES_FIELD, live_notes(&session, notes(&entry?))?)])?;
        }
        draft.rename(IMPORT_LEDGER)
    }
}

fn notes(entry: &Entry) -> &[u8] {
    entry.get(NOTES_FIELD).unwrap_or_default()
}

fn names_deleted_key(session: &Session) -> Result<bool> {
    for entry in session.system_database().stream(IMPORT_LEDGER).range(..)? {
        let entry = entry?;
        if live_notes(session, notes(&entry))? != notes(&entry) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Those of `notes` whose copies exist.
fn live_notes(session: &Session, mut notes: &[u8]) -> Result<Vec<u8>> {
    let mut live = Vec::new();
    while let Some((note, rest)) = RawNote::decode(notes) {
        if has_copy(session, &note)? {
            note.encode(&mut live);
        }
        notes = rest;
    }
    Ok(live)
}

/// An interrupted import leaves a copy under its draft's name, and needs the note to go on with it.
fn has_copy(session: &Session, note: &RawNote) -> Result<bool> {
    if note.database >= Store::DATABASES as u64 {
        return Ok(false);
    }
    let database = session.database(note.database as usize)?;
    Ok(database.key(note.key).exists()?
        || database.key([note.key, DRAFT_SUFFIX.as_bytes()].concat()).exists()?)
}
