//! Integers, byte strings and IDs, to and from bytes.

use crate::types::Id;

/// What is wrong with some bytes. The caller knows their file and offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Malformed(pub &'static str);

pub(crate) type Decoded<T> = Result<T, Malformed>;

const CUT_SHORT: Malformed = Malformed("a record ends too soon");

/// Appends encoded values. Fixed-width integers are little-endian.
pub(crate) trait Put {
    fn put_u32(&mut self, value: u32);
    fn put_u64(&mut self, value: u64);
    fn put_varint(&mut self, value: u64);
    fn put_varints<const N: usize>(&mut self, values: [u64; N]);
    fn put_bytes(&mut self, bytes: &[u8]);

    fn put_optional(&mut self, value: Option<u64>) {
        self.put_varint(u64::from(value.is_some()));
        if let Some(value) = value {
            self.put_varint(value);
        }
    }

    /// Writes a number in two's complement so that it is short if it is near 0, on either side.
    #[inline]
    fn put_signed(&mut self, value: u64) {
        self.put_varint(value << 1 ^ (value.cast_signed() >> 63).cast_unsigned());
    }

    #[inline]
    fn put_id(&mut self, id: Id) {
        self.put_varint(id.ms);
        self.put_varint(id.seq);
    }

    /// Writes the number of IDs, and then the IDs.
    fn put_counted_ids(&mut self, ids: &[Id]) {
        self.put_varint(ids.len() as u64);
        self.put_ids(ids);
    }

    /// Writes each ID as its difference from the one before. The subtraction wraps, so the IDs
    /// may be in any order.
    fn put_ids(&mut self, ids: &[Id]) {
        let mut previous = Id::MIN;
        for &id in ids {
            self.put_varint(id.ms.wrapping_sub(previous.ms));
            self.put_varint(id.seq.wrapping_sub(if id.ms == previous.ms {
                previous.seq
            } else {
                0
            }));
            previous = id;
        }
    }
}

impl Put for Vec<u8> {
    fn put_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn put_u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    /// For numbers that may be long, such as times. It grows the vector once for the longest
    /// encoding and truncates it afterwards, and spreads each number over a word without a loop.
    #[inline]
    fn put_varints<const N: usize>(&mut self, values: [u64; N]) {
        const WORD_BITS: u32 = 8 * 7;
        if values.iter().any(|value| value >> WORD_BITS != 0) {
            return values.into_iter().for_each(|value| self.put_varint(value));
        }
        let mut at = self.len();
        self.extend_from_slice([[0; 8]; N].as_flattened());
        let room = self.as_mut_slice();
        for value in values {
            let halves = value & 0x0fff_ffff | value << 4 & 0x0fff_ffff_0000_0000;
            let quarters = halves & 0x0000_3fff_0000_3fff | halves << 2 & 0x3fff_0000_3fff_0000;
            let bytes = quarters & 0x007f_007f_007f_007f | quarters << 1 & 0x7f00_7f00_7f00_7f00;
            let last = (bytes | 1).ilog2() / 8;
            let continued = 0x8080_8080_8080_8080 & ((1 << (8 * last)) - 1);
            room[at..at + 8].copy_from_slice(&(bytes | continued).to_le_bytes());
            at += last as usize + 1;
        }
        self.truncate(at);
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

/// Reads what [`Put`] wrote, from bytes that cannot be trusted.
#[derive(Debug, Clone)]
pub(crate) struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> Decoded<()> {
        if self.is_empty() { Ok(()) } else { Err(Malformed("a record has bytes left over")) }
    }

    #[inline]
    pub fn take(&mut self, len: u64) -> Decoded<&'a [u8]> {
        let len = usize::try_from(len).map_err(|_| CUT_SHORT)?;
        let (taken, rest) = self.0.split_at_checked(len).ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Decoded<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Decoded<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Decoded<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// This is always inlined because it dominates the decoding of a block, and a call would
    /// force the decoder's position out of registers and into memory.
    #[inline(always)]
    pub fn varint(&mut self) -> Decoded<u64> {
        match self.u8()? {
            small @ ..0x80 => Ok(u64::from(small)),
            first => {
                let value;
                (value, *self) = self.clone().long_varint(first)?;
                Ok(value)
            }
        }
    }

    #[inline(never)]
    fn long_varint(mut self, first: u8) -> Decoded<(u64, Self)> {
        let mut value = u64::from(first & 0x7f);
        for shift in (7..64).step_by(7) {
            let byte = self.u8()?;
            if shift == 63 && byte > 1 {
                break;
            }
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((value, self));
            }
        }
        Err(Malformed("a number is too long"))
    }

