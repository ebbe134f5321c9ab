//! Writes a column of numbers as text.
//!
//! Digits are made eight at a time, zeros first, which takes no branch. The zeros are then shifted
//! out or skipped.

use super::cell::Cell;
use super::decimal::{MAX_DECIMAL_DIGITS, POWERS_OF_TEN};
use super::values::{SLOT_BYTES, Slot, Values};
use crate::format::codec::{Decoded, Malformed};

const EIGHT_DIGITS: u64 = POWERS_OF_TEN[8];

/// `numbers` are in two's complement.
pub(super) fn integers(numbers: &[u64]) -> Values<'static> {
    let digits = digit_count(numbers.iter().fold(0, |bits, it| bits | it));
    if digits as usize >= SLOT_BYTES {
        let magnitudes = Vec::from_iter(numbers.iter().map(|it| it.cast_signed().unsigned_abs()));
        let (bytes, cells) = signed(numbers, &magnitudes, 1);
        return Values::new(bytes.into(), &cells);
    }
    let mut slots = Vec::with_capacity(numbers.len());
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::Avx2::detect() {
        avx2.write_slots(numbers.as_chunks().0, digits, &mut slots);
    }
    slots.extend(numbers[slots.len()..].iter().map(|it| slot_of(*it)));
    Values { slots, bytes: Vec::new().into() }
}

/// `units` are at `scale`, from 1 on, and each is written with its own number of `places`.
pub(super) fn decimals(units: &[u64], scale: u32, places: &[u64]) -> Decoded<Values<'static>> {
    let magnitudes = units.iter().map(|it| it.cast_signed().unsigned_abs());
    if magnitudes.clone().any(|it| it >= POWERS_OF_TEN[MAX_DECIMAL_DIGITS as usize])
        || places.iter().any(|it| *it > scale.into())
    {
        return Err(Malformed("a decimal number is out of range"));
    }
    // A zero is put where the point goes, and is overwritten once the digits are there.
    let one = POWERS_OF_TEN[scale as usize];
    let spaced = Vec::from_iter(magnitudes.map(|it| it + it / one * one * 9));
    let (mut bytes, mut cells) = signed(units, &spaced, scale + 2);
    for (cell, &places) in cells.iter_mut().zip(places) {
        bytes[cell.end() - scale as usize - 1] = b'.';
        cell.len -= scale - places as u32 + u32::from(places == 0);
    }
    Ok(Values::new(bytes.into(), &cells))
}

/// For a number of up to 15 digits.
#[inline]
fn slot_of(number: u64) -> Slot {
    let len = digit_count(number);
    let (high, low) = (number / EIGHT_DIGITS, eight_digits(number % EIGHT_DIGITS));
    let digits = u128::from(low) << 64 | u128::from(if len > 8 { eight_digits(high) } else { 0 });
    Slot((digits >> (120 - 8 * len) & !0xff | u128::from(len)).to_le_bytes())
}

/// Writes each of `magnitudes` with at least `least_digits`, and the sign of its number.
fn signed(numbers: &[u64], magnitudes: &[u64], least_digits: u32) -> (Vec<u8>, Vec<Cell>) {
    let most_digits = digit_count(magnitudes.iter().fold(0, |bits, it| bits | it));
    let room = (most_digits.max(least_digits) + 1).next_multiple_of(8);
    let mut bytes = vec![0; numbers.len() * room as usize + SLOT_BYTES];
    let (mut cells, mut end) = (Vec::with_capacity(numbers.len()), 0);
    for ((number, &magnitude), room) in
        numbers.iter().zip(magnitudes).zip(bytes.chunks_mut(room as usize))
    {
        let mut rest = magnitude;
        for word in room.as_chunks_mut().0.iter_mut().rev() {
            (*word, rest) = (eight_digits(rest % EIGHT_DIGITS).to_le_bytes(), rest / EIGHT_DIGITS);
        }
        let digits = digit_count(magnitude).max(least_digits);
        room[room.len() - digits as usize - 1] = b'-';
        let len = digits + u32::from(number.cast_signed() < 0);
        end += room.len() as u32;
        cells.push(Cell { start: end - len, len });
    }
    (bytes, cells)
}

/// The digits of a number below 10^8, the first in the lowest byte. It is halved into fours, pairs
/// and single digits, each in its own part of the word. Multiplying and shifting divides all the
/// parts at once.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let high = (number * 109_951_163) >> 40;
    let fours = high | (number - high * 10_000) << 32;
    let high = (fours * 5243) >> 19 & 0x0000_007f_0000_007f;
    let pairs = high | (fours - high * 100) << 16;
    let high = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
    high | (pairs - high * 10) << 8 | 0x3030_3030_3030_3030
}

#[inline(always)]
fn digit_count(number: u64) -> u32 {
    // 1233 / 4096 is log10(2), so the count is this estimate or one more.
    let estimate = (((number | 1).ilog2() + 1) * 1233) >> 12;
    estimate + u32::from(number | 1 >= POWERS_OF_TEN[estimate as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(Values { slots, bytes }: Values) -> Vec<String> {
        let text = |slot: &Slot| {
            let short = || &slot.0[1..][..slot.0[0].into()];
            String::from_utf8(slot.long().map_or_else(short, |it| it.of(&bytes)).into()).unwrap()
        };
        slots.iter().map(text).collect()
    }

    #[test]
    fn the_vectorised_and_the_portable_code_both_write_every_group_of_digits() {
        for factor in [1, 10_001, 100_010_001, 100_000_000_000] {
            let numbers = Vec::from_iter((0..10_000).map(|it| it * factor % POWERS_OF_TEN[14]));
            let slots = numbers.iter().map(|it| slot_of(*it)).collect();
            let expected = Vec::from_iter(numbers.iter().map(u64::to_string));
            assert!(texts(Values { slots, bytes: Vec::new().into() }) == expected, "{factor}");
            assert!(texts(integers(&numbers)) == expected, "{factor}");
        }
    }

    #[test]
    fn integers_of_every_length_are_written_as_usual() {
        let powers = POWERS_OF_TEN[..19].iter().map(|it| it.cast_signed());
        let edges = powers.chain((0..63).map(|bit| 1 << bit)).flat_map(|it| [it - 1, it, -it]);
        for number in edges.chain([i64::MIN, i64::MAX]) {
            let numbers = [0, number / 1000, number, number / 10, number];
            let values = integers(&numbers.map(i64::cast_unsigned));
            assert_eq!(texts(values), numbers.map(|it| it.to_string()));
        }
    }
}
