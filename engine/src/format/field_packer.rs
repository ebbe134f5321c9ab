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
        let at = packer.pack(fields, |name, value, (names, names_end), (values, values_end)| {
            (put(names, names_end, name.as_ref()), put(values, values_end, value.as_ref()))
        });
        let result = borrower(packer.get(&at));
        if packer.names.capacity() + packer.values.capacity() <= KEPT_BYTES {
            let _ = PACKER.try_with(|kept| kept.set(Some(packer)));
        }
        result
    }
}

/// The buffers are longer than their contents, so that adding to them changes no `Vec`.
#[derive(Debug, Default)]
pub(crate) struct FieldPacker {
    names: Vec<u8>,
    values: Vec<u8>,
    names_len: usize,
    values_len: usize,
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
        (self.names_len, self.values_len) = (0, 0);
    }

    #[cfg(feature = "collections")]
    pub fn bytes(&self) -> usize {
        self.names_len + self.values_len
    }

    /// Adds an entry whose names and values lie at `ranges` of `bytes` in turn.
    #[cfg(feature = "collections")]
    #[inline]
    pub fn pack_ranges(&mut self, bytes: &[u8], ranges: &[Range<usize>]) -> PackedAt {
        let fields = ranges.as_chunks().0.iter().map(|[name, value]| (name, value));
        self.pack(fields, |name, value, (names, names_end), (values, values_end)| {
            (put_range(names, names_end, bytes, name), put_range(values, values_end, bytes, value))
        })
    }

    /// `put` is given a field, and each buffer with the end of its contents. It returns the new ends.
    #[inline(always)]
    fn pack<N, V>(
        &mut self,
        fields: impl IntoIterator<Item = (N, V)>,
        put: impl Fn(N, V, (&mut Vec<u8>, usize), (&mut Vec<u8>, usize)) -> (usize, usize),
    ) -> PackedAt {
        let (mut count, mut names, mut values) =
            (0, self.names_len..self.names_len, self.values_len..self.values_len);
        for (name, value) in fields {
            (names.end, values.end) =
                put(name, value, (&mut self.names, names.end), (&mut self.values, values.end));
            count += 1;
        }
        (self.names_len, self.values_len) = (names.end, values.end);
        PackedAt { count, names, values }
    }

    #[inline]
    pub fn get(&self, at: &PackedAt) -> PackedFields<'_> {
        let (names, values) = (&self.names[at.names.clone()], &self.values[at.values.clone()]);
        PackedFields { count: at.count, names, values }
    }
}

/// Writes a string at `at`, and returns its end. A short one takes two copies, which may overlap.
#[inline(always)]
fn put(out: &mut Vec<u8>, at: usize, string: &[u8]) -> usize {
    #[inline(always)]
    fn copy<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..last + N].copy_from_slice(&from[last..]);
    }
    let Some([prefix, room @ ..]) = room_at(out, at) else { return put_any(out, at, string) };
    match string.len() {
        8..=WINDOW_BYTES => copy::<8>(room, string),
        4..8 => copy::<4>(room, string),
        2..4 => copy::<2>(room, string),
        1 => room[0] = string[0],
        _ => return put_any(out, at, string),
    }
    *prefix = string.len() as u8;
    at + 1 + string.len()
}

#[inline(always)]
fn room_at(out: &mut [u8], at: usize) -> Option<&mut [u8; 1 + WINDOW_BYTES]> {
    out.get_mut(at..)?.first_chunk_mut()
}

/// The same for a part of `bytes`. A short one is copied at once with whatever follows it, which
/// the next string overwrites.
#[cfg(feature = "collections")]
#[inline(always)]
fn put_range(out: &mut Vec<u8>, at: usize, bytes: &[u8], range: &Range<usize>) -> usize {
    let len = range.end.wrapping_sub(range.start);
    if len <= WINDOW_BYTES
        && let Some(window) = bytes.get(range.start..).and_then(<[u8]>::first_chunk::<WINDOW_BYTES>)
        && let Some([prefix, room @ ..]) = room_at(out, at)
    {
        (*prefix, *room) = (len as u8, *window);
        return at + 1 + len;
    }
    put_any(out, at, bytes.get(range.clone()).unwrap_or_default())
}

#[inline(never)]
fn put_any(out: &mut Vec<u8>, at: usize, string: &[u8]) -> usize {
    out.truncate(at);
    out.put_bytes(string);
    let end = out.len();
    out.resize(end + ROOM_BYTES, 0);
    end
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
