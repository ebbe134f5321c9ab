//! Integers of one width, packed from the lowest bit of the first byte on.

use crate::format::codec::{Decoded, Decoder, Malformed};

/// An integer of up to this many bits lies within eight bytes, wherever in a byte it starts.
const MAX_UNALIGNED_WIDTH: u32 = 56;
/// This many integers take a whole number of bytes.
pub(super) const GROUP: usize = 8;

/// The least width that holds `highest`.
pub(super) fn width_for(highest: u64) -> u32 {
    let width = u64::BITS - highest.leading_zeros();
    if width > MAX_UNALIGNED_WIDTH { u64::BITS } else { width }
}

/// Appends `values`, each of which must fit in `width` bits.
pub(super) fn pack(values: &[u64], width: u32, out: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    let (start, len) = (out.len(), (values.len() * width as usize).div_ceil(8));
    out.resize(start + len + 8, 0);
    let room = &mut out[start..];
    let (mut at, mut word, mut filled) = (0, 0, 0);
    for &value in values {
        word |= value << filled;
        filled += width;
        if filled >= u64::BITS {
            room[at..at + 8].copy_from_slice(&word.to_le_bytes());
            (at, filled) = (at + 8, filled - u64::BITS);
            word = if filled == 0 { 0 } else { value >> (width - filled) };
        }
    }
    room[at..at + 8].copy_from_slice(&word.to_le_bytes());
    out.truncate(start + len);
}

#[derive(Clone, Copy)]
pub(super) struct Packed<'a> {
    /// It goes on past the last integer, so that whole words can nearly always be loaded.
    bytes: &'a [u8],
    width: usize,
    mask: u64,
}

impl<'a> Packed<'a> {
    pub fn decode(input: &mut Decoder<'a>, count: usize, width: u32) -> Decoded<Self> {
        if width > MAX_UNALIGNED_WIDTH && width != u64::BITS {
            return Err(Malformed("packed numbers have an impossible width"));
        }
        let bytes = input.rest();
        input.take((count as u64 * u64::from(width)).div_ceil(8))?;
        let mask = u64::MAX.checked_shr(u64::BITS - width).unwrap_or(0);
        Ok(Self { bytes, width: width as usize, mask })
    }

    #[inline(always)]
    pub fn is_all_zero(&self) -> bool {
        self.width == 0
    }

    /// The integers from index `GROUP * group` on. Any past the last are meaningless.
    #[inline(always)]
    pub fn group(&self, group: usize) -> [u64; GROUP] {
        let (start, mut values) = (group * self.width, [0; GROUP]);
        if self.width <= 8 {
            let word = self.word(start);
            for (index, value) in values.iter_mut().enumerate() {
                *value = word >> (index * self.width) & self.mask;
            }
        } else if self.width <= 14 {
            let half = 4 * self.width;
            let words = [self.word(start), self.word(start + half / 8) >> (half % 8)];
            for (index, value) in values.iter_mut().enumerate() {
                *value = words[index / 4] >> (index % 4 * self.width) & self.mask;
            }
        } else {
            for (index, value) in values.iter_mut().enumerate() {
                let bit = index * self.width;
                *value = self.word(start + bit / 8) >> (bit % 8) & self.mask;
            }
        }
        values
    }

    /// The wrapping sum of the integers in the first `groups`.
    #[inline(always)]
    pub fn sum(&self, groups: usize) -> u64 {
        let mut sums = [0_u64; GROUP];
        for group in 0..if self.is_all_zero() { 0 } else { groups } {
            for (sum, value) in sums.iter_mut().zip(self.group(group)) {
                *sum = sum.wrapping_add(value);
            }
        }
        sums.into_iter().fold(0, u64::wrapping_add)
    }

    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        let rest = self.bytes.get(at..).unwrap_or_default();
        rest.first_chunk().map_or_else(|| last_word(rest), |word| u64::from_le_bytes(*word))
    }
}

#[cold]
fn last_word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_round_trip_at_every_width_and_count() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, count) in (0..=56).chain([64]).flat_map(|it| (0..20).map(move |n| (it, n))) {
            let highest = u64::MAX.checked_shr(64 - width).unwrap_or(0);
            assert_eq!(width_for(highest), width);
            let values = Vec::from_iter((0..count).map(|_| random.u64(..=highest)));
            let mut bytes = Vec::new();
            pack(&values, width, &mut bytes);
            let mut input = Decoder::new(&bytes);
            let packed = Packed::decode(&mut input, count, width).unwrap();
            assert!(input.is_empty());
            assert_eq!(Vec::from_iter((0..3).flat_map(|it| packed.group(it)).take(count)), values);
            let whole = values[..count / GROUP * GROUP].iter().copied();
            assert_eq!(packed.sum(count / GROUP), whole.fold(0, u64::wrapping_add));
        }
    }
}
