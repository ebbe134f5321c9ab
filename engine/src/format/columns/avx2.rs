//! The loops of decoding that pay to vectorise, for processors with AVX2.
//!
//! Other processors run the same loops as portable code.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::values::Slot;

/// Proof that the processor has AVX2.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("avx2").then_some(Self(()))
    }

    /// Runs `kernel`, compiled for AVX2. It must be `#[inline(always)]`, as must what it calls.
    #[inline(always)]
    pub fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2")]
        fn run<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: the function needs only AVX2, which `self` proves.
        unsafe { run(kernel) }
    }

    /// Appends a slot for each number. They must have at most `digits`, which is below 16.
    pub fn write_slots(self, numbers: &[[u64; 4]], digits: u32, slots: &mut Vec<Slot>) {
        // SAFETY: the function needs only AVX2, which `self` proves.
        unsafe { write_slots(numbers, digits, slots) }
    }
}

#[target_feature(enable = "avx2")]
fn write_slots(numbers: &[[u64; 4]], digits: u32, slots: &mut Vec<Slot>) {
    let each = _mm256_set1_epi64x;
    let text = |digits| _mm256_or_si256(digits, _mm256_set1_epi8(b'0'.cast_signed()));
    // A number's last digit counts even if it is 0.
    let zeros_before_last = |digits| leading_zero_bits(_mm256_or_si256(digits, each(1 << 56)));
    for &[a, b, c, d] in numbers {
        let numbers = vector([a, b, c, d]);
        let (first, second, len);
        if digits < 8 {
            let digits = eight_digits(numbers);
            let zeros = zeros_before_last(digits);
            (first, second) =
                (_mm256_slli_epi64::<8>(_mm256_srlv_epi64(text(digits), zeros)), each(0));
            len = _mm256_sub_epi64(each(8), _mm256_srli_epi64::<3>(zeros));
        } else {
            const UNIT: u64 = 100_000_000;
            let high = vector([a / UNIT, b / UNIT, c / UNIT, d / UNIT]);
            let low = _mm256_sub_epi64(numbers, _mm256_mul_epu32(high, each(UNIT.cast_signed())));
            let (high, low) = (eight_digits(high), eight_digits(low));
            let low_zeros =
                _mm256_and_si256(zeros_before_last(low), _mm256_cmpeq_epi64(high, each(0)));
            let zeros = _mm256_add_epi64(leading_zero_bits(high), low_zeros);
            // The 16 digits are shifted as one, leaving a byte for the length. A shift by a count
            // outside 0 to 63 gives 0, so of the last two terms only the right one counts.
            let (high, low, shift) = (text(high), text(low), _mm256_sub_epi64(zeros, each(8)));
            let carried = _mm256_or_si256(
                _mm256_sllv_epi64(low, _mm256_sub_epi64(each(64), shift)),
                _mm256_srlv_epi64(low, _mm256_sub_epi64(shift, each(64))),
            );
            let shifted = _mm256_or_si256(_mm256_srlv_epi64(high, shift), carried);
            (first, second) =
                (_mm256_andnot_si256(each(0xff), shifted), _mm256_srlv_epi64(low, shift));
            len = _mm256_sub_epi64(each(16), _mm256_srli_epi64::<3>(zeros));
        }
        let first = _mm256_or_si256(first, len);
        let (even, odd) =
            (_mm256_unpacklo_epi64(first, second), _mm256_unpackhi_epi64(first, second));
        let in_order = [
            _mm256_permute2x128_si256::<0x20>(even, odd),
            _mm256_permute2x128_si256::<0x31>(even, odd),
        ];
        // SAFETY: both types are 64 bytes, and a slot is an array of any bytes.
        slots.extend_from_slice(&unsafe {
            std::mem::transmute::<[__m256i; 2], [Slot; 4]>(in_order)
        });
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn vector([a, b, c, d]: [u64; 4]) -> __m256i {
    _mm256_setr_epi64x(a.cast_signed(), b.cast_signed(), c.cast_signed(), d.cast_signed())
}

/// The digits of numbers below 10^8, a byte each and the first lowest. Each number is halved into
/// fours, pairs and single digits, dividing by multiplication.
#[inline]
#[target_feature(enable = "avx2")]
fn eight_digits(eights: __m256i) -> __m256i {
    let each = _mm256_set1_epi16;
    let high = _mm256_srli_epi64::<40>(_mm256_mul_epu32(eights, _mm256_set1_epi64x(109_951_163)));
    let low = _mm256_sub_epi64(eights, _mm256_mul_epu32(high, _mm256_set1_epi64x(10_000)));
    let fours = _mm256_or_si256(high, _mm256_slli_epi64::<32>(low));
    let high = _mm256_srli_epi16::<3>(_mm256_mulhi_epu16(fours, each(5243)));
    let low = _mm256_sub_epi16(fours, _mm256_mullo_epi16(high, each(100)));
    let pairs = _mm256_or_si256(high, _mm256_slli_epi32::<16>(low));
    let high = _mm256_mulhi_epu16(pairs, each(6554));
    let low = _mm256_sub_epi16(pairs, _mm256_mullo_epi16(high, each(10)));
    _mm256_or_si256(high, _mm256_slli_epi16::<8>(low))
}

/// For each number, 8 for each 0 that its digits start with.
#[inline]
#[target_feature(enable = "avx2")]
fn leading_zero_bits(digits: __m256i) -> __m256i {
    let zeros = _mm256_cmpeq_epi8(digits, _mm256_setzero_si256());
    let leading = _mm256_andnot_si256(_mm256_add_epi64(zeros, _mm256_set1_epi64x(1)), zeros);
    _mm256_sad_epu8(_mm256_and_si256(leading, _mm256_set1_epi8(8)), _mm256_setzero_si256())
}
