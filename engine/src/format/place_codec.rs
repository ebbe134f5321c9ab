//! The effects that say where entries are stored, to and from bytes.

use super::block::Span;
use super::codec::{Decoded, Decoder, Malformed, Put};
use super::counters_codec::{decode_lag, lag};
use super::effect::Location;
use crate::types::Id;

const SEGMENT: u8 = 21;
const TAIL: u8 = 22;
const THINNED_SEGMENT: u8 = 23;
const THINNED_TAIL: u8 = 24;
const BRIEF_TAIL: u8 = 29;
pub(super) const PLACE_TAGS: [u8; 5] = [SEGMENT, TAIL, THINNED_SEGMENT, THINNED_TAIL, BRIEF_TAIL];

/// Returns the tag.
pub(super) fn encode_place(span: &Span, location: Location, out: &mut Vec<u8>) -> u8 {
    let &Span { first, end, first_id, last_id, last_second } = span;
    if let Location::Tail { file, offset, len, raw_len, absent: 0 } = location
        && let Some(lag) = lag(last_id, last_second)
    {
        let later_ms = last_id.ms.wrapping_sub(first_id.ms);
        out.put_varints([
            first,
            end - first,
            first_id.ms,
            first_id.seq,
            later_ms,
            last_id.seq,
            lag,
        ]);
        out.put_varints([file, offset, len.into(), raw_len.into()]);
        return BRIEF_TAIL;
    }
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
    let span = if tag == BRIEF_TAIL { decode_brief_span(input)? } else { Span::decode(input)? };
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
            absent: if tag == THINNED_TAIL { input.narrow()? } else { 0 },
        },
    };
    if location.absent() >= span.end - span.first {
        return Err(Malformed("a range of entries is empty"));
    }
    Ok((span, location))
}

fn decode_brief_span(input: &mut Decoder) -> Decoded<Span> {
    let first = input.quantity()?;
    let (end, first_id) = (first + input.quantity()?, input.id()?);
    let last_id = Id::new(first_id.ms.wrapping_add(input.varint()?), input.varint()?);
    Span { first, end, first_id, last_id, last_second: decode_lag(last_id, input)? }.checked()
}
