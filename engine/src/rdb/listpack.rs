//! Listpacks: runs of strings and integers, in which Redis keeps small collections and the nodes
//! of streams.
//!
//! After a header, each item has its encoding, its data, and then its length again, so that Redis
//! can go through them backwards.

use crate::format::{Decoded, Decoder, Malformed};

const HEADER_BYTES: usize = 6;
const END: u8 = 0xff;

/// A string, which the compact encodings store as an integer if it is the text of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Item<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
}

impl<'a> Item<'a> {
    /// The item that stands for exactly `text`.
    pub fn of(text: &'a [u8]) -> Self {
        let digits =
            Some(text).filter(|it| matches!(it, [b'-' | b'0'..=b'9', ..] if it.len() <= 20));
        let number = digits.and_then(|it| str::from_utf8(it).ok()?.parse::<i64>().ok());
        let exact = number.filter(|number| itoa::Buffer::new().format(*number).as_bytes() == text);
        exact.map_or(Self::Bytes(text), Self::Integer)
    }

    #[inline]
    pub fn with_text<T>(self, borrower: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Integer(number) => borrower(itoa::Buffer::new().format(number).as_bytes()),
            Self::Bytes(bytes) => borrower(bytes),
        }
    }
}

/// Reads a little-endian integer of `bytes`, from one to eight, and extends its sign.
pub(super) fn signed(input: &mut Decoder, bytes: usize) -> Decoded<i64> {
    let mut wide = [0; 8];
    wide[8 - bytes..].copy_from_slice(input.take(bytes as u64)?);
    Ok(i64::from_le_bytes(wide) >> (64 - 8 * bytes))
}

/// The items of a listpack that are not yet read.
pub(super) struct Listpack<'a>(pub Decoder<'a>);

impl<'a> Listpack<'a> {
    pub fn open(bytes: &'a [u8]) -> Decoded<Self> {
        let mut input = Decoder::new(bytes);
        let (size, _count) = (input.u32()?, input.array::<2>()?);
        match input.rest() {
            [items @ .., END] if size as usize == bytes.len() => Ok(Self(Decoder::new(items))),
            _ => Err(Malformed("a listpack does not end where it says")),
        }
    }

    #[inline]
    pub fn item(&mut self) -> Decoded<Item<'a>> {
        let input = &mut self.0;
        let before = input.rest().len();
        let item = match input.u8()? {
            first @ 0x00..=0x7f => Item::Integer(first.into()),
            first @ 0x80..=0xbf => Item::Bytes(input.take((first & 0x3f).into())?),
            first @ 0xc0..=0xdf => {
                Item::Integer((i16::from_be_bytes([first, input.u8()?]) << 3 >> 3).into())
            }
            first @ 0xe0..=0xef => {
                let len = u16::from_be_bytes([first & 0x0f, input.u8()?]);
                Item::Bytes(input.take(len.into())?)
            }
            0xf0 => {
                let len = input.u32()?;
                Item::Bytes(input.take(len.into())?)
            }
            first @ 0xf1..=0xf3 => Item::Integer(signed(input, usize::from(first - 0xf1) + 2)?),
            0xf4 => Item::Integer(signed(input, 8)?),
            _ => return Err(Malformed("an item of a listpack has an unknown encoding")),
        };
        // Older releases put a zero before the longest length that fits two, three or four bytes.
        let len = before - input.rest().len();
        let padding = u64::from(len > 127 && input.rest().first() == Some(&0));
        input.take(back_length_bytes(len) as u64 + padding)?;
        Ok(item)
    }

    #[inline]
    pub fn integer(&mut self) -> Decoded<i64> {
        match self.item()? {
            Item::Integer(number) => Ok(number),
            Item::Bytes(_) => Err(Malformed("a listpack has a string in place of a number")),
        }
    }

    #[inline]
    pub fn count(&mut self) -> Decoded<usize> {
        self.integer()?.try_into().map_err(|_| Malformed("a listpack has a negative count"))
    }
}

/// A length after an item has seven bits in each byte.
#[inline]
fn back_length_bytes(len: usize) -> usize {
    if len < 128 { 1 } else { len.ilog2() as usize / 7 + 1 }
}

/// Builds the items of a listpack.
pub(super) struct ListpackWriter {
    bytes: Vec<u8>,
    count: usize,
    /// Whether it is for a release that needs the zero that [`Listpack::item`] passes over.
    pads: bool,
}

