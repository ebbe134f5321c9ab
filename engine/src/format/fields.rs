//! An entry's fields, packed so that entries with the same names can share them.

use super::codec::{Decoded, Decoder, Malformed, Put};

/// No setting allows a larger entry. It keeps offsets in a block within 32 bits.
pub(crate) const MAX_ENTRY_BYTES: usize = 512 << 20;

/// An entry's names and its values, each as a run of length-prefixed strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PackedFields<'a> {
    pub count: usize,
    pub names: &'a [u8],
    pub values: &'a [u8],
}

impl<'a> PackedFields<'a> {
    pub fn bytes(&self) -> usize {
        self.names.len() + self.values.len()
    }

    #[inline]
    pub fn pairs(self) -> Pairs<'a> {
        Pairs {
            left: self.count,
            names: Decoder::new(self.names),
            values: Decoder::new(self.values),
        }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.count as u64);
        out.extend_from_slice(self.names);
        out.extend_from_slice(self.values);
    }

    pub(super) fn decode(input: &mut Decoder<'a>) -> Decoded<Self> {
        let count = input.narrow()?;
        let fields = Self { count, names: strings(input, count)?, values: strings(input, count)? };
        if count == 0 || fields.bytes() > MAX_ENTRY_BYTES {
            return Err(Malformed("an entry is empty or too large"));
        }
        Ok(fields)
    }
}

/// Steps over `count` strings and returns their bytes, lengths included.
#[inline(always)]
pub(super) fn strings<'a>(input: &mut Decoder<'a>, count: usize) -> Decoded<&'a [u8]> {
    let start = input.rest();
    for _ in 0..count {
        input.bytes()?;
    }
    Ok(&start[..start.len() - input.rest().len()])
}

/// An iterator over names and values.
#[derive(Clone)]
pub(crate) struct Pairs<'a> {
    left: usize,
    names: Decoder<'a>,
    values: Decoder<'a>,
}

#[cfg(feature = "collections")]
impl<'a> Pairs<'a> {
    #[inline]
    pub fn packed_names(&self) -> &'a [u8] {
        self.names.rest()
    }

    #[inline]
    pub fn open_ended_values(mut self) -> impl Iterator<Item = (usize, &'a [u8])> {
        (0..self.left).map(move |_| {
            let (len, bytes) = (self.values.varint().unwrap_or(0), self.values.rest());
            (self.values.take(len).map_or(0, <[u8]>::len), bytes)
        })
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some((self.names.bytes().ok()?, self.values.bytes().ok()?))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}
