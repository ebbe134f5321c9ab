//! The effects that say where entries are stored, to and from bytes.

use std::ops::RangeInclusive;

use super::block::Span;
use super::codec::{Decoded, Decoder, Malformed, Put};
use super::effect::Location;

const SEGMENT: u8 = 21;
const TAIL: u8 = 22;
const THINNED_SEGMENT: u8 = 23;
const THINNED_TAIL: u8 = 24;
pub(super) const PLACE_TAGS: RangeInclusive<u8> = SEGMENT..=THINNED_TAIL;

/// Returns the tag.
pub(super) fn encode_place(span: &Span, location: Location, out: &mut Vec<u8>) -> u8 {
    span.encode(out);
    match location {
        Location::Segment { len, sealed, rewrite, absent } => {
            out.put_varints([len, sealed.into()]);
            if (rewrite, absent) == (0, 0) {
                return SEGMENT;
            }
            out.put_varints([rewrite, absent]);
            THINNED_SEGMENT
        }
        Location::Tail { file, offset, len, raw_len, absent } => {
            out.put_varints([file, offset, len.into(), raw_len.into()]);
            if absent == 0 {
                return TAIL;
            }
            out.put_varint(absent.into());
            THINNED_TAIL
        }
    }
}

pub(super) fn decode_place(tag: u8, input: &mut Decoder) -> Decoded<(Span, Location)> {
    let span = Span::decode(input)?;
    let location = match tag {
        SEGMENT | THINNED_SEGMENT => Location::Segment {
            len: input.quantity()?,
            sealed: input.flag()?,
            rewrite: if tag == SEGMENT { 0 } else { input.quantity()? },
            absent: if tag == SEGMENT { 0 } else { input.quantity()? },
        },
        _ => Location::Tail {
            file: input.quantity()?,
            offset: input.quantity()?,
            len: input.narrow()?,
            raw_len: input.narrow()?,
            absent: if tag == TAIL { 0 } else { input.narrow()? },
        },
    };
    if location.absent() >= span.end - span.first {
        return Err(Malformed("a range of entries is empty"));
    }
    Ok((span, location))
}
