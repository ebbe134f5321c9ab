//! The compact encodings that came before listpacks: ziplists, zipmaps and sets of integers.

use super::listpack::{Item, signed};
use crate::format::{Decoded, Decoder, Malformed};

const END: u8 = 0xff;
/// In place of a length of one byte, this says that four follow.
const LONG: u8 = 0xfe;

pub(super) fn ziplist(bytes: &[u8]) -> Decoded<impl Iterator<Item = Decoded<Item<'_>>>> {
    let mut header = Decoder::new(bytes);
    let (size, _tail, _count) = (header.u32()?, header.u32()?, header.array::<2>()?);
    let mut input = match header.rest() {
        [items @ .., END] if size as usize == bytes.len() => Decoder::new(items),
        _ => return Err(Malformed("a ziplist does not end where it says")),
    };
    Ok(std::iter::from_fn(move || (!input.is_empty()).then(|| ziplist_item(&mut input))))
}

fn ziplist_item<'a>(input: &mut Decoder<'a>) -> Decoded<Item<'a>> {
    let _length_of_previous = length(input)?;
    let len = match input.u8()? {
        first @ 0x00..=0x3f => first.into(),
        first @ 0x40..=0x7f => u16::from_be_bytes([first & 0x3f, input.u8()?]).into(),
        0x80 => u32::from_be_bytes(input.array()?).into(),
        0xfe => return signed(input, 1).map(Item::Integer),
        0xc0 => return signed(input, 2).map(Item::Integer),
        0xf0 => return signed(input, 3).map(Item::Integer),
        0xd0 => return signed(input, 4).map(Item::Integer),
        0xe0 => return signed(input, 8).map(Item::Integer),
        first @ 0xf1..=0xfd => return Ok(Item::Integer((first - 0xf1).into())),
        _ => return Err(Malformed("an item of a ziplist has an unknown encoding")),
    };
    input.take(len).map(Item::Bytes)
}

/// Each field, and then its value.
pub(super) fn zipmap(bytes: &[u8]) -> Decoded<impl Iterator<Item = Decoded<Item<'_>>>> {
    let [_count, items @ .., END] = bytes else {
        return Err(Malformed("a zipmap has no end"));
    };
    let mut input = Decoder::new(items);
    let items = [false, true].into_iter().cycle();
    Ok(items
        .map_while(move |is_value| (!input.is_empty()).then(|| zipmap_item(&mut input, is_value))))
}

fn zipmap_item<'a>(input: &mut Decoder<'a>, is_value: bool) -> Decoded<Item<'a>> {
    let len = length(input)?;
    let unused = if is_value { input.u8()? } else { 0 };
    let bytes = input.take(len)?;
    input.take(unused.into()).map(|_| Item::Bytes(bytes))
}

fn length(input: &mut Decoder) -> Decoded<u64> {
    match input.u8()? {
        LONG => input.u32().map(u64::from),
        short => Ok(short.into()),
    }
}

pub(super) fn intset(bytes: &[u8]) -> Decoded<impl Iterator<Item = Decoded<Item<'_>>>> {
    let mut input = Decoder::new(bytes);
    let (width, count) = (input.u32()?, input.u32()?);
    if !matches!(width, 2 | 4 | 8)
        || u64::from(width) * u64::from(count) != input.rest().len() as u64
    {
        return Err(Malformed("a set of integers does not end where it says"));
    }
    Ok((0..count).map(move |_| signed(&mut input, width as usize).map(Item::Integer)))
}
