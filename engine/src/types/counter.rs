//! Numbers that strings and hash fields hold as text, and how they are incremented.

use std::fmt::Display;

#[cfg(feature = "collections")]
use super::LongDouble;
use super::{Name, NewExpiry};
use crate::error::{Error, Result};

/// What a counter counts in: `i64` or [`LongDouble`].
pub trait Number: Copy + Ord + Display {
    /// Whether it can have a fraction.
    const IS_FLOAT: bool;
    /// What a missing counter holds.
    const ZERO: Self;
    /// The least finite number.
    const MIN: Self;
    /// The greatest.
    const MAX: Self;

    /// Reads the spellings that Redis does.
    fn parse(text: &[u8]) -> Option<Self>;

    /// The sum, if it is between `MIN` and `MAX`.
    fn checked_add(self, other: Self) -> Option<Self>;

    /// The difference, if it is between `MIN` and `MAX`.
    fn checked_sub(self, other: Self) -> Option<Self>;
}

impl Number for i64 {
    const IS_FLOAT: bool = false;
    const ZERO: Self = 0;
    const MIN: Self = i64::MIN;
    const MAX: Self = i64::MAX;

    /// Each integer has one spelling: without `+`, leading zeros or `-0`.
    fn parse(text: &[u8]) -> Option<Self> {
        let is_canonical = matches!(text, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
        if !is_canonical || text.len() > "-9223372036854775808".len() {
            return None;
        }
        str::from_utf8(text).ok()?.parse().ok()
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        i64::checked_add(self, other)
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        i64::checked_sub(self, other)
    }
}

#[cfg(feature = "collections")]
impl Number for LongDouble {
    const IS_FLOAT: bool = true;
    const ZERO: Self = LongDouble::ZERO;
    const MIN: Self = LongDouble::MIN;
    const MAX: Self = LongDouble::MAX;

    fn parse(text: &[u8]) -> Option<Self> {
        LongDouble::parse(text)
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        LongDouble::checked_add(self, other)
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        LongDouble::checked_add(self, -other)
    }
}

/// The number in a counter of `key`.
pub(crate) fn count_in<N: Number>(key: &Name, text: Option<&[u8]>) -> Result<N> {
    text.map_or(Some(N::ZERO), N::parse).ok_or_else(|| Error::NotANumber { key: key.clone() })
}

/// That number plus `by`.
pub(crate) fn incremented<N: Number>(key: &Name, text: Option<&[u8]>, by: N) -> Result<N> {
    count_in::<N>(key, text)?.checked_add(by).ok_or_else(|| Error::Overflow { key: key.clone() })
}

/// An increment whose result must lie within bounds.
#[derive(Debug, Clone, Copy)]
pub struct BoundedIncrement<N> {
    /// What to add.
    pub by: N,
    /// The least result.
    pub min: N,
    /// The greatest result.
    pub max: N,
    /// Whether a result out of bounds becomes the nearer bound. Otherwise nothing changes.
    pub saturates: bool,
    /// What becomes of the key's expiry time.
    pub expiry: NewExpiry,
    /// Whether a key that has an expiry time keeps it, whatever `expiry` is.
    pub keeps_existing_expiry: bool,
}

impl<N: Number> BoundedIncrement<N> {
    /// The new count and how far it is from `old`, or `None` if the counter is to stay as it is.
    pub(crate) fn apply(&self, key: &Name, old: N) -> Result<Option<(N, N)>> {
        if !(N::MIN..=N::MAX).contains(&old) {
            return Err(Error::InvalidArgument("value cannot be Infinity"));
        }
        let new = match old.checked_add(self.by) {
            Some(sum) if (self.min..=self.max).contains(&sum) => sum,
            _ if !self.saturates => return Ok(None),
            Some(sum) if sum < self.min => self.min,
            None if self.by < N::ZERO => self.min,
            _ => self.max,
        };
        let change = new.checked_sub(old).ok_or_else(|| Error::Overflow { key: key.clone() })?;
        Ok(Some((new, change)))
    }
}