    /// Reads an ordinal, size or counter. It must be below 2^60, so that adding a few cannot
    /// overflow.
    pub fn quantity(&mut self) -> Decoded<u64> {
        bounded(self.varint()?)
    }

    #[inline]
    pub fn narrow<T: TryFrom<u64>>(&mut self) -> Decoded<T> {
        T::try_from(self.varint()?).map_err(|_| Malformed("a number is out of range"))
    }

    #[inline]
    pub fn signed(&mut self) -> Decoded<u64> {
        self.varint().map(|value| value >> 1 ^ (value & 1).wrapping_neg())
    }

    pub fn flag(&mut self) -> Decoded<bool> {
        match self.varint()? {
            value @ (0 | 1) => Ok(value == 1),
            _ => Err(Malformed("a flag is neither 0 nor 1")),
        }
    }

    pub fn optional(&mut self) -> Decoded<Option<u64>> {
        self.flag()?.then(|| self.varint()).transpose()
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let len = self.varint()?;
        self.take(len)
    }

    pub fn id(&mut self) -> Decoded<Id> {
        Ok(Id::new(self.varint()?, self.varint()?))
    }

    /// Checks a claimed number of items against the bytes left, before anything is allocated.
    pub fn room_for(&self, count: u64, item_bytes: u64) -> Decoded<usize> {
        if count > self.0.len() as u64 / item_bytes { Err(CUT_SHORT) } else { Ok(count as usize) }
    }

    pub fn counted_ids(&mut self) -> Decoded<Vec<Id>> {
        let count = self.varint()?;
        self.ids(count)
    }

    pub fn ids(&mut self, count: u64) -> Decoded<Vec<Id>> {
        let mut ids = Vec::with_capacity(self.room_for(count, 2)?);
        let mut previous = Id::MIN;
        for _ in 0..count {
            previous = self.id_after(previous)?;
            ids.push(previous);
        }
        Ok(ids)
    }

    /// Reads the next of some [`ids`](Self::ids).
    #[inline(always)]
    pub fn id_after(&mut self, previous: Id) -> Decoded<Id> {
        let (ms, seq) = (self.varint()?, self.varint()?);
        let base = if ms == 0 { previous.seq } else { 0 };
        Ok(Id::new(previous.ms.wrapping_add(ms), base.wrapping_add(seq)))
    }
}

/// Refuses a quantity that no store can reach.
pub(super) fn bounded(value: u64) -> Decoded<u64> {
    if value < 1 << 60 { Ok(value) } else { Err(Malformed("a number is out of range")) }
}

/// The CRC-32 of `parts`, one after another.
pub(crate) fn checksum(parts: &[&[u8]]) -> u32 {
    // A fuzzer cannot solve a checksum, and would never reach the code behind one.
    if cfg!(all(fuzzing, feature = "unstable")) {
        return 1;
    }
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_at_every_width() {
        for value in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).chain([u64::MAX]) {
            let mut bytes = Vec::new();
            bytes.put_varint(value);
            let mut decoder = Decoder::new(&bytes);
            assert_eq!(decoder.varint(), Ok(value));
            assert!(decoder.is_empty());
        }
    }

    #[test]
    fn a_varint_over_64_bits_is_refused() {
        let bytes = [[0xff; 9].as_slice(), &[0x02]].concat();
        assert!(Decoder::new(&bytes).varint().is_err());
    }

    #[test]
    fn ids_round_trip_in_any_order() {
        let ids = [Id::MAX, Id::new(5, 9), Id::new(5, 2), Id::new(5, 2), Id::MIN, Id::new(6, 0)];
        let mut bytes = Vec::new();
        bytes.put_ids(&ids);
        assert_eq!(Decoder::new(&bytes).ids(6).unwrap(), ids);
        assert!(Decoder::new(&bytes).ids(u64::MAX).is_err());
    }

    #[test]
    fn several_varints_are_written_as_one_at_a_time() {
        let edges =
            (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 0x9e37_79b9_7f4a_7c15 >> bit]);
        for value in edges {
            let (mut together, mut singly) = (vec![1], vec![1]);
            together.put_varints([value, 300, value / 3]);
            [value, 300, value / 3].into_iter().for_each(|it| singly.put_varint(it));
            assert_eq!(together, singly, "{value}");
        }
    }
}
