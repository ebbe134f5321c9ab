//! A sequence of integers, bit-packed in a frame of reference, with exceptions for its outliers.
//!
//! Its *items* are either the values or, if those are closer together, the differences between
//! each value and the one before.

use std::ops::Range;

use super::bits::{self, GROUP, Packed};
use super::frame::{Frame, Sample};
use crate::format::codec::{Decoded, Decoder, Malformed, Put};

/// Flags beside the width, in a sequence's first varint.
const IS_DELTA: u64 = 1;
const HAS_EXCEPTIONS: u64 = 2;
const FLAG_BITS: u32 = 2;

/// Encodes sequences, reusing its buffers.
#[derive(Default)]
pub(super) struct NumberEncoder {
    /// The values, then their items, and then the items' places in the frame.
    items: Vec<u64>,
    exceptions: Vec<u8>,
}

impl NumberEncoder {
    /// Appends a sequence of one or more values.
    #[inline]
    pub fn encode(&mut self, values: impl Iterator<Item = u64>, out: &mut Vec<u8>) {
        self.items.clear();
        self.items.extend(values);
        self.encode_items(out);
    }

    fn encode_items(&mut self, out: &mut Vec<u8>) {
        let (first, items) = (self.items[0], &mut self.items[..]);
        if items.iter().all(|it| *it == first) {
            out.push(0);
            return out.put_signed(first);
        }
        let values = Sample::of(items.len(), |at| items[at]);
        let deltas = Sample::of(items.len() - 1, |at| items[at + 1].wrapping_sub(items[at]));
        // A value is quicker to read by itself than a difference, so they must save a bit each.
        let is_delta = deltas.spread() < values.spread().div_ceil(2);
        let frame = if is_delta {
            let mut previous = first;
            items.iter_mut().for_each(|it| (*it, previous) = (it.wrapping_sub(previous), *it));
            let frame = Frame::choose(&items[1..], &deltas);
            items[0] = frame.base;
            frame
        } else {
            Frame::choose(items, &values)
        };

        let (exceptions, mut next) = (&mut self.exceptions, 0);
        exceptions.clear();
        for (index, item) in items.iter_mut().enumerate() {
            *item = frame.place_of(*item).unwrap_or_else(|| {
                exceptions.put_varint((index - next) as u64);
                exceptions.put_signed(item.wrapping_sub(frame.base));
                next = index + 1;
                0
            });
        }

        let has_exceptions = !exceptions.is_empty();
        let flags = u64::from(is_delta) * IS_DELTA + u64::from(has_exceptions) * HAS_EXCEPTIONS;
        out.put_varint(u64::from(frame.width()) << FLAG_BITS | flags);
        out.put_signed(frame.base);
        if is_delta {
            out.put_signed(first.wrapping_sub(frame.base));
        }
        if frame.width() > 0 {
            out.put_varint(frame.step);
        }
        bits::pack(items, frame.width(), out);
        if has_exceptions {
            out.put_bytes(exceptions);
        }
    }
}

/// Runs a loop that the compiler can vectorise, with AVX2 if there is that.
#[inline(always)]
fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::Avx2::detect() {
        return avx2.run(kernel);
    }
    kernel()
}

/// A stored sequence. Finding its end takes no pass over it.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a> {
    count: usize,
    /// The value before the first, if the items are differences.
    start: Option<u64>,
    base: u64,
    step: u64,
    places: Packed<'a>,
    exceptions: &'a [u8],
}

