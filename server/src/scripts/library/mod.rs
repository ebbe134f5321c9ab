//! The functions that scripts call, where they are written in Rust.

mod bit;
mod cjson;
mod cmsgpack;
mod random;
mod redis;
pub mod strings;
mod structs;

mod json_decode;
mod json_encode;
mod pattern;

mod call;
mod locals;

use mlua::{Result, Table, Value};

pub use call::{Builtin, Call, Returns, as_number, truncate};
pub use locals::Locals;

/// Each library's functions. Those of `string` and `math` replace Lua's own.
pub const LIBRARIES: &[(&str, &[(&str, Builtin)])] = &[
    ("bit", bit::FUNCTIONS),
    ("cjson", cjson::FUNCTIONS),
    ("cmsgpack", cmsgpack::FUNCTIONS),
    ("math", random::FUNCTIONS),
    ("os", &[("clock", clock)]),
    ("redis", redis::FUNCTIONS),
    ("string", strings::FUNCTIONS),
    ("struct", structs::FUNCTIONS),
];

pub fn add_constants(globals: &Table) -> Result<()> {
    redis::add_constants(&globals.raw_get("redis")?)?;
    for (name, version) in [("cjson", "2.1.0"), ("cmsgpack", "lua-cmsgpack 0.4.0")] {
        let library: Table = globals.raw_get(name)?;
        library.raw_set("_NAME", name)?;
        library.raw_set("_VERSION", version)?;
    }
    globals.raw_get::<Table>("cjson")?.raw_set("null", Value::NULL)
}

/// Seconds since the first call. Scripts only subtract one reading from another.
fn clock(call: &Call<'_>) -> Returns {
    call.returns(call.locals.epoch.get_or_init(std::time::Instant::now).elapsed().as_secs_f64())
}
