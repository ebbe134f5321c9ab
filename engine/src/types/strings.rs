//! The conditions and expiry times of writes to strings.

use std::time::{Duration, SystemTime};

use super::time::{Millis, from_millis, millis, to_millis};

/// Options of [`StringKey::set_with`](crate::StringKey::set_with).
///
/// A write has at most one condition and one rule for expiry: a later call replaces an earlier.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SetOptions {
    must_exist: Option<bool>,
    expected: Option<Box<[u8]>>,
    expiry: NewExpiry,
}

impl SetOptions {
    /// A plain write: it has no condition, and takes any expiry time away.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes only if the key holds nothing.
    pub fn if_absent(self) -> Self {
        Self { must_exist: Some(false), expected: None, ..self }
    }

    /// Writes only if the key holds a string.
    pub fn if_present(self) -> Self {
        Self { must_exist: Some(true), expected: None, ..self }
    }

    /// Writes only if the key holds this string.
    pub fn if_equal(self, value: impl AsRef<[u8]>) -> Self {
        Self { must_exist: None, expected: Some(value.as_ref().into()), ..self }
    }

    /// Has the key removed this long after the write. Under a millisecond removes it at once.
    pub fn expire_after(self, duration: Duration) -> Self {
        Self { expiry: NewExpiry::After(duration), ..self }
    }

    /// Leaves the key's expiry time as it is.
    pub fn keep_expiry(self) -> Self {
        Self { expiry: NewExpiry::Keep, ..self }
    }

    /// It reads the old value, so that a typed handle never replaces a key of another type.
    pub(crate) fn as_write(&self) -> StringWrite<'_> {
        StringWrite {
            must_exist: self.must_exist,
            comparison: self.expected.as_deref().map(Comparison::Equal),
            expiry: self.expiry,
            returns_old: true,
        }
    }
}

/// How a string is set. The default replaces whatever the key holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct StringWrite<'a> {
    /// Whether the key must hold something of any type, or must hold nothing.
    pub must_exist: Option<bool>,
    /// What the old value must be. It must then be a string.
    pub comparison: Option<Comparison<'a>>,
    /// What becomes of the key's expiry time.
    pub expiry: NewExpiry,
    /// Whether the old value is wanted. It must then be a string.
    pub returns_old: bool,
}

/// What a write does to a key's expiry time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum NewExpiry {
    /// Takes it away.
    #[default]
    Never,
    /// Leaves it as it is.
    Keep,
    /// Sets it to this long after the write.
    After(Duration),
    /// Sets it to this time.
    At(SystemTime),
}

impl NewExpiry {
    /// The time that it sets, if it sets one.
    #[inline]
    pub(crate) fn time(self, now: Millis) -> Option<Millis> {
        match self {
            Self::Never | Self::Keep => None,
            // The conversions clamp the sum to the latest time that is stored.
            Self::After(delay) => Some(to_millis(from_millis(now.saturating_add(millis(delay))))),
            Self::At(time) => Some(to_millis(time)),
        }
    }

    /// Whether it sets a time that has already come, and so removes the key.
    #[inline]
    pub(crate) fn has_passed(self, now: Millis) -> bool {
        self.time(now).is_some_and(|at| at <= now)
    }
}

/// A test of a string. A missing key differs from everything.
#[derive(Debug, Clone, Copy)]
pub enum Comparison<'a> {
    /// It is these bytes.
    Equal(&'a [u8]),
    /// It is not.
    Different(&'a [u8]),
    /// It has this [`digest`], in either case.
    DigestEqual(&'a [u8]),
    /// It does not.
    DigestDifferent(&'a [u8]),
}

pub(crate) const DIGEST_DIGITS: usize = 16;

/// A string's 64-bit XXH3 hash, in hexadecimal.
pub fn digest(value: &[u8]) -> String {
    format!("{:0DIGEST_DIGITS$x}", xxhash_rust::xxh3::xxh3_64(value))
}
