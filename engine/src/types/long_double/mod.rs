//! The x87 80-bit floating-point format, in which Redis increments floats on x86-64.
//!
//! A double would give other replies: `0.1 + 0.2` must print as `0.3`. Everything here is integer
//! arithmetic, so the results are the same on every processor.

mod natural;
mod text;

use std::cmp::Ordering;
use std::ops::Neg;

/// The exponent of zero and the subnormal numbers.
const MIN_EXPONENT: i32 = -16_445;
const MAX_EXPONENT: i32 = 16_320;

/// A float with a 64-bit significand. It may be infinite, but is never NaN or a negative zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LongDouble {
    is_negative: bool,
    /// The magnitude is `significand * 2^exponent`. The significand's top bit is set, unless the
    /// exponent is the least, so that each number has one form.
    significand: u64,
    exponent: i32,
}

impl LongDouble {
    /// Zero.
    pub const ZERO: Self = Self { is_negative: false, significand: 0, exponent: MIN_EXPONENT };
    /// The largest finite number.
    pub const MAX: Self = Self { significand: u64::MAX, exponent: MAX_EXPONENT, ..Self::ZERO };
    /// The least.
    pub const MIN: Self = Self { is_negative: true, ..Self::MAX };
    const INFINITY: Self = Self { significand: 1 << 63, exponent: MAX_EXPONENT + 1, ..Self::ZERO };

    /// Whether it is not infinite.
    pub fn is_finite(self) -> bool {
        self.exponent <= MAX_EXPONENT
    }

    /// The sum, rounded to the nearest, or `None` if that is not finite.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let (large, small) =
            if self.magnitude() >= other.magnitude() { (self, other) } else { (other, self) };
        if !large.is_finite() {
            return None;
        }
        let widen = |number: Self| u128::from(number.significand) << 63;
        let distance = large.exponent.abs_diff(small.exponent);
        // Rounding needs to know only whether any bits were shifted out.
        let aligned = widen(small).unbounded_shr(distance);
        let aligned = aligned | u128::from(aligned.unbounded_shl(distance) != widen(small));
        let sum = if large.is_negative == small.is_negative {
            widen(large) + aligned
        } else {
            widen(large) - aligned
        };
        let sum = Self::nearest(sum, large.exponent - 63);
        Some(if large.is_negative { -sum } else { sum }).filter(|sum| sum.is_finite())
    }

    /// The number nearest to `significand * 2^exponent`.
    fn nearest(significand: u128, exponent: i32) -> Self {
        let excess = (64 - significand.leading_zeros() as i32).max(MIN_EXPONENT - exponent);
        let rounded = match u32::try_from(excess) {
            Ok(excess) => shift_to_nearest(significand, excess),
            Err(_) => significand << -excess,
        };
        // Rounding up may carry into a 65th bit.
        let carry = (rounded >> 64) as i32;
        let (significand, exponent) = ((rounded >> carry) as u64, exponent + excess + carry);
        match significand {
            0 => Self::ZERO,
            _ if exponent > MAX_EXPONENT => Self::INFINITY,
            _ => Self { is_negative: false, significand, exponent },
        }
    }

    fn magnitude(self) -> (i32, u64) {
        (self.exponent, self.significand)
    }
}

/// `value / 2^bits`, rounded to the nearest integer, and to the even one on a tie.
fn shift_to_nearest(value: u128, bits: u32) -> u128 {
    if !(1..=128).contains(&bits) {
        return value.unbounded_shr(bits);
    }
    let (kept, dropped) = (value.unbounded_shr(bits), value << (128 - bits));
    let half = 1 << 127;
    kept + u128::from(dropped > half || (dropped == half && kept % 2 == 1))
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self { is_negative: !self.is_negative && self.significand != 0, ..self }
    }
}

impl Ord for LongDouble {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_magnitude = self.magnitude().cmp(&other.magnitude());
        let if_same_sign = if self.is_negative { by_magnitude.reverse() } else { by_magnitude };
        other.is_negative.cmp(&self.is_negative).then(if_same_sign)
    }
}

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> LongDouble {
        LongDouble::parse(text.as_bytes()).unwrap()
    }

    /// The sums are what Redis 8.8 answers on x86-64.
    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, sum) in [
            ("0.1", "0.2", "0.3"),
            ("10.5", "0.1", "10.6"),
            ("5.0e3", "2.0e2", "5200"),
            ("1000.1", "0", "1000.09999999999999998"),
            ("1", "-1", "0"),
            ("-1e-30", "0", "0"),
            ("-.5", "+0x1.8p1", "2.5"),
            ("1e25", "1", "10000000000000000000000000"),
            ("1e30", "0", "1000000000000000000024696061952"),
            ("18446744073709551615", "1", "18446744073709551616"),
            ("18446744073709551616", "1", "18446744073709551616"),
            ("18446744073709551618", "1", "18446744073709551620"),
            ("18446744073709551616", "1.0000000000000000002", "18446744073709551618"),
            ("18446744073709551617.000000000000000000000000001", "0", "18446744073709551618"),
            ("0x1p-18", "0", "0.00000381469726562"),
            ("0x3p-18", "0", "0.00001144409179688"),
        ] {
            let actual = number(left).checked_add(number(right)).unwrap();
            assert_eq!(actual.to_string(), sum, "{left} + {right}");
        }
    }

    #[test]
    fn the_range_ends_where_the_format_does() {
        assert_eq!(number("1.18973149535723176502e4932"), LongDouble::MAX);
        assert_eq!(number(&LongDouble::MAX.to_string()), LongDouble::MAX);
        assert_eq!(number("3.6e-4951"), LongDouble { significand: 1, ..LongDouble::ZERO });
        assert_eq!(number("-0e99999999999999999999"), LongDouble::ZERO);
        assert_eq!(LongDouble::MAX.checked_add(number("1e4920")), None);
        assert_eq!(number("inf").checked_add(number("-Infinity")), None);
    }

    #[test]
    fn other_text_is_refused() {
        let malformed = ["", " 1", "1 ", ".", "-", "1e", "1e+", "0x", "0xp1", "1..2", "nan", "1\0"];
        let out_of_range = ["1.19e4932", "1.8e-4951", "0x1p16384", "1e99999999999999999999"];
        let too_long = "0".repeat(5120);
        for text in malformed.into_iter().chain(out_of_range).chain([&*too_long]) {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn order_is_numeric() {
        let rising = ["-inf", "-2", "-1.5", "-1e-4940", "0", "1e-4940", "1", "1.5", "1e99", "inf"];
        assert!(rising.map(number).is_sorted_by(|a, b| a < b));
    }
}
