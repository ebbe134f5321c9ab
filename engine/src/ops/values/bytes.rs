//! What reads of strings return.

use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::state::Held;

/// A string as it was when it was read. A long one is shared with the store, not copied.
#[derive(Debug, Clone)]
pub struct Bytes(Repr);

#[derive(Debug, Clone)]
enum Repr {
    Copied(SmallVec<[u8; 32]>),
    Shared(Arc<Vec<u8>>),
}

impl Bytes {
    pub(super) fn copied(bytes: &[u8]) -> Self {
        Self(Repr::Copied(SmallVec::from_slice(bytes)))
    }

    #[inline]
    pub(super) fn of(held: Held<'_>) -> Option<Self> {
        match held.long_string() {
            Some(bytes) => Some(Self(Repr::Shared(bytes.clone()))),
            None => held.string().map(Self::copied),
        }
    }

    /// The memory that it does not share with the store.
    pub fn memory_bytes(&self) -> usize {
        match &self.0 {
            Repr::Copied(bytes) if bytes.spilled() => size_of::<Self>() + bytes.len(),
            _ => size_of::<Self>(),
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Copied(bytes) => bytes,
            Repr::Shared(bytes) => bytes,
        }
    }
}

/// What one of several keys holds, for a read that another type does not stop.
#[derive(Debug, Clone)]
pub enum Lookup {
    /// The key holds nothing.
    Missing,
    /// It holds this string.
    String(Bytes),
    /// It holds something else.
    OtherType,
}

impl Lookup {
    /// The string, if there is one.
    pub fn into_string(self) -> Option<Bytes> {
        if let Self::String(bytes) = self { Some(bytes) } else { None }
    }
}
