//! Recognises the values that can be stored as numbers.
//!
//! Only text that [`digits`](super::digits) writes back byte for byte counts as a number: `-0.50`
//! does, but `007`, `-0`, `+1`, `1.` and `1e3` do not.

use super::cell::Cell;

/// A number with a point has at most this many digits, at its column's scale.
pub(super) const MAX_DECIMAL_DIGITS: u32 = 18;

pub(super) const POWERS_OF_TEN: [u64; 20] = {
    let (mut powers, mut at) = ([1; 20], 1);
    while at < powers.len() {
        (powers[at], at) = (powers[at - 1] * 10, at + 1);
    }
    powers
};

/// The number `units / 10^places`, written with `places` digits after its point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Decimal {
    pub units: i64,
    pub places: u32,
}

impl Decimal {
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-");
        let digits = unsigned.unwrap_or(text);
        if digits.len() > MAX_DECIMAL_DIGITS as usize + 1 {
            return None;
        }
        let (mut units, mut point) = (0_u64, None);
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => units = units * 10 + u64::from(byte - b'0'),
                b'.' if point.is_none() && at + 1 < digits.len() => point = Some(at),
                _ => return None,
            }
        }
        let whole_digits = point.unwrap_or(digits.len());
        let is_padded = whole_digits > 1 && digits[0] == b'0';
        if whole_digits == 0 || is_padded || (unsigned.is_some() && units == 0) {
            return None;
        }
        let units = i64::try_from(units).ok()?;
        let places = point.map_or(0, |at| digits.len() - at - 1) as u32;
        Some(Self { units: if unsigned.is_some() { -units } else { units }, places })
    }

    /// Its units in a column that has `scale` places, unless it cannot be in one.
    #[inline]
    pub fn at_scale(self, scale: u32) -> Option<u64> {
        let factor = POWERS_OF_TEN[scale.checked_sub(self.places)? as usize];
        let units = self.units.checked_mul(factor.cast_signed())?;
        let fits = scale == 0 || units.unsigned_abs() < POWERS_OF_TEN[MAX_DECIMAL_DIGITS as usize];
        fits.then_some(units.cast_unsigned())
    }
}

/// A quicker [`Decimal::parse`] for the usual number: a whole one of up to 16 digits, with no sign.
/// It reads the eight bytes that end with each group of digits, so `bytes` must have those.
#[inline(always)]
pub(super) fn parse_usual(bytes: &[u8], cell: Cell) -> Option<u64> {
    let (end, len) = (cell.end(), cell.len as usize);
    let value = match len {
        1..=8 => last_digits(bytes.get(..end)?, len)?,
        9..=16 => {
            let high = last_digits(bytes.get(..end - 8)?, len - 8)?;
            high * POWERS_OF_TEN[8] + last_digits(bytes.get(..end)?, 8)?
        }
        _ => return None,
    };
    (value >= POWERS_OF_TEN[len - 1] || len == 1).then_some(value)
}

/// The number in the last `count` bytes, from 1 to 8. Neighbouring digits are joined in pairs,
/// then fours, then eights, with one multiplication each time.
#[inline(always)]
fn last_digits(bytes: &[u8], count: usize) -> Option<u64> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let word = u64::from_le_bytes(*bytes.last_chunk()?);
    let digits = (word ^ (EACH_BYTE * u64::from(b'0'))) & u64::MAX << (64 - 8 * count);
    if (digits.wrapping_add(EACH_BYTE * (0x80 - 10)) | digits) & (EACH_BYTE * 0x80) != 0 {
        return None;
    }
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_plainest_spelling_is_a_number() {
        let parse = |text: &str| Decimal::parse(text.as_bytes()).map(|it| (it.units, it.places));
        assert_eq!(parse("0"), Some((0, 0)));
        assert_eq!(parse("-0.50"), Some((-50, 2)));
        assert_eq!(parse("100.0"), Some((1000, 1)));
        assert_eq!(parse("-9223372036854775807"), Some((-i64::MAX, 0)));
        let others = "007 -0 -0.0 +1 1. .5 -.5 - . 1e3 1.2.3 00.5 --1 1_0 9223372036854775808 ";
        others.split(' ').for_each(|text| assert_eq!(parse(text), None, "{text}"));
    }

    #[test]
    fn the_quick_parser_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let byte =
                |_| if random.u8(..24) == 0 { random.u8(..) } else { random.u8(b'0'..=b'9') };
            let bytes = Vec::from_iter((0..26).map(byte));
            let cell = Cell { start: 8, len: random.u32(..=18) };
            let general = Decimal::parse(cell.of(&bytes));
            let usual = general.filter(|it| it.places == 0 && it.units >= 0 && cell.len <= 16);
            assert_eq!(parse_usual(&bytes, cell), usual.map(|it| it.units as u64), "{bytes:?}");
        }
    }
}
