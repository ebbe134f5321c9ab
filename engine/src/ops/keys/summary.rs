//! The type and size of what a key holds.

use std::time::SystemTime;

use crate::ops::exec::{Found, Op, Step};
use crate::state::DbKey;
use crate::types::KeyType;
use crate::types::time::from_millis;

/// About what a value's key takes in its table's trees, beyond two copies of the name.
const KEY_BYTES: usize = 16;

/// What a key holds, in brief.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeySummary {
    /// Its type.
    pub key_type: KeyType,
    /// A stream's entries, a collection's elements or a string's bytes.
    pub len: u64,
    /// The bytes that a stream has stored, or an estimate of the memory that a value takes.
    pub bytes: u64,
    /// When it will be removed, if ever.
    pub expires_at: Option<SystemTime>,
}

impl Op<'_> {
    pub fn summarise(&mut self, key: &DbKey) -> Step<Option<KeySummary>> {
        let Some(found) = self.find_key(key)? else {
            return Ok(None);
        };
        let (len, bytes) = match found {
            Found::Stream(stream) => (self.state[stream].len(), self.stored_bytes(key)?),
            Found::Value(_) => self.state.values.get(key).map_or((0, 0), |held| {
                (held.len() as u64, (KEY_BYTES + 2 * key.name.len() + held.bytes()) as u64)
            }),
        };
        let expires_at = self.expiry(key, found).map(from_millis);
        Ok(Some(KeySummary { key_type: found.key_type(), len, bytes, expires_at }))
    }
}
