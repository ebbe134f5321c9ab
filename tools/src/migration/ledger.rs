//! Which of the target's keys are copies that a move made, and what they were like then.
//!
//! It is a log of notes, of which a key's last one counts. Losing it, or its end, loses no data: a
//! key without a note that fits is taken for the target's own, and is left alone.

use std::collections::{BTreeMap, HashMap};

use thalweg::Name;
use thalweg::unstable::RawNote;

use super::Result;
use super::digest::Stamp;
use super::sides::{Origin, Target};

const CHUNK_BYTES: usize = 256 << 10;
/// The log is written afresh once it has this many notes more than twice the live ones.
const SLACK_NOTES: usize = 100_000;

const FORGOTTEN: u64 = 0;
const KEY: u64 = 1;
const LONG_STREAM: u64 = 2;

#[derive(Debug, Clone, Copy)]
pub struct Note {
    pub origin: Origin,
    /// A hash of the pattern that chose the key.
    pub pattern: u64,
    /// The default while a new copy is a draft. One that is being updated keeps its last.
    pub stamp: Stamp,
    pub is_long_stream: bool,
}

#[derive(Default)]
pub struct Ledger {
    /// By the target's database.
    notes: BTreeMap<u64, HashMap<Name, Note>>,
    unsaved: Vec<Vec<u8>>,
    /// The notes in the log, saved or not.
    logged: usize,
    /// Whether the log ends inside a note, so that nothing can be added to it.
    is_torn: bool,
}

impl Ledger {
    pub fn decode(mut log: &[u8]) -> Self {
        let mut ledger = Self::default();
        while let Some((database, key, note)) = decode_note(&mut log) {
            ledger.apply(database, key, note);
        }
        ledger.is_torn = !log.is_empty();
        ledger
    }

    pub fn databases(&self) -> impl Iterator<Item = u64> {
        self.notes.keys().copied()
    }

    pub fn notes(&self, database: u64) -> impl Iterator<Item = (&Name, &Note)> {
        self.notes.get(&database).into_iter().flatten()
    }

    pub fn get(&self, database: u64, key: &Name) -> Option<Note> {
        self.notes.get(&database)?.get(key).copied()
    }

    /// `None` forgets the key.
    pub fn set(&mut self, database: u64, key: &Name, note: Option<Note>) {
        encode_note(&mut self.unsaved, database, key, note);
        self.apply(database, key.clone(), note);
    }

    pub fn save(&mut self, target: &mut dyn Target) -> Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let live = self.notes.values().map(HashMap::len).sum();
        let replaces = self.is_torn || self.logged > 2 * live + SLACK_NOTES;
        if replaces {
            self.unsaved.clear();
            for (database, notes) in &self.notes {
                for (key, note) in notes {
                    encode_note(&mut self.unsaved, *database, key, Some(*note));
                }
            }
            (self.logged, self.is_torn) = (live, false);
        }
        target.write_ledger(&std::mem::take(&mut self.unsaved), replaces)
    }

    fn apply(&mut self, database: u64, key: Name, note: Option<Note>) {
        self.logged += 1;
        let notes = self.notes.entry(database).or_default();
        match note {
            Some(note) => notes.insert(key, note),
            None => notes.remove(&key),
        };
    }
}

fn encode_note(chunks: &mut Vec<Vec<u8>>, database: u64, key: &Name, note: Option<Note>) {
    let (kind, facts) = match note {
        None => (FORGOTTEN, [0; 5]),
        Some(Note { origin: Origin { address, instance }, pattern, stamp, is_long_stream }) => {
            let kind = if is_long_stream { LONG_STREAM } else { KEY };
            (kind, [address, instance, pattern, stamp.digest, stamp.expires_at])
        }
    };
    let mut chunk = chunks.pop_if(|it| it.len() < CHUNK_BYTES).unwrap_or_default();
    RawNote { kind, database, facts, key }.encode(&mut chunk);
    chunks.push(chunk);
}

/// Leaves `log` as it is if it does not start with a whole note.
fn decode_note(log: &mut &[u8]) -> Option<(u64, Name, Option<Note>)> {
    let (RawNote { kind, database, facts, key }, rest) = RawNote::decode(log)?;
    let [address, instance, pattern, digest, expires_at] = facts;
    let note = match kind {
        FORGOTTEN => None,
        KEY | LONG_STREAM => Some(Note {
            origin: Origin { address, instance },
            pattern,
            stamp: Stamp { digest, expires_at },
            is_long_stream: kind == LONG_STREAM,
        }),
        _ => return None,
    };
    *log = rest;
    Some((database, Name::new(key), note))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_is_cut_anywhere_gives_the_notes_before_the_cut() {
        let note = |digest| {
            let (origin, stamp) =
                (Origin { address: 1, instance: 2 }, Stamp { digest, expires_at: 3 });
            Some(Note { origin, pattern: 5, stamp, is_long_stream: false })
        };
        let (mut ledger, key) = (Ledger::default(), Name::new("k"));
        [note(7), note(8), None].into_iter().for_each(|it| ledger.set(4, &key, it));
        let log = ledger.unsaved.concat();
        let note_bytes = log.len() / 3;
        for cut in 0..=log.len() {
            let read = Ledger::decode(&log[..cut]);
            let digest = read.get(4, &key).map(|it| it.stamp.digest);
            assert_eq!(digest, [None, Some(7), Some(8), None][cut / note_bytes]);
            assert_eq!(read.is_torn, cut % note_bytes > 0);
        }
    }
}
