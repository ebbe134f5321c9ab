//! Packs entries' fields. Most are a few bytes, so they are copied at fixed sizes, which takes a
//! third of the instructions of a call to `memcpy`.

use std::cell::Cell;
use std::ops::Range;

use super::codec::Put;
use super::fields::PackedFields;

/// The longest string that is copied so.
const WINDOW_BYTES: usize = 16;
/// How much room a buffer keeps behind its contents, for such copies.
const ROOM_BYTES: usize = 256;
/// A thread keeps its packer unless that has grown past this.
const KEPT_BYTES: usize = 64 << 10;

impl PackedFields<'_> {
    /// Packs `fields` and lends them to `borrower`. It reuses per-thread buffers, so it usually
    /// does not allocate.
    #[inline]
    pub fn pack<T>(
        fields: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
        borrower: impl FnOnce(PackedFields) -> T,
    ) -> T {
        thread_local!(static PACKER: Cell<Option<Box<FieldPacker>>> = const { Cell::new(None) });
        let mut packer = PACKER.try_with(Cell::take).ok().flatten().unwrap_or_default();
        packer.clear();
        let at = packer.pack(fields, |(name, value), names, values| {
            names.put(name.as_ref());
            values.put(value.as_ref());
        });
        let result = borrower(packer.get(&at));
        if packer.names.bytes.capacity() + packer.values.bytes.capacity() <= KEPT_BYTES {
            let _ = PACKER.try_with(|kept| kept.set(Some(packer)));
        }
        result
    }
}

#[derive(Debug, Default)]
pub(crate) struct FieldPacker {
    names: Strings,
    values: Strings,
}

/// Where a packer has put an entry.
#[derive(Debug)]
pub(crate) struct PackedAt {
    count: usize,
    names: Range<usize>,
    values: Range<usize>,
}

impl FieldPacker {
    pub fn clear(&mut self) {
        (self.names.len, self.values.len) = (0, 0);
    }

    #[cfg(feature = "collections")]
    pub fn bytes(&self) -> usize {
        self.names.len + self.values.len
    }

    /// Adds an entry whose names and values lie at `ranges` of `bytes` in turn.
    #[cfg(feature = "collections")]
    #[inline]
    pub fn pack_ranges(&mut self, bytes: &[u8], ranges: &[Range<usize>]) -> PackedAt {
        self.pack(ranges.as_chunks().0, |[name, value], names, values| {
            names.put_range(bytes, name);
            values.put_range(bytes, value);
        })
    }

    #[inline(always)]
    fn pack<F>(
        &mut self,
        fields: impl IntoIterator<Item = F>,
        put: impl Fn(F, &mut Strings, &mut Strings),
    ) -> PackedAt {
        let (mut count, first_name, first_value) = (0, self.names.len, self.values.len);
        for field in fields {
            put(field, &mut self.names, &mut self.values);
            count += 1;
        }
        PackedAt { count, names: first_name..self.names.len, values: first_value..self.values.len }
    }

    #[inline]
    pub fn get(&self, at: &PackedAt) -> PackedFields<'_> {
        let names = &self.names.bytes[at.names.clone()];
        PackedFields { count: at.count, names, values: &self.values.bytes[at.values.clone()] }
    }
}

/// Strings, each after its length. `bytes` is longer than they are, so that adding one seldom
/// changes the `Vec`.
#[derive(Debug, Default)]
struct Strings {
    bytes: Vec<u8>,
    len: usize,
}

impl Strings {
    /// A short string takes two copies, which may overlap.
    #[inline(always)]
    fn put(&mut self, string: &[u8]) {
        #[inline(always)]
        fn copy<const N: usize>(to: &mut [u8], from: &[u8]) {
            let last = from.len() - N;
            to[..N].copy_from_slice(&from[..N]);
            to[last..last + N].copy_from_slice(&from[last..]);
        }
        let Some([prefix, room @ ..]) = self.room() else { return self.put_any(string) };
        match string.len() {
            8..=WINDOW_BYTES => copy::<8>(room, string),
            4..8 => copy::<4>(room, string),
            2..4 => copy::<2>(room, string),
            1 => room[0] = string[0],
            _ => return self.put_any(string),
        }
        *prefix = string.len() as u8;
        self.len += 1 + string.len();
    }

    /// Adds a part of `bytes`. A short one is copied at once with whatever follows it, which the
    /// next string overwrites.
    #[cfg(feature = "collections")]
    #[inline(always)]
    fn put_range(&mut self, bytes: &[u8], range: &Range<usize>) {
        let len = range.end.wrapping_sub(range.start);
        if len <= WINDOW_BYTES
            && let Some(window) = bytes.get(range.start..).and_then(<[u8]>::first_chunk)
            && let Some([prefix, room @ ..]) = self.room()
        {
            (*prefix, *room) = (len as u8, *window);
            self.len += 1 + len;
        } else {
            self.put_any(bytes.get(range.clone()).unwrap_or_default());
        }
    }

    #[inline(always)]
    fn room(&mut self) -> Option<&mut [u8; 1 + WINDOW_BYTES]> {
        self.bytes.get_mut(self.len..)?.first_chunk_mut()
    }

    #[inline(never)]
    fn put_any(&mut self, string: &[u8]) {
        self.bytes.truncate(self.len);
        self.bytes.put_bytes(string);
        self.len = self.bytes.len();
        self.bytes.resize(self.len + ROOM_BYTES, 0);
    }
}

#[cfg(all(test, feature = "collections"))]
mod tests {
    use super::*;

    #[test]
    fn strings_of_every_length_are_packed_after_their_lengths_wherever_they_lie() {
        let (bytes, mut packer) = (Vec::from_iter(0..200), FieldPacker::default());
        for start in 0..=200 {
            packer.clear();
            let fields = (start..=200).map(|end| [start..end, start / 2..start]);
            let places = Vec::from_iter(fields.clone().map(|it| packer.pack_ranges(&bytes, &it)));
            for ([name, value], at) in fields.zip(places) {
                let (mut names, mut values) = (Vec::new(), Vec::new());
                names.put_bytes(&bytes[name.clone()]);
                values.put_bytes(&bytes[value.clone()]);
                let expected = PackedFields { count: 1, names: &names, values: &values };
                assert_eq!(packer.get(&at), expected);
                PackedFields::pack([(&bytes[name], &bytes[value])], |it| assert_eq!(it, expected));
            }
        }
    }
}
