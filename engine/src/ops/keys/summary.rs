//! The type and size of what a key holds.

use std::time::SystemTime;

use crate::ops::exec::{Found, Op, Step};
use crate::state::{DbKey, Held};
use crate::types::KeyType;
use crate::types::time::from_millis;

/// About what a value's key takes in its table, beyond the name.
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
    /// The pending entries of all of a stream's groups together.
    pub pending: u64,
    /// When it will be removed, if ever.
    pub expires_at: Option<SystemTime>,
}

impl KeySummary {
    pub(crate) fn of_value(key: &[u8], held: Held) -> Self {
        Self {
            key_type: held.key_type(),
            len: held.len() as u64,
            bytes: (KEY_BYTES + key.len() + held.bytes()) as u64,
            pending: 0,
            expires_at: held.expires_at.map(from_millis),
        }
    }
}

impl Op<'_> {
    pub fn summarise(&mut self, key: &DbKey) -> Step<Option<KeySummary>> {
        let Some(found @ Found::Stream(stream)) = self.find_key(key)? else {
            return Ok(self.held(key).map(|held| KeySummary::of_value(&key.name, held)));
        };
        Ok(Some(KeySummary {
            key_type: KeyType::Stream,
            len: self.state[stream].len(),
            bytes: self.stored_bytes(key)?,
            pending: self.state[stream].pending_rows(),
            expires_at: self.expiry(key, found).map(from_millis),
        }))
    }
}
