//! Tombstones as the catalog stores them where they are dense: one bit for each ordinal.

use std::iter;
use std::ops::Range;

/// The runs of set bits, lowest bit first. The first bit stands for the ordinal `first`.
pub(crate) fn runs_in_map(first: u64, bits: &[u8]) -> impl Iterator<Item = Range<u64>> {
    let (len, mut at) = (bits.len() * 8, 0);
    let is_set = |bit: &usize| bits[bit / 8] >> (bit % 8) & 1 == 1;
    iter::from_fn(move || {
        let start = (at..len).find(is_set)?;
        at = (start..len).find(|bit| !is_set(bit)).unwrap_or(len);
        Some(first + start as u64..first + at as u64)
    })
}
