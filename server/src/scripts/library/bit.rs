//! The `bit` library: operations on 32-bit integers, with signed results.

use mlua::Result;

use super::call::{Builtin, Call, Returns};

pub const FUNCTIONS: &[(&str, Builtin)] = &[
    ("tobit", |call| signed(call, bits(call, 1)?)),
    ("bnot", |call| signed(call, !bits(call, 1)?)),
    ("bswap", |call| signed(call, bits(call, 1)?.swap_bytes())),
    ("band", |call| fold(call, |a, b| a & b)),
    ("bor", |call| fold(call, |a, b| a | b)),
    ("bxor", |call| fold(call, |a, b| a ^ b)),
    ("lshift", |call| shift(call, u32::wrapping_shl)),
    ("rshift", |call| shift(call, u32::wrapping_shr)),
    ("arshift", |call| shift(call, |value, by| (value as i32).wrapping_shr(by) as u32)),
    ("rol", |call| shift(call, u32::rotate_left)),
    ("ror", |call| shift(call, u32::rotate_right)),
    ("tohex", to_hex),
];

/// An argument rounded to even, modulo 2^32. Adding 1.5 * 2^52 leaves that in the lowest bits.
fn bits(call: &Call<'_>, position: usize) -> Result<u32> {
    Ok((call.number(position)? + (3u64 << 51) as f64).to_bits() as u32)
}

fn signed(call: &Call<'_>, bits: u32) -> Returns {
    call.returns(bits as i32)
}

fn fold(call: &Call<'_>, combine: fn(u32, u32) -> u32) -> Returns {
    let mut result = bits(call, 1)?;
    for position in (2..=call.count()).rev() {
        result = combine(result, bits(call, position)?);
    }
    signed(call, result)
}

fn shift(call: &Call<'_>, shift: fn(u32, u32) -> u32) -> Returns {
    signed(call, shift(bits(call, 1)?, bits(call, 2)?))
}

/// A negative width asks for capitals.
fn to_hex(call: &Call<'_>) -> Returns {
    let value = bits(call, 1)?;
    let width = if call.count() < 2 { 8 } else { bits(call, 2)? as i32 };
    let digits = if width < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    call.returns(&digits[8 - width.unsigned_abs().min(8) as usize..])
}
