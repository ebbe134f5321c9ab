//! Integers as Redis reads them.

/// Parses a 64-bit integer in its one canonical spelling: no `+`, spaces,
/// leading zeros or `-0`.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] => Some(0),
        [b'-', digits @ ..] => 0i64.checked_sub_unsigned(magnitude(digits)?),
        digits => i64::try_from(magnitude(digits)?).ok(),
    }
}

#[inline]
fn magnitude(digits: &[u8]) -> Option<u64> {
    if !matches!(digits.first()?, b'1'..=b'9') {
        return None;
    }
    digits.iter().try_fold(0u64, |value, byte| {
        let digit = byte.is_ascii_digit().then(|| u64::from(byte - b'0'))?;
        value.checked_mul(10)?.checked_add(digit)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_whole_range() {
        for value in [0, 1, -1, 10, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(value.to_string().as_bytes()), Some(value));
        }
    }

    #[test]
    fn refuses_other_spellings() {
        let out_of_range = ["9223372036854775808", "-9223372036854775809"];
        let malformed = ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "1e3"];
        for text in malformed.into_iter().chain(out_of_range) {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
