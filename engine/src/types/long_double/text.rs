//! Long doubles as text: what C's `strtold` reads, and what Redis prints.

use std::fmt;

use super::natural::Natural;
use super::{LongDouble, shift_to_nearest};

/// Redis refuses longer text. The limit also bounds the work of reading it.
const MAX_TEXT_BYTES: usize = 5119;
const DECIMAL_PLACES: usize = 17;
/// An exponent is capped at this. No digits that fit in the text bring it back into range.
const HUGE_EXPONENT: i32 = 100_000;
/// Every nonzero number is between 10 to these powers.
const DECIMAL_RANGE: std::ops::RangeInclusive<i32> = -4952..=4934;

impl LongDouble {
    /// Reads a decimal or hexadecimal number, or an infinity, rounded to the nearest. A number
    /// that would round to an infinity or to zero is refused.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let (is_negative, text) = split_sign(text);
        let is = |word: &[u8]| text.eq_ignore_ascii_case(word);
        let magnitude = match text {
            _ if is(b"inf") || is(b"infinity") => Self::INFINITY,
            [b'0', b'x' | b'X', digits @ ..] => Numeral::parse(digits, 16, b'p')?.value()?,
            digits => Numeral::parse(digits, 10, b'e')?.value()?,
        };
        Some(if is_negative { -magnitude } else { magnitude })
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// The parts of `whole.fraction` and its exponent.
struct Numeral {
    radix: u32,
    /// All the digits, as one integer.
    digits: Natural,
    /// How many digits there are from the first that is not zero.
    significant: i32,
    /// How many follow the point.
    places: i32,
    exponent: i32,
}

impl Numeral {
    fn parse(text: &[u8], radix: u32, exponent_mark: u8) -> Option<Self> {
        let mut parts = text.splitn(2, |byte| byte.eq_ignore_ascii_case(&exponent_mark));
        let mut halves = parts.next()?.splitn(2, |&byte| byte == b'.');
        let (whole, fraction) = (halves.next()?, halves.next().unwrap_or_default());
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let exponent = parts.next().map_or(Some(0), exponent)?;
        let all = [whole, fraction].concat();
        let significant = &all[all.iter().take_while(|&&byte| byte == b'0').count()..];
        Some(Self {
            radix,
            digits: Natural::parse(significant, radix)?,
            significant: significant.len() as i32,
            places: fraction.len() as i32,
            exponent,
        })
    }

    fn value(self) -> Option<LongDouble> {
        if self.significant == 0 {
            return Some(LongDouble::ZERO);
        }
        let (mut numerator, mut denominator) = (self.digits, Natural::from(1));
        let mut twos = self.exponent - 4 * self.places;
        if self.radix == 10 {
            twos = self.exponent - self.places;
            if !DECIMAL_RANGE.contains(&(twos + self.significant)) {
                return None;
            }
            let scaled = if twos < 0 { &mut denominator } else { &mut numerator };
            scaled.multiply_by_fives(twos.unsigned_abs());
        }
        let (quotient, exponent) = numerator.divide(denominator);
        let value = LongDouble::nearest(quotient, exponent + twos);
        Some(value).filter(|&value| value.is_finite() && value != LongDouble::ZERO)
    }
}

fn exponent(text: &[u8]) -> Option<i32> {
    let (is_negative, digits) = split_sign(text);
    let size = digits.iter().try_fold(0, |size, &byte| {
        Some(HUGE_EXPONENT.min(size * 10 + char::from(byte).to_digit(10)? as i32))
    })?;
    (!digits.is_empty()).then_some(if is_negative { -size } else { size })
}

/// Seventeen decimal places without the trailing zeros, and never an exponent.
impl fmt::Display for LongDouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_negative { "-" } else { "" };
        if !self.is_finite() {
            return write!(f, "{sign}inf");
        }
        if let Ok(exponent) = u32::try_from(self.exponent) {
            let mut whole = Natural::from(self.significand);
            whole.shift_left(exponent);
            return write!(f, "{sign}{whole}");
        }
        let one = 10u128.pow(DECIMAL_PLACES as u32);
        let scaled = u128::from(self.significand) * one;
        match shift_to_nearest(scaled, self.exponent.unsigned_abs()) {
            0 => f.write_str("0"),
            units if units % one == 0 => write!(f, "{sign}{}", units / one),
            units => {
                let fraction = format!("{:0DECIMAL_PLACES$}", units % one);
                write!(f, "{sign}{}.{}", units / one, fraction.trim_end_matches('0'))
            }
        }
    }
}
