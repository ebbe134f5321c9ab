//! The `struct` library, with the sizes and byte order of a 64-bit little-endian machine.

use mlua::{MultiValue, Result, Value};

use super::call::{Builtin, Call, MAX_RESULTS, Returns, as_number, truncate};
use crate::scripts::fault::line_of;

const MAX_INTEGER_BYTES: usize = 32;

pub const FUNCTIONS: &[(&str, Builtin)] = &[("pack", pack), ("unpack", unpack), ("size", size)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// `cN`. With a size of zero, a whole string, or one as long as the number before it says.
    Characters,
    /// `s`, which ends in a NUL.
    Terminated,
}

/// Reads a format string, one field at a time.
struct Format<'a> {
    call: &'a Call<'a>,
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(call: &'a Call<'a>, text: &'a [u8]) -> Self {
        Self { call, rest: line_of(text), is_big_endian: false, alignment: 1 }
    }

    /// The next field's kind and size.
    fn next(&mut self) -> Result<Option<(Kind, usize)>> {
        while let Some(&option) = self.rest.split_off_first() {
            self.call.host.work(4)?;
            let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            match option {
                b' ' => {}
                b'>' | b'<' => self.is_big_endian = option == b'>',
                b'!' => match self.number(8)? {
                    alignment if alignment.is_power_of_two() => self.alignment = alignment,
                    other => {
                        return Err(self
                            .call
                            .error(format!("alignment {other} is not a power of 2")));
                    }
                },
                b'b' | b'B' => return Ok(Some((integer, 1))),
                b'h' | b'H' => return Ok(Some((integer, 2))),
                b'l' | b'L' | b'T' => return Ok(Some((integer, 8))),
                b'i' | b'I' => {
                    return match self.number(4)? {
                        size @ 0..=MAX_INTEGER_BYTES => Ok(Some((integer, size))),
                        size => Err(self.call.error(format!(
                            "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
                        ))),
                    };
                }
                b'f' => return Ok(Some((Kind::Float, 4))),
                b'd' => return Ok(Some((Kind::Float, 8))),
                b'x' => return Ok(Some((Kind::Padding, 1))),
                b'c' => return Ok(Some((Kind::Characters, self.number(1)?))),
                b's' => return Ok(Some((Kind::Terminated, 0))),
                other => {
                    let problem = format!("invalid format option '{}'", char::from(other));
                    return Err(self.call.bad_argument(1, problem));
                }
            }
        }
        Ok(None)
    }

    fn number(&mut self, default: usize) -> Result<usize> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.rest.split_off(..len).unwrap_or_default();
        let add = |sum: i32, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let number = digits.iter().try_fold(0, add);
        let number = number.ok_or_else(|| self.call.error("integral size overflow"))?;
        Ok(if digits.is_empty() { default } else { number as usize })
    }

    /// The bytes to skip at `offset`, so that the field is aligned.
    fn padding(&self, offset: usize, kind: Kind, size: usize) -> usize {
        if size == 0 || kind == Kind::Characters {
            return 0;
        }
        let unit = size.min(self.alignment);
        (unit - (offset & (unit - 1))) & (unit - 1)
    }

    /// Converts between little-endian and the format's order.
    fn reorder(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}

fn pack(call: &Call<'_>) -> Returns {
    let text = call.string(1)?.as_bytes();
    let (mut format, mut out, mut position) = (Format::new(call, &text), Vec::new(), 1);
    while let Some((kind, size)) = format.next()? {
        out.resize(out.len() + format.padding(out.len(), kind, size), 0);
        position += usize::from(kind != Kind::Padding);
        if position > call.count() {
            let is_text = matches!(kind, Kind::Characters | Kind::Terminated);
            let expected = if is_text { "string" } else { "number" };
            return Err(call.bad_argument(position, format!("{expected} expected, got nil")));
        }
        let bits = match kind {
            Kind::Padding => 0,
            Kind::Float if size == 4 => (call.number(position)? as f32).to_bits().into(),
            Kind::Float => call.number(position)?.to_bits(),
            Kind::Signed | Kind::Unsigned => match call.number(position)? {
                large if large >= u64::MAX as f64 => 0,
                positive if positive >= 0.0 => positive as u64,
                negative => truncate(negative) as u64,
            },
            Kind::Characters | Kind::Terminated => {
                let string = call.string(position)?.as_bytes();
                let part = string.get(..if size == 0 { string.len() } else { size });
                let too_short = || call.bad_argument(position + 1, "string too short");
                call.host.append(&mut out, part.ok_or_else(too_short)?)?;
                out.extend((kind == Kind::Terminated).then_some(0));
                continue;
            }
        };
        let mut bytes = [0; MAX_INTEGER_BYTES];
        bytes[..8].copy_from_slice(&u64::to_le_bytes(bits));
        format.reorder(&mut bytes[..size]);
        call.host.append(&mut out, &bytes[..size])?;
    }
    call.returns(call.host.string(&out)?)
}

