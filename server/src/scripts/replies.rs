//! Turns the reply to a script's call into Lua values, by Redis's rules.

use mlua::{Error, IntoLua, Result, Value};

use super::fault;
use super::host::Host;
use crate::resp::{parse_double, parse_integer};

/// Converts the first value of `encoded`, and steps over it.
pub fn to_lua(host: &Host<'_>, encoded: &mut &[u8]) -> Result<Value> {
    let lua = host.lua;
    let end = memchr::memchr(b'\r', encoded).filter(|&end| end > 0).ok_or_else(malformed)?;
    let line = take(encoded, end)?;
    let (kind, line) = (line[0], &line[1..]);
    let length =
        || parse_integer(line).and_then(|it| usize::try_from(it).ok()).ok_or_else(malformed);
    host.work(4)?;
    match (kind, line) {
        (b'$' | b'*', b"-1") => Ok(Value::Boolean(false)),
        (b'$', _) => host.string(take(encoded, length()?)?).map(Value::String),
        (b':', _) => Ok(Value::Number(parse_integer(line).ok_or_else(malformed)? as f64)),
        (b'*', _) => {
            host.admit(length()? * size_of::<[f64; 2]>())?;
            let array = lua.create_table_with_capacity(length()?, 0)?;
            for index in 1..=length()? {
                array.raw_seti(index, to_lua(host, encoded)?)?;
            }
            Ok(Value::Table(array))
        }
        (b'+', _) => tagged(host, "ok", host.string(line)?),
        (b'-', _) => fault::error_table(lua, line, true).map(Value::Table),
        (b'_', _) => Ok(Value::Nil),
        (b'#', _) => Ok(Value::Boolean(line == b"t")),
        (b',', _) => tagged(host, "double", parse_double(line).unwrap_or(f64::NAN)),
        (b'%' | b'~', _) => {
            let table = lua.create_table()?;
            for _ in 0..length()? {
                let key = to_lua(host, encoded)?;
                let value =
                    if kind == b'%' { to_lua(host, encoded)? } else { Value::Boolean(true) };
                table.raw_set(key, value)?;
            }
            tagged(host, if kind == b'%' { "map" } else { "set" }, table)
        }
        (b'=', _) => {
            let (format, text) =
                take(encoded, length()?)?.split_at_checked(4).ok_or_else(malformed)?;
            let parts = [("string", host.string(text)?), ("format", host.string(&format[..3])?)];
            tagged(host, "verbatim_string", lua.create_table_from(parts)?)
        }
        _ => Err(malformed()),
    }
}

/// Takes `len` bytes and the line break after them.
fn take<'a>(encoded: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    Ok(&encoded.split_off(..len + 2).ok_or_else(malformed)?[..len])
}

fn tagged(host: &Host<'_>, tag: &str, value: impl IntoLua) -> Result<Value> {
    let table = host.lua.create_table_with_capacity(0, 1)?;
    table.raw_set(tag, value)?;
    Ok(Value::Table(table))
}

fn malformed() -> Error {
    fault::reply("ERR the command's reply cannot be given to a script")
}
