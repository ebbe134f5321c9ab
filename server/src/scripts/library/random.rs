//! `math.random`, which gives Redis's numbers after the same `math.randomseed`: those of POSIX's
//! `lrand48`.

use super::call::{Builtin, Call, Returns};

pub const FUNCTIONS: &[(&str, Builtin)] = &[("random", random), ("randomseed", seed)];

fn seed(call: &Call<'_>) -> Returns {
    call.locals.random.set(Some(u64::from(call.integer(1)? as u32) << 16 | 0x330e));
    call.returns(())
}

fn random(call: &Call<'_>) -> Returns {
    const MAX: u64 = i32::MAX as u64;
    let state = call.locals.random.get().unwrap_or_else(rand::random);
    let state = state.wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) & ((1 << 48) - 1);
    call.locals.random.set(Some(state));
    let fraction = ((state >> 17) % MAX) as f64 / MAX as f64;
    let bound = |position| call.integer(position).map(|bound| f64::from(bound as i32));
    let (low, high) = match call.count() {
        0 => return call.returns(fraction),
        1 => (1.0, bound(1)?),
        2 => (bound(1)?, bound(2)?),
        _ => return Err(call.error("wrong number of arguments")),
    };
    if low > high {
        return Err(call.bad_argument(call.count(), "interval is empty"));
    }
    call.returns((fraction * (high - low + 1.0)).floor() + low)
}