/// Returns the values, and then the position after them.
fn unpack(call: &Call<'_>) -> Returns {
    let (text, data) = (call.string(1)?.as_bytes(), call.string(2)?.as_bytes());
    let mut offset = match call.integer_or(3, 1)? {
        0 => return Err(call.bad_argument(3, "offset must be 1 or greater")),
        position => usize::try_from(position).map_or(usize::MAX / 2, |position| position - 1),
    };
    let field = |offset: usize, size: usize| {
        let bytes = data.get(offset..).and_then(|rest| rest.get(..size));
        bytes.ok_or_else(|| call.bad_argument(2, "data string too short"))
    };
    let (mut format, mut values) = (Format::new(call, &text), MultiValue::new());
    while let Some((kind, mut size)) = format.next()? {
        if values.len() == MAX_RESULTS {
            return Err(call.error("stack overflow (too many results)"));
        }
        offset += format.padding(offset, kind, size);
        let bytes = field(offset, size)?;
        match kind {
            Kind::Padding => {}
            Kind::Characters => {
                if size == 0 {
                    let previous = values.pop_back().as_ref().and_then(as_number);
                    let missing = || call.error("format 'c0' needs a previous size");
                    size = usize::try_from(truncate(previous.ok_or_else(missing)?))
                        .unwrap_or(usize::MAX);
                }
                values.push_back(Value::String(call.host.string(field(offset, size)?)?));
            }
            Kind::Terminated => {
                let len = memchr::memchr(0, &data[offset..]);
                let len = len.ok_or_else(|| call.error("unfinished string in data"))?;
                values.push_back(Value::String(call.host.string(field(offset, len)?)?));
                size = len + 1;
            }
            _ => values.push_back(Value::Number(read_number(&format, kind, bytes))),
        }
        offset += size;
    }
    values.push_back(Value::Number(offset as f64 + 1.0));
    Ok(values)
}

fn read_number(format: &Format<'_>, kind: Kind, field: &[u8]) -> f64 {
    let mut bytes = [0; MAX_INTEGER_BYTES];
    bytes[..field.len()].copy_from_slice(field);
    format.reorder(&mut bytes[..field.len()]);
    let bits = u64::from_le_bytes(bytes.first_chunk().copied().unwrap_or_default());
    let unused = 64 - 8 * field.len().clamp(1, 8);
    match kind {
        Kind::Float if field.len() == 4 => f32::from_bits(bits as u32).into(),
        Kind::Float => f64::from_bits(bits),
        Kind::Signed => ((bits << unused) as i64 >> unused) as f64,
        _ => bits as f64,
    }
}

fn size(call: &Call<'_>) -> Returns {
    let text = call.string(1)?.as_bytes();
    let (mut format, mut total) = (Format::new(call, &text), 0usize);
    while let Some((kind, size)) = format.next()? {
        match (kind, size) {
            (Kind::Terminated, _) => {
                return Err(call.bad_argument(1, "option 's' has no fixed size"));
            }
            (Kind::Characters, 0) => {
                return Err(call.bad_argument(1, "option 'c0' has no fixed size"));
            }
            _ => total = total.saturating_add(format.padding(total, kind, size) + size),
        }
    }
    call.returns(total)
}
