//! Expands LZF, with which Redis compresses long strings and nodes.

use crate::format::{Decoded, Decoder, Malformed};

/// The longest back reference takes three bytes and gives 264.
const MAX_RATIO: usize = 88;
const DAMAGED: Malformed = Malformed("a compressed string does not expand to its length");

/// Replaces `out` with the `len` bytes that `packed` stands for.
pub(super) fn expand(packed: &[u8], len: usize, out: &mut Vec<u8>) -> Decoded<()> {
    if len > packed.len().saturating_mul(MAX_RATIO) {
        return Err(DAMAGED);
    }
    out.clear();
    out.reserve(len);
    let mut input = Decoder::new(packed);
    while let Ok(control) = input.u8() {
        if control < 32 {
            out.extend_from_slice(input.take(u64::from(control) + 1)?);
        } else {
            let extra = if control >> 5 == 7 { input.u8()? } else { 0 };
            let count = usize::from(control >> 5) + usize::from(extra) + 2;
            let distance = usize::from(u16::from_be_bytes([control & 31, input.u8()?])) + 1;
            let (start, end) = (out.len().checked_sub(distance).ok_or(DAMAGED)?, out.len() + count);
            // A reference may overlap what it produces, and then repeats its bytes.
            while out.len() < end {
                out.extend_from_within(start..out.len().min(start + end - out.len()));
            }
        }
        if out.len() > len {
            return Err(DAMAGED);
        }
    }
    if out.len() == len { Ok(()) } else { Err(DAMAGED) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(packed: &[u8], len: usize) -> Decoded<Vec<u8>> {
        let mut out = Vec::new();
        expand(packed, len, &mut out).map(|()| out)
    }

    #[test]
    fn an_overlapping_reference_repeats_its_bytes() {
        assert_eq!(expanded(b"\x02abc\xe0\x02\x02", 14).unwrap(), b"abcabcabcabcab");
    }

    #[test]
    fn a_wrong_length_or_distance_is_refused() {
        for (packed, len) in [(&b"\x00a"[..], 2), (b"\x01ab", 1), (b"\x00a\x20\x01", 4)] {
            assert_eq!(expanded(packed, len), Err(DAMAGED));
        }
        assert_eq!(expanded(b"\x00a", usize::MAX), Err(DAMAGED));
    }
}
