//! Takes the names of deleted keys out of the ledger of `thalweg-tool import`.
//!
//! The ledger has a note for every key that was copied into the store, and no command can reach
//! it. A purge would therefore leave those names behind. An import copies a missing key again
//! whether or not it has a note, so nothing is lost with these. `docs/format.md` gives the bytes.

use super::{Session, Store};
use crate::error::Result;
use crate::storage::Entry;

const LEDGER: &str = "import-ledger";
/// The new ledger is built here and then renamed, so that a crash leaves one or the other.
const DRAFT: &str = "thalweg:import-ledger-draft";
const FIELD: &str = "notes";
/// A note is this many `u64`, and then its key.
const HEADER_WORDS: usize = 8;

impl Store {
    /// No two calls may run at once.
    pub(crate) fn forget_deleted_imports(&self) -> Result<()> {
        let session = self.session();
        let system = session.system_database();
        let (ledger, draft) = (system.stream(LEDGER), system.stream(DRAFT));
        if draft.exists()? {
            draft.remove()?;
        }
        if !names_deleted_key(&session)? {
            return Ok(());
        }
        for entry in ledger.range(..)? {
            draft.append([(FIELD, live_notes(&session, notes(&entry?))?)])?;
        }
        draft.rename(LEDGER)
    }
}

fn notes(entry: &Entry) -> &[u8] {
    entry.get(FIELD).unwrap_or_default()
}

fn names_deleted_key(session: &Session) -> Result<bool> {
    for entry in session.system_database().stream(LEDGER).range(..)? {
        let entry = entry?;
        if live_notes(session, notes(&entry))? != notes(&entry) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Those of `notes` whose keys exist.
fn live_notes(session: &Session, mut notes: &[u8]) -> Result<Vec<u8>> {
    let mut live = Vec::new();
    while let Some((database, key)) = first_key(notes) {
        let note;
        (note, notes) = notes.split_at(8 * HEADER_WORDS + key.len());
        if database < Store::DATABASES && session.database(database)?.key(key).exists()? {
            live.extend_from_slice(note);
        }
    }
    Ok(live)
}

/// The database and the key of the first note, if that is whole.
fn first_key(notes: &[u8]) -> Option<(usize, &[u8])> {
    let words: &[[u8; 8]; HEADER_WORDS] = notes.as_chunks().0.first_chunk()?;
    let [_, database, .., key_len] = words.map(u64::from_le_bytes);
    let key = notes[8 * HEADER_WORDS..].get(..key_len.try_into().ok()?)?;
    Some((database.try_into().ok()?, key))
}