impl<'a> Numbers<'a> {
    pub fn decode(input: &mut Decoder<'a>, count: usize) -> Decoded<Self> {
        let (head, base) = (input.narrow::<u16>()?, input.signed()?);
        let (width, has) = (u32::from(head) >> FLAG_BITS, |flag| u64::from(head) & flag != 0);
        Ok(Self {
            count,
            base,
            start: if has(IS_DELTA) { Some(input.signed()?) } else { None },
            step: if width > 0 { input.varint()? } else { 0 },
            places: Packed::decode(input, count, width)?,
            exceptions: if has(HAS_EXCEPTIONS) { input.bytes()? } else { &[] },
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The value, if the sequence plainly has only one.
    pub fn constant(&self) -> Option<u64> {
        let is_constant =
            self.start.is_none() && self.places.is_all_zero() && self.exceptions.is_empty();
        is_constant.then_some(self.base)
    }

    pub fn all(&self) -> Decoded<Vec<u64>> {
        self.values(0..self.count)
    }

    /// The values at `indexes`, which must be within the sequence.
    pub fn values(&self, indexes: Range<usize>) -> Decoded<Vec<u64>> {
        let groups = indexes.start / GROUP..indexes.end.div_ceil(GROUP);
        let (skipped, mut items) = (groups.start * GROUP, vec![0; groups.len() * GROUP]);
        let (Self { base, step, places, .. }, mut before) = (*self, 0_u64);
        vectorised(
            #[inline(always)]
            || {
                if self.start.is_some() {
                    before = places.sum(groups.start).wrapping_mul(step);
                }
                for (group, items) in groups.zip(items.as_chunks_mut::<GROUP>().0) {
                    for (item, place) in items.iter_mut().zip(places.group(group)) {
                        *item = base.wrapping_add(step.wrapping_mul(place));
                    }
                }
            },
        );

        let (mut exceptions, mut next) = (Decoder::new(self.exceptions), 0_usize);
        while !exceptions.is_empty() && next < indexes.end {
            let index = next.saturating_add(exceptions.narrow()?);
            let patch = exceptions.signed()?;
            if index >= self.count {
                return Err(Malformed("an exception is past the end of its numbers"));
            } else if index < skipped {
                before = before.wrapping_add(patch);
            } else if let Some(item) = items.get_mut(index - skipped) {
                *item = item.wrapping_add(patch);
            }
            next = index + 1;
        }

        if let Some(start) = self.start {
            let mut value = start.wrapping_add(before);
            value = value.wrapping_add(base.wrapping_mul(skipped as u64));
            for item in &mut items {
                value = value.wrapping_add(*item);
                *item = value;
            }
        }
        items.truncate(indexes.end - skipped);
        items.drain(..indexes.start - skipped);
        Ok(items)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn encoded(values: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::new();
        NumberEncoder::default().encode(values.iter().copied(), &mut bytes);
        bytes
    }

    fn of_any_size(random: &mut Rng) -> u64 {
        let magnitude = random.u64(..) >> random.u32(..64);
        [magnitude, !magnitude, magnitude ^ 1 << 63][random.usize(..3)]
    }

    #[test]
    fn any_part_of_any_sequence_round_trips() {
        let mut random = Rng::with_seed(2);
        for round in 0..3000 {
            let [mut base, step, spread] = [(); 3].map(|()| of_any_size(&mut random));
            let (is_walk, outliers) = (random.bool(), [0, 2, 30][random.usize(..3)]);
            let values = Vec::from_iter((0..random.usize(1..100)).map(|_| {
                let usual = base.wrapping_add(step.wrapping_mul(random.u64(..=spread)));
                let value =
                    if random.u8(..100) < outliers { of_any_size(&mut random) } else { usual };
                base = if is_walk { value } else { base };
                value
            }));
            let bytes = encoded(&values);
            let mut input = Decoder::new(&bytes);
            let numbers = Numbers::decode(&mut input, values.len()).unwrap();
            assert!(input.is_empty(), "round {round}");
            assert_eq!(numbers.all().unwrap(), values, "round {round}");
            let start = random.usize(..=values.len());
            let part = start..random.usize(start..=values.len());
            assert_eq!(numbers.values(part.clone()).unwrap(), values[part], "round {round}");
        }
    }

    #[test]
    fn a_sequence_takes_the_bits_that_its_usual_items_need() {
        let mut random = Rng::with_seed(3);
        let mut bits_each = |next: fn(&mut Rng, u64, u64) -> u64| {
            let mut value = 1 << 40;
            let values = (0..800).map(|index| {
                value = next(&mut random, index, value);
                value
            });
            encoded(&Vec::from_iter(values)).len() / 100
        };
        assert_eq!(bits_each(|_, _, last| last), 0);
        assert_eq!(bits_each(|_, _, last| last + 1000), 0);
        assert_eq!(bits_each(|random, _, _| random.u64(1..=500) * 100), 9);
        assert_eq!(bits_each(|random, _, last| last + random.u64(..5) * 5 - 10), 3);
        assert_eq!(bits_each(|_, index, last| if index % 300 == 7 { 0 } else { last + 1 }), 0);
        assert_eq!(bits_each(|random, index, _| random.u64(..4) << (index / 799 * 50)), 2);
    }
}
