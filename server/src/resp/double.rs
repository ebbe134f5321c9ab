//! Doubles as Redis reads and writes them.

use super::encoder::Encoder;
use super::grisu::Decimal;

/// Whole numbers up to this size are written as integers.
const MAX_INTEGER: f64 = (1u64 << 62) as f64;

/// Parses a score, a weight or a timeout: a decimal or hexadecimal number, or an infinity.
/// It refuses NaN, spaces, and numbers that a double could hold only as infinity or zero.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let value = nearest(text)?;
    let is_out_of_range = (value == 0.0 || value.is_infinite()) && has_nonzero_digit(text);
    (!is_out_of_range).then_some(value)
}

/// Parses an end of a range of scores, which Redis leaves to C's `strtod`: the text ends at a NUL,
/// may start with spaces, is zero if empty, and rounds to infinity or zero if out of range.
pub fn parse_double_leniently(text: &[u8]) -> Option<f64> {
    let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
    if text.is_empty() {
        return Some(0.0);
    }
    let spaces = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    nearest(&text[spaces..])
}

#[inline]
fn nearest(text: &[u8]) -> Option<f64> {
    let value = str::from_utf8(text).ok()?.parse().ok().or_else(|| hexadecimal(text))?;
    (!f64::is_nan(value)).then_some(value)
}

/// Whether a valid number has a digit other than 0 before its exponent.
fn has_nonzero_digit(text: &[u8]) -> bool {
    let (digits, radix, marker) = match split_sign(text).1 {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16, b'p'),
        digits => (digits, 10, b'e'),
    };
    let mut mantissa = digits.iter().take_while(|byte| byte.to_ascii_lowercase() != marker);
    mantissa.any(|&byte| byte != b'0' && char::from(byte).is_digit(radix))
}

/// Whether the text is negative, and what follows its sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

