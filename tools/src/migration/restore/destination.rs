//! What a restore asks of its target, beyond what a migration does.

use thalweg::rdb::GroupState;
use thalweg::{Name, Stream};

use crate::migration::Result;
use crate::migration::sides::Target;

/// A draft that has been read back, and is to get its name.
pub struct Finished<'a> {
    pub key: &'a Name,
    /// The backup's stream, if it is one.
    pub original: Option<Stream>,
    pub expires_at: Option<u64>,
    pub may_replace: bool,
    /// Whether retention is turned off.
    pub persists: bool,
}

/// Why the destination did not make a change, if it did not.
pub type Refusal = Option<String>;

pub const TAKEN: &str = "a client has made the key meanwhile";

pub trait Destination: Target {
    /// Whether it can be given the fields of redriven entries.
    fn takes_redriven_entries(&self) -> bool;

    /// Creates the draft of a stream with these groups and no entries. No policy acts on it.
    fn create(&mut self, key: &Name, groups: &[GroupState]) -> Result<()>;

    /// Gives each draft its policies, its expiry time and its name, in one commit.
    fn publish(&mut self, drafts: &[Finished]) -> Result<Vec<Refusal>>;

    /// Puts the draft before the stream at `key`, which so gains `count` entries. With `persists`,
    /// the stream first loses its expiry time and its retention.
    fn prepend(&mut self, key: &Name, count: u64, persists: bool) -> Result<Refusal>;

    /// Whether retention removes some of a stream that was left with at least `length` entries,
    /// without waiting for more entries or for time to pass.
    fn is_over_limits(&mut self, key: &Name, length: u64) -> Result<bool>;
}
