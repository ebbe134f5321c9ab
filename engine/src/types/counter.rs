//! Numbers that strings and hash fields hold as text.

use std::fmt::Display;

#[cfg(feature = "collections")]
use super::LongDouble;
use super::NewExpiry;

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
