//! The values of one database, by key.

use std::sync::Arc;

use smallvec::SmallVec;

use super::node::Place;
use super::packed::Entry;
use super::tree::Tree;
use super::value::{Held, Value};
use crate::state::scan::scan_hash;
use crate::types::time::Millis;

/// A string of up to this many bytes is kept in the tree's node.
pub(super) const SHORT_STRING_BYTES: usize = 200;

#[derive(Debug, Default)]
pub(crate) struct Table {
    /// An entry's value is a flag byte, the expiry time if the flag is 1, and any short string.
    pub(super) by_hash: Tree<u32, Value>,
    by_expiry: Tree<Millis>,
    /// The sum of the expiry times.
    pub expiry_sum: u128,
    /// The memory that the entries' objects point to.
    object_bytes: usize,
}

/// What a key holds, apart from any table.
pub(super) struct Detached {
    pub expires_at: Option<Millis>,
    pub short: SmallVec<[u8; 64]>,
    pub value: Option<Value>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.by_hash.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.by_hash.bytes() + self.by_expiry.bytes() + self.object_bytes
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<Held<'_>> {
        if self.len() == 0 {
            return None;
        }
        self.by_hash.get(Place::Key(scan_hash(key), key)).map(|entry| held(&entry))
    }

    /// The keys whose hashes are `hash` or more, in the order of their hashes.
    pub fn hashed_from(&self, hash: u32) -> impl Iterator<Item = (u32, &[u8], Held<'_>)> {
        let entries = self.by_hash.range(self.by_hash.rank(hash, b"")..self.len());
        entries.map(|entry| (entry.head, entry.key, held(&entry)))
    }

    /// How many keys have an expiry time.
    pub fn expiring(&self) -> usize {
        self.by_expiry.len()
    }

    /// How many keys had expired by `now`, and have yet to be removed.
    pub fn expired(&self, now: Millis) -> usize {
        self.by_expiry.rank(now, b"")
    }

    pub(super) fn first_to_expire(&self) -> Option<(Millis, &[u8])> {
        self.by_expiry.get(Place::Rank(0)).map(|entry| (entry.head, entry.key))
    }

    /// Gives `key` a string, and returns the object that it had.
    #[inline]
    pub(super) fn put_string(
        &mut self,
        key: &[u8],
        string: &[u8],
        expires_at: Option<Millis>,
    ) -> Option<Value> {
        if string.len() <= SHORT_STRING_BYTES {
            self.put(key, expires_at, string, None)
        } else {
            self.put(key, expires_at, &[], Some(Value::LongString(Arc::new(string.to_vec()))))
        }
    }

    /// Gives `key` a short string or an object, and returns the object that it had.
    pub(super) fn put(
        &mut self,
        key: &[u8],
        expires_at: Option<Millis>,
        short: &[u8],
        object: Option<Value>,
    ) -> Option<Value> {
        let mut value = SmallVec::<[u8; 9 + SHORT_STRING_BYTES]>::new();
        value.push(expires_at.is_some().into());
        expires_at.inspect(|at| value.extend_from_slice(&at.to_le_bytes()));
        value.extend_from_slice(short);
        self.object_bytes += object.as_ref().map_or(0, Value::bytes);

        let head = scan_hash(key);
        let entry = Entry { head, key, value: &value, object };
        let old = self.by_hash.put(Place::Key(head, key), entry, |value| unpack(value).0);
        let (old_expiry, old_object) = old.unwrap_or_default();
        self.change_expiry(key, old_expiry, expires_at);
        self.object_bytes -= old_object.as_ref().map_or(0, Value::bytes);
        old_object
    }

    pub(super) fn remove(&mut self, key: &[u8]) -> Option<Detached> {
        let read = |value: &[u8]| (unpack(value).0, SmallVec::from_slice(unpack(value).1));
        let ((expires_at, short), value) =
            self.by_hash.take(Place::Key(scan_hash(key), key), read)?;
        self.change_expiry(key, expires_at, None);
        self.object_bytes -= value.as_ref().map_or(0, Value::bytes);
        Some(Detached { expires_at, short, value })
    }

    pub(super) fn copy_of(&self, key: &[u8]) -> Option<Detached> {
        let Held { expires_at, short, value } = self.get(key)?;
        Some(Detached { expires_at, short: SmallVec::from_slice(short), value: value.cloned() })
    }

    /// Calls `change` on the key's object, if it has one.
    #[inline]
    pub(super) fn change<R>(
        &mut self,
        key: &[u8],
        change: impl FnOnce(&mut Value) -> R,
    ) -> Option<R> {
        let value = self.by_hash.object_mut(Place::Key(scan_hash(key), key))?;
        self.object_bytes -= value.bytes();
        let result = change(value);
        self.object_bytes += value.bytes();
        Some(result)
    }

    #[inline]
    fn change_expiry(&mut self, key: &[u8], old: Option<Millis>, new: Option<Millis>) {
        if old != new {
            old.inspect(|at| _ = self.by_expiry.remove(Place::Key(*at, key)));
            new.inspect(|at| self.by_expiry.add(*at, key));
            self.expiry_sum += u128::from(new.unwrap_or(0));
            self.expiry_sum -= u128::from(old.unwrap_or(0));
        }
    }
}

#[inline]
pub(super) fn held<'a>(entry: &Entry<'a, u32, &'a Value>) -> Held<'a> {
    let (expires_at, short) = unpack(entry.value);
    Held { expires_at, short, value: entry.object }
}

#[inline]
fn unpack(value: &[u8]) -> (Option<Millis>, &[u8]) {
    match value[1..].split_first_chunk() {
        Some((at, short)) if value[0] == 1 => (Some(Millis::from_le_bytes(*at)), short),
        _ => (None, &value[1..]),
    }
}
