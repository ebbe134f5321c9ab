//! One call from Lua to Rust: its arguments, checked with the words that Lua's libraries use.

use std::fmt::Display;

use mlua::{Error, IntoLuaMulti, LuaString, MultiValue, Result, Value};

use super::locals::Locals;
use crate::scripts::fault::Fault;
use crate::scripts::host::Host;

/// The most values that Lua's stack takes.
pub const MAX_RESULTS: usize = 8000;

pub type Returns = Result<MultiValue>;
pub type Builtin = fn(&Call<'_>) -> Returns;

/// Arguments count from 1, as in Lua.
pub struct Call<'a> {
    pub host: &'a Host<'a>,
    pub locals: &'a Locals,
    pub arguments: MultiValue,
}

impl Call<'_> {
    pub fn count(&self) -> usize {
        self.arguments.len()
    }

    /// Nil past the last argument.
    pub fn value(&self, position: usize) -> Value {
        self.arguments.get(position - 1).cloned().unwrap_or_default()
    }

    /// A string, or a number as one.
    pub fn string(&self, position: usize) -> Result<LuaString> {
        let string = self.host.lua.coerce_string(self.value(position))?;
        string.ok_or_else(|| self.wrong_type(position, "string"))
    }

    /// A number, or a string that spells one.
    pub fn number(&self, position: usize) -> Result<f64> {
        let number = self.host.lua.coerce_number(self.value(position))?;
        number.ok_or_else(|| self.wrong_type(position, "number"))
    }

    pub fn integer(&self, position: usize) -> Result<i64> {
        self.number(position).map(truncate)
    }

    pub fn integer_or(&self, position: usize, default: i64) -> Result<i64> {
        if self.value(position).is_nil() { Ok(default) } else { self.integer(position) }
    }

    pub fn returns(&self, values: impl IntoLuaMulti) -> Returns {
        values.into_lua_multi(self.host.lua)
    }

    pub fn error(&self, text: impl AsRef<[u8]>) -> Error {
        Fault::Unplaced(text.as_ref().to_vec()).into()
    }

    pub fn wrong_type(&self, position: usize, expected: &str) -> Error {
        let found = self.arguments.get(position - 1).map_or("no value", type_name);
        self.bad_argument(position, format!("{expected} expected, got {found}"))
    }

    pub fn bad_argument(&self, position: usize, problem: impl Display) -> Error {
        let site = self.host.lua.inspect_stack(0, |debug| {
            let names = debug.names();
            (names.name.map(String::from), names.name_what == Some("method"))
        });
        let (name, is_method) = site.unwrap_or_default();
        let (name, position) =
            (name.unwrap_or("?".into()), position.saturating_sub(is_method.into()));
        self.error(format!("bad argument #{position} to '{name}' ({problem})"))
    }
}

/// What Lua's `type` gives.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Integer(_) => "number",
        Value::LightUserData(_) => "userdata",
        other => other.type_name(),
    }
}

/// Lua 5.1 has only doubles, but `mlua` shows the whole ones as integers.
pub fn as_number(value: &Value) -> Option<f64> {
    value.as_number().or_else(|| value.as_integer().map(|whole| whole as f64))
}

/// Drops the fraction. What does not fit becomes the lowest integer, as in Redis on x86.
pub fn truncate(number: f64) -> i64 {
    if number.abs() < i64::MAX as f64 { number as i64 } else { i64::MIN }
}
