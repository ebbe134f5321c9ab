//! The notes in which `thalweg-tool` records the keys that it has copied.
//!
//! An import keeps them in the store, where a purge must find the names in them. So their framing
//! is here, and what they say about a key is the tool's affair.

/// The stream of the system database that holds an import's notes.
pub const IMPORT_LEDGER: &str = "import-ledger";
/// The field of its entries, each of which has whole notes.
pub const NOTES_FIELD: &str = "notes";
/// While a copy is built or updated, its name is the key's with this at the end.
pub const DRAFT_SUFFIX: &str = ":thalweg-unfinished";

const HEADER_WORDS: usize = 8;

/// One note. It is stored as eight little-endian `u64`, and then the key.
#[derive(Debug, Clone, Copy)]
pub struct RawNote<'a> {
    /// What sort of note it is.
    pub kind: u64,
    /// The database of the copy.
    pub database: u64,
    /// Where the copy came from, and what it was like.
    pub facts: [u64; 5],
    /// The key of the copy.
    pub key: &'a [u8],
}

impl<'a> RawNote<'a> {
    /// Appends the note to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let words = [self.kind, self.database].into_iter().chain(self.facts);
        out.extend(words.chain([self.key.len() as u64]).flat_map(u64::to_le_bytes));
        out.extend_from_slice(self.key);
    }

    /// The first of `notes` and the rest of them, if that one is whole.
    pub fn decode(notes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let words: &[[u8; 8]; HEADER_WORDS] = notes.as_chunks().0.first_chunk()?;
        let [kind, database, facts @ .., key_len] = words.map(u64::from_le_bytes);
        let (key, rest) = notes[8 * HEADER_WORDS..].split_at_checked(key_len.try_into().ok()?)?;
        Some((Self { kind, database, facts, key }, rest))
    }
}
