//! The `cmsgpack` library. Values go straight between Lua and the bytes, with no tree in between,
//! so that a script's limits cover all of the work.

use mlua::{Error, MultiValue, Result, Table, Value};
use rmp::encode::{self, ByteBuf};
use rmp::{Marker, decode};

use super::call::{Builtin, Call, MAX_RESULTS, Returns, as_number, truncate};

/// Tables nested deeper than this are packed as nil, which is how a cycle ends.
const MAX_PACK_DEPTH: usize = 16;
const MAX_UNPACK_DEPTH: usize = 1000;

pub const FUNCTIONS: &[(&str, Builtin)] = &[
    ("pack", pack),
    ("unpack", |call| unpack(call, 0, 0)),
    ("unpack_one", |call| unpack(call, 1, call.integer_or(2, 0)?)),
    ("unpack_limit", |call| unpack(call, call.integer(2)?, call.integer_or(3, 0)?)),
];

fn pack(call: &Call<'_>) -> Returns {
    if call.arguments.is_empty() {
        return Err(call.bad_argument(0, "MessagePack pack needs input."));
    }
    let mut packer = Packer { call, out: ByteBuf::with_capacity(128) };
    call.arguments.iter().try_for_each(|value| packer.value(value, 0))?;
    call.returns(call.host.string(packer.out.as_slice())?)
}

/// Writing to a `ByteBuf` cannot fail, so the encoder's results are dropped.
struct Packer<'a> {
    call: &'a Call<'a>,
    out: ByteBuf,
}

impl Packer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        let (host, out) = (self.call.host, &mut self.out);
        host.work(8)?;
        host.admit(out.as_slice().len())?;
        match (value, as_number(value)) {
            (_, Some(whole)) if truncate(whole) as f64 == whole => {
                let Ok(_) = encode::write_sint(out, truncate(whole));
            }
            (_, Some(short)) if f64::from(short as f32) == short => {
                let Ok(()) = encode::write_f32(out, short as f32);
            }
            (_, Some(number)) => {
                let Ok(()) = encode::write_f64(out, number);
            }
            (Value::Boolean(truth), _) => {
                let Ok(()) = encode::write_bool(out, *truth);
            }
            (Value::String(text), _) => {
                let Ok(_) = encode::write_str_len(out, text.as_bytes().len() as u32);
                host.append(out.as_mut_vec(), &text.as_bytes())?;
            }
            (Value::Table(table), _) if depth < MAX_PACK_DEPTH => self.table(table, depth + 1)?,
            _ => {
                let Ok(()) = encode::write_nil(out);
            }
        }
        Ok(())
    }

    /// A table is an array if its keys are exactly 1 to n.
    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        let (mut count, mut highest) = (0, 0);
        table.for_each(|key: Value, _: Value| {
            count += 1;
            highest = key.as_u32().filter(|&index| index > 0).unwrap_or(u32::MAX).max(highest);
            self.call.host.work(8)
        })?;
        if highest == count {
            let Ok(_) = encode::write_array_len(&mut self.out, count);
            return (1..=count).try_for_each(|index| self.value(&table.raw_get(index)?, depth));
        }
        let Ok(_) = encode::write_map_len(&mut self.out, count);
        table.for_each(|key: Value, value: Value| {
            self.value(&key, depth)?;
            self.value(&value, depth)
        })
    }
}

/// Unpacks up to `limit` values from `offset`, and returns them after the next offset, or -1 at the
/// end. If both are zero it unpacks every value, and returns only those.
fn unpack(call: &Call<'_>, limit: i64, offset: i64) -> Returns {
    let input = call.string(1)?.as_bytes();
    if limit < 0 || offset < 0 {
        let len = input.len();
        return Err(call.error(format!(
            "Invalid request to unpack with offset of {offset} and limit of {len}."
        )));
    }
    let Some(rest) = usize::try_from(offset).ok().and_then(|offset| input.get(offset..)) else {
        let len = input.len();
        return Err(call.error(format!("Start offset {offset} greater than input length {len}.")));
    };
    let takes_all = limit == 0 && offset == 0;
    let (mut unpacker, mut values) = (Unpacker { call, rest }, MultiValue::new());
    while !unpacker.rest.is_empty() && (takes_all || (values.len() as i64) < limit) {
        if values.len() == MAX_RESULTS {
            return Err(call
                .error("too many return values at once; use unpack_one or unpack_limit instead."));
        }
        values.push_back(unpacker.value(0)?);
    }
    if !takes_all {
        let next = if unpacker.rest.is_empty() {
            -1.0
        } else {
            (input.len() - unpacker.rest.len()) as f64
        };
        values.push_front(Value::Number(next));
    }
    Ok(values)
}

struct Unpacker<'a> {
    call: &'a Call<'a>,
    rest: &'a [u8],
}

impl Unpacker<'_> {
    fn value(&mut self, depth: usize) -> Result<Value> {
        use Marker::*;
        let (call, rest) = (self.call, &mut self.rest);
        call.host.work(8)?;
        if depth > MAX_UNPACK_DEPTH {
            return Err(call.error("Input nested too deeply."));
        }
        Ok(match Marker::from_u8(*present(call, rest.first())?) {
            Null => present(call, decode::read_nil(rest).ok()).map(|()| Value::Nil)?,
            True | False => Value::Boolean(present(call, decode::read_bool(rest).ok())?),
            F32 => Value::Number(present(call, decode::read_f32(rest).ok())?.into()),
            F64 => Value::Number(present(call, decode::read_f64(rest).ok())?),
            FixPos(_) | FixNeg(_) | U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64 => {
                // As in Redis, an unsigned integer past 2^63 wraps.
                let integer: i128 = present(call, decode::read_int(rest).ok())?;
                Value::Number(integer as i64 as f64)
            }
            FixStr(_) | Str8 | Str16 | Str32 => {
                let len = present(call, decode::read_str_len(rest).ok())?;
                Value::String(call.host.string(present(call, rest.split_off(..len as usize))?)?)
            }
            FixArray(_) | Array16 | Array32 => {
                let len = present(call, decode::read_array_len(rest).ok())? as usize;
                let array = call.host.lua.create_table()?;
                (1..=len).try_for_each(|index| array.raw_seti(index, self.value(depth + 1)?))?;
                Value::Table(array)
            }
            FixMap(_) | Map16 | Map32 => {
                let len = present(call, decode::read_map_len(rest).ok())?;
                let map = call.host.lua.create_table()?;
                for _ in 0..len {
                    let (key, value) = (self.value(depth + 1)?, self.value(depth + 1)?);
                    map.raw_set(valid_key(key)?, value)?;
                }
                Value::Table(map)
            }
            _ => return Err(call.error("Bad data format in input.")),
        })
    }
}

fn present<T>(call: &Call<'_>, read: Option<T>) -> Result<T> {
    read.ok_or_else(|| call.error("Missing bytes in input."))
}

fn valid_key(key: Value) -> Result<Value> {
    match key {
        Value::Nil => Err(Error::runtime("table index is nil")),
        Value::Number(number) if number.is_nan() => Err(Error::runtime("table index is NaN")),
        valid => Ok(valid),
    }
}