/// C's notation, such as `-0x1.8p3`.
#[cold]
fn hexadecimal(text: &[u8]) -> Option<f64> {
    let (is_negative, [b'0', b'x' | b'X', text @ ..]) = split_sign(text) else { return None };
    let mut parts = text.splitn(2, |byte| matches!(byte, b'p' | b'P'));
    let mut digits = parts.next()?.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (digits.next()?, digits.next().unwrap_or_default());
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = parts.next().map_or(Some(0), binary_exponent)? - 4 * fraction.len() as i64;
    let mut mantissa = 0u64;
    for &byte in whole.iter().chain(fraction) {
        let digit = u64::from(char::from(byte).to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits that do not fit can only break a tie in rounding.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    let magnitude = scaled(mantissa, exponent);
    Some(if is_negative { -magnitude } else { magnitude })
}

fn binary_exponent(text: &[u8]) -> Option<i64> {
    let (is_negative, digits @ [_, ..]) = split_sign(text) else { return None };
    let magnitude = digits.iter().try_fold(0, |value: i64, &byte| {
        Some((value * 10 + i64::from(char::from(byte).to_digit(10)?)).min(1 << 48))
    })?;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// The double nearest to `mantissa * 2^exponent`, rounded once, with ties to even.
fn scaled(mantissa: u64, exponent: i64) -> f64 {
    let Some(highest_bit) = mantissa.checked_ilog2() else { return 0.0 };
    let last_place = (exponent + i64::from(highest_bit) - 52).max(-1074);
    if last_place > 971 {
        return f64::INFINITY;
    }
    // As a fixed-point number with 64 bits after the point, in units of the last place.
    let shift = u32::try_from(64 + exponent - last_place);
    let fixed = shift.map_or(0, |shift| u128::from(mantissa) << shift);
    let rounded = (fixed + (1 << 63) - 1 + (fixed >> 64 & 1)) >> 64;
    // The mantissa's leading bit, and any carry, add to the exponent's field.
    f64::from_bits((((last_place + 1074) as u64) << 52) + rounded as u64)
}

/// A double in Redis's spelling, which reads back as the same double.
pub struct DoubleText {
    bytes: [u8; 32],
    len: usize,
}

impl DoubleText {
    pub fn new(value: f64) -> Self {
        let mut text = Self { bytes: [0; 32], len: 0 };
        if value.is_nan() {
            text.push(b"nan");
            return text;
        }
        if value.is_sign_negative() {
            text.push(b"-");
        }
        match value.abs() {
            f64::INFINITY => text.push(b"inf"),
            whole if whole <= MAX_INTEGER && whole == whole as u64 as f64 => {
                text.push(itoa::Buffer::new().format(whole as u64).as_bytes());
            }
            other => text.push_decimal(&Decimal::new(other)),
        }
        text
    }

    fn push_decimal(&mut self, decimal: &Decimal) {
        let (digits, last_place) = (decimal.digits(), decimal.exponent);
        let first_place = last_place + digits.len() as i32 - 1;
        if (0..8).contains(&last_place) {
            self.push(digits);
            self.push(&b"0000000"[..last_place as usize]);
        } else if last_place < 0 && (last_place > -7 || first_place.abs() < 4) {
            let (whole, fraction) = digits.split_at((first_place + 1).max(0) as usize);
            self.push(if whole.is_empty() { b"0" } else { whole });
            self.push(&b".000000"[..(-first_place).max(1) as usize]);
            self.push(fraction);
        } else {
            self.push(&digits[..1]);
            if digits.len() > 1 {
                self.push(b".");
                self.push(&digits[1..]);
            }
            self.push(if first_place < 0 { b"e-" } else { b"e+" });
            self.push(itoa::Buffer::new().format(first_place.abs()).as_bytes());
        }
    }

    fn push(&mut self, part: &[u8]) {
        self.bytes[self.len..][..part.len()].copy_from_slice(part);
        self.len += part.len();
    }
}

impl AsRef<[u8]> for DoubleText {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Encoder {
    /// A bulk string in RESP2.
    pub fn double(&mut self, value: f64) {
        self.double_text(DoubleText::new(value));
    }

    /// A number that is already text, and may have more digits than a double.
    pub fn double_text(&mut self, text: impl AsRef<[u8]>) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.raw(b",");
        self.raw(text.as_ref());
        self.raw(b"\r\n");
    }

    pub fn double_or_null(&mut self, value: Option<f64>) {
        match value {
            Some(value) => self.double(value),
            None => self.null(),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngCore, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::resp::Protocol;

    #[test]
    fn spells_as_redis_does() {
        let spellings = "0 -0 inf -inf 1.1 -0.5 4611686018427387904 4611686018427389000 1e+19 \
            73786976294838210000 1.5e+22 99999999999999990000000 1.5999999999999999e+24 0.000001 \
            1e-7 1.6e-6 0.0012345678 1.2345678e-4 1234.1234567 1.23451234567e+4 \
            1700000000.123456 27200000001.975296 5e-324 1.599999999999995e-309 1e+100";
        for text in spellings.split(' ') {
            let written = DoubleText::new(parse_double(text.as_bytes()).unwrap());
            assert_eq!(str::from_utf8(written.as_ref()), Ok(text));
        }
    }

    #[test]
    fn every_double_reads_back() {
        let mut random = StdRng::seed_from_u64(1);
        let powers_of_two = (0..2047).map(|exponent| exponent << 52);
        let bits = (0..20_000).map(|_| random.next_u64()).chain(powers_of_two);
        for value in bits.map(f64::from_bits).chain([f64::MAX]).filter(|it| !it.is_nan()) {
            assert_eq!(parse_double(DoubleText::new(value).as_ref()), Some(value));
        }
    }

    #[test]
    fn reads_hexadecimal() {
        for (text, value) in [
            ("0x10", 16.0),
            ("-0X1.8P1", -3.0),
            ("0x.8", 0.5),
            ("0x0p99999999999999999999", 0.0),
            ("0x1p-1074", 5e-324),
            ("0x1.8p-1074", 1e-323),
            ("0x1.00000000000008", 1.0),
            ("0x1.00000000000008000001", 1.0 + f64::EPSILON),
            ("0x1.fffffffffffffp1023", f64::MAX),
        ] {
            assert_eq!(parse_double(text.as_bytes()), Some(value), "{text}");
        }
    }

    #[test]
    fn only_the_ends_of_ranges_are_lenient() {
        for (text, value) in [
            ("", 0.0),
            (" 1", 1.0),
            ("1\0x", 1.0),
            ("1e400", f64::INFINITY),
            ("1e-400", 0.0),
            ("0x1.fffffffffffff8p1023", f64::INFINITY),
            ("0x1p-1075", 0.0),
        ] {
            assert_eq!(parse_double(text.as_bytes()), None, "{text:?}");
            assert_eq!(parse_double_leniently(text.as_bytes()), Some(value), "{text:?}");
        }
        for text in [" ", "1 ", ".", "1e", "+-1", "nan", "infinit", "0x", "0x1p", "1_0"] {
            assert_eq!(parse_double_leniently(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn shape_follows_the_protocol() {
        for (protocol, bytes) in [(Protocol::Resp2, "$3\r\n1.5\r\n"), (Protocol::Resp3, ",1.5\r\n")]
        {
            let mut encoder = Encoder::new(protocol);
            encoder.double(1.5);
            assert_eq!(encoder.as_bytes(), bytes.as_bytes());
        }
    }
}
