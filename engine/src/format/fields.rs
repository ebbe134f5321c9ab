//! An entry's fields, packed so that entries with the same names can share them.

use std::cell::Cell;
#[cfg(feature = "collections")]
use std::ops::Range;

use super::codec::{Decoded, Decoder, Malformed, Put};

/// No setting allows a larger entry. It keeps offsets in a block within 32 bits.
pub(crate) const MAX_ENTRY_BYTES: usize = 512 << 20;

/// A thread keeps its packing buffers unless they have grown past this.
const KEPT_BUFFER_BYTES: usize = 64 << 10;

/// An entry's names and its values, each as a run of length-prefixed strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PackedFields<'a> {
    pub count: usize,
    pub names: &'a [u8],
    pub values: &'a [u8],
}

impl<'a> PackedFields<'a> {
    /// Packs `fields` and lends them to `borrower`. It reuses per-thread buffers, so it usually
    /// does not allocate.
    #[inline]
    pub fn pack<T>(
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        borrower: impl FnOnce(PackedFields) -> T,
    ) -> T {
        thread_local!(static BUFFERS: Cell<(Vec<u8>, Vec<u8>)> = Cell::default());
        let (mut names, mut values) = BUFFERS.try_with(Cell::take).unwrap_or_default();
        names.clear();
        values.clear();
        let mut count = 0;
        for (name, value) in fields {
            names.put_bytes(name.as_ref());
            values.put_bytes(value.as_ref());
            count += 1;
        }
        let result = borrower(PackedFields { count, names: &names, values: &values });
        if names.capacity() + values.capacity() <= KEPT_BUFFER_BYTES {
            let _ = BUFFERS.try_with(|buffers| buffers.set((names, values)));
        }
        result
    }

    /// Packs the fields whose names and values lie at `ranges` of `bytes` in turn, onto the ends of
    /// two buffers. Returns their number.
    #[cfg(feature = "collections")]
    #[inline]
    pub fn pack_ranges(
        bytes: &[u8],
        ranges: &[Range<usize>],
        names: &mut Vec<u8>,
        values: &mut Vec<u8>,
    ) -> usize {
        /// A short string is copied with whatever follows it, which is then cut off. A copy of a
        /// fixed size takes a third of the instructions of a call to `memcpy`.
        #[inline(always)]
        fn put(out: &mut Vec<u8>, bytes: &[u8], range: &Range<usize>) {
            let (at, len) = (out.len(), range.end.wrapping_sub(range.start));
            match bytes.get(range.start..).and_then(<[u8]>::first_chunk::<16>) {
                Some(window) if len <= window.len() => {
                    out.push(len as u8);
                    out.extend_from_slice(window);
                    out.truncate(at + 1 + len);
                }
                _ => out.put_bytes(bytes.get(range.clone()).unwrap_or_default()),
            }
        }
        for [name, value] in ranges.as_chunks().0 {
            put(names, bytes, name);
            put(values, bytes, value);
        }
        ranges.len() / 2
    }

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
    pub fn values(mut self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.left).map(move |_| self.values.bytes().unwrap_or_default())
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

#[cfg(all(test, feature = "collections"))]
mod tests {
    use super::*;

    #[test]
    fn ranges_pack_as_their_slices_do_wherever_they_lie() {
        let bytes = Vec::from_iter(0..200);
        for (start, len) in
            (0..=200).flat_map(|start| (0..=200 - start).map(move |len| (start, len)))
        {
            let (name, value) = (start..start + len, start / 2..start);
            let (mut names, mut values) = (vec![7], vec![8]);
            PackedFields::pack_ranges(
                &bytes,
                &[name.clone(), value.clone()],
                &mut names,
                &mut values,
            );
            PackedFields::pack([(&bytes[name], &bytes[value])], |packed| {
                assert_eq!((&names[1..], &values[1..]), (packed.names, packed.values));
            });
        }
    }
}
