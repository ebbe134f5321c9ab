//! The log line that says who destroyed much data at once. It tells an operator what to restore,
//! and from before when.

/// A command that removes at least this many entries, elements or strings is logged.
pub const MANY_ENTRIES: u64 = 10_000;
const SHOWN_NAME_BYTES: usize = 256;

#[derive(Default)]
pub struct Destruction<'a> {
    pub command: &'a str,
    pub user: &'a [u8],
    /// The client's address, where that is known.
    pub client: Option<&'a str>,
    /// How the command came, unless it was sent by itself.
    pub via: Option<&'a str>,
    pub database: Option<usize>,
    /// The key that lost the most.
    pub key: Option<&'a [u8]>,
    /// How many keys it removed, and how many entries.
    pub keys: Option<u64>,
    pub entries: Option<u64>,
}

impl Destruction<'_> {
    pub fn log(&self) {
        let Self { command, user, client, via, database, key, keys, entries } = *self;
        let shown =
            |name: &[u8]| name[..name.len().min(SHOWN_NAME_BYTES)].escape_ascii().to_string();
        let (user, key) = (shown(user), key.map(shown));
        tracing::warn!(
            command,
            user,
            client,
            via,
            database,
            key,
            keys,
            entries,
            "destructive command"
        );
    }
}