impl ListpackWriter {
    pub fn new(pads: bool) -> Self {
        Self { bytes: Vec::new(), count: 0, pads }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn integer(&mut self, number: i64) {
        let start = self.bytes.len();
        match number {
            0..=127 => self.bytes.push(number as u8),
            -4096..=4095 => self.bytes.extend((number as u16 & 0x1fff | 0xc000).to_be_bytes()),
            _ => {
                let fits = |bytes: usize| matches!(number >> (8 * bytes - 1), -1 | 0);
                let mut widths = [(0xf1, 2), (0xf2, 3), (0xf3, 4)].into_iter();
                let (encoding, bytes) = widths.find(|it| fits(it.1)).unwrap_or((0xf4, 8));
                self.bytes.push(encoding);
                self.bytes.extend_from_slice(&number.to_le_bytes()[..bytes]);
            }
        }
        self.end_item(start);
    }

    pub fn text(&mut self, text: &[u8]) {
        if let Item::Integer(number) = Item::of(text) {
            return self.integer(number);
        }
        let start = self.bytes.len();
        match text.len() {
            len @ ..64 => self.bytes.push(0x80 | len as u8),
            len @ ..4096 => self.bytes.extend((0xe000 | len as u16).to_be_bytes()),
            len => self.bytes.extend([0xf0].into_iter().chain((len as u32).to_le_bytes())),
        }
        self.bytes.extend_from_slice(text);
        self.end_item(start);
    }

    fn end_item(&mut self, start: usize) {
        let len = self.bytes.len() - start;
        let bytes = back_length_bytes(len + usize::from(self.pads && len > 127));
        for place in (0..bytes).rev() {
            let continues = if place + 1 < bytes { 0x80 } else { 0 };
            self.bytes.push((len >> (7 * place)) as u8 & 0x7f | continues);
        }
        self.count += 1;
    }

    /// The size of the listpack that [`finish`](Self::finish) makes of `parts`.
    pub fn size_of(parts: &[&mut Self]) -> usize {
        HEADER_BYTES + parts.iter().map(|part| part.bytes.len()).sum::<usize>() + 1
    }

    /// Moves the items of `parts` to `out`, as one listpack.
    pub fn finish(parts: &mut [&mut Self], out: &mut Vec<u8>) {
        let count = parts.iter().map(|part| part.count).sum::<usize>();
        out.extend((Self::size_of(parts) as u32).to_le_bytes());
        // The highest count stands for any that is too high.
        out.extend(u16::try_from(count).unwrap_or(u16::MAX).to_le_bytes());
        for part in parts {
            out.append(&mut part.bytes);
            part.count = 0;
        }
        out.push(END);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(texts: &[Vec<u8>], pads: bool) -> Vec<u8> {
        let (mut writer, mut out) = (ListpackWriter::new(pads), Vec::new());
        texts.iter().for_each(|text| writer.text(text));
        ListpackWriter::finish(&mut [&mut writer], &mut out);
        out
    }

    #[test]
    fn items_round_trip_at_every_width() {
        let powers = (0..63).flat_map(|bit| [(1_i64 << bit) - 1, 1 << bit]);
        let numbers = powers.flat_map(|it| [it, -it - 1]).chain([i64::MIN, i64::MAX]);
        let mut texts = Vec::from_iter(numbers.map(|it| it.to_string().into_bytes()));
        texts.extend(["-0", "+1", "01", "1 ", "9223372036854775808"].map(Vec::from));
        texts.extend([0, 63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379].map(|n| vec![b'x'; n]));
        for pads in [false, true] {
            let bytes = packed(&texts, pads);
            let mut items = Listpack::open(&bytes).unwrap();
            for text in &texts {
                assert_eq!(&items.item().unwrap().with_text(<[u8]>::to_vec), text);
            }
            assert!(items.0.is_empty());
        }
    }

    /// These endings are those of Redis 8.8 and of Redis 6.2.
    #[test]
    fn the_longest_length_of_two_bytes_is_written_as_each_release_expects() {
        let text = [vec![b'x'; 16378]];
        assert!(packed(&text, false).ends_with(b"x\x7f\xff\xff"));
        assert!(packed(&text, true).ends_with(b"x\x00\xff\xff\xff"));
    }
}
