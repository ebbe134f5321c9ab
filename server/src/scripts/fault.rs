//! Errors inside a script: raising them, showing them to `pcall`, and reporting them.
//!
//! An error from Rust travels through Lua as an opaque value. The sandbox passes whatever it
//! catches to [`explain`], so that scripts only see the strings and tables that Redis raises.

use mlua::{Error, Lua, Result, Table, Value};

use super::exchange::{Failure, Stop};
use super::host::Host;

/// The name of the sandbox's own Lua code, whose lines mean nothing to a script's author.
pub const SANDBOX_CHUNK: &str = "=sandbox";
/// The field with which Redis marks a command's error.
const COUNTED: &str = "ignore_error_stats_update";
/// The most of a message that becomes an error reply.
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// An error reply, which a script sees as a table.
    #[error("{}", .0.escape_ascii())]
    Reply(Vec<u8>),
    /// The same, from a command that the script has called.
    #[error("{}", .0.escape_ascii())]
    Command(Vec<u8>),
    /// An ordinary Lua error, which a script sees as a string.
    #[error("{}", .0.escape_ascii())]
    Message(Vec<u8>),
    /// The same, before [`place`] has added its position.
    #[error("{}", .0.escape_ascii())]
    Unplaced(Vec<u8>),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::external(fault)
    }
}

pub fn reply(line: &str) -> Error {
    Fault::Reply(line.into()).into()
}

/// Starts a library's message with the position of the call, as Lua's own libraries do. This waits
/// until the function returns, because while it walks a table, `mlua` has frames on the stack.
#[cold]
pub fn place(lua: &Lua, error: Error) -> Error {
    let Some(Fault::Unplaced(text)) = error.downcast_ref() else { return error };
    let position = frames(lua).next().flatten().map(|frame| frame.prefix());
    Fault::Message([position.unwrap_or_default().as_bytes(), text].concat()).into()
}

pub fn error_table(lua: &Lua, line: &[u8], is_counted: bool) -> Result<Table> {
    let table = lua.create_table_from([("err", lua.create_string(line)?)])?;
    if is_counted {
        table.raw_set(COUNTED, true)?;
    }
    Ok(table)
}

pub fn is_counted(error_table: &Table) -> Result<bool> {
    error_table.raw_get(COUNTED)
}

/// The value that a script sees for an error that it has caught. If the error is a limit's, this
/// fails instead, and the script goes on unwinding.
pub fn explain(host: &Host<'_>, caught: Value) -> Result<Value> {
    host.check_stop()?;
    match caught {
        Value::Error(error) => explain_rust_error(host, &error),
        Value::String(text) => {
            let bytes = text.as_bytes();
            let (chunk, problem) = split_position(&bytes).unwrap_or((b"", &bytes));
            match problem {
                b"not enough memory" if chunk.is_empty() => Err(host.out_of_memory()),
                b"stack overflow" | b"C stack overflow" => Err(host.alarm.stop(Stop::Nesting)),
                _ if chunk == &SANDBOX_CHUNK.as_bytes()[1..] => {
                    let position = script_frame(host.lua).map(|frame| frame.prefix());
                    let moved = [position.unwrap_or_default().as_bytes(), problem].concat();
                    host.string(&moved).map(Value::String)
                }
                _ => Ok(Value::String(text.clone())),
            }
        }
        other => Ok(other),
    }
}

fn explain_rust_error(host: &Host<'_>, error: &Error) -> Result<Value> {
    let text = |bytes: &[u8]| host.string(bytes).map(Value::String);
    match (error, error.downcast_ref::<Fault>()) {
        (Error::CallbackError { cause, .. }, _) => explain_rust_error(host, cause),
        (_, Some(Fault::Reply(line))) => error_table(host.lua, line, false).map(Value::Table),
        (_, Some(Fault::Command(line))) => error_table(host.lua, line, true).map(Value::Table),
        (_, Some(Fault::Message(message) | Fault::Unplaced(message))) => text(message),
        (Error::MemoryError(_), _) => Err(host.out_of_memory()),
        // The rest of it is a traceback.
        (Error::RuntimeError(problem), _) => {
            explain(host, text(problem.lines().next().unwrap_or_default().as_bytes())?)
        }
        _ => text(b"too many values for Lua's stack"),
    }
}

/// The error reply for an error that no script has caught. Call it where the error was raised.
pub fn report(host: &Host<'_>, raised: Value) -> Result<Failure> {
    let mut failure = match explain(host, raised)? {
        Value::Table(table) => {
            let line = host.lua.coerce_string(table.raw_get("err")?)?;
            let line = line.map(|line| line_of(&line.as_bytes()).to_vec());
            let line = line.unwrap_or_else(|| "ERR unknown error".into());
            Failure { line, is_counted: is_counted(&table)? }
        }
        other => match host.lua.coerce_string(other.clone())? {
            Some(text) => Failure::new([b"ERR ", line_of(&text.as_bytes())].concat()),
            None => Failure::new(format!("ERR {}", other.to_string()?)),
        },
    };
    trim_line_ends(&mut failure.line);
    Ok(failure)
}

pub fn trim_line_ends(line: &mut Vec<u8>) {
    while line.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
}

/// As much of a Lua string as Redis puts in a reply of one line.
pub fn line_of(text: &[u8]) -> &[u8] {
    let text = &text[..text.len().min(MAX_LINE_BYTES)];
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

/// Splits `chunk:line: problem`.
fn split_position(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let start = &text[..text.len().min(128)];
    memchr::memchr_iter(b':', start).find_map(|colon| {
        let digits = text[colon + 1..].iter().take(10).take_while(|it| it.is_ascii_digit()).count();
        let problem = text[colon + 1 + digits..].strip_prefix(b": ").filter(|_| digits > 0)?;
        Some((&text[..colon], problem))
    })
}

/// A place in a script's code.
pub struct Frame {
    pub source: String,
    short_source: String,
    pub line: usize,
}

impl Frame {
    fn prefix(&self) -> String {
        format!("{}:{}: ", self.short_source, self.line)
    }
}

/// The innermost place in the script's own code. There is none if the script has ended in a tail
/// call to the sandbox.
pub fn script_frame(lua: &Lua) -> Option<Frame> {
    frames(lua).flatten().next()
}

/// The callers of the running function, outwards, without the sandbox's. A C function has no frame.
fn frames(lua: &Lua) -> impl Iterator<Item = Option<Frame>> {
    let frame = |debug: &mlua::debug::Debug<'_>| {
        let source = debug.source();
        let name = source.source.unwrap_or_default();
        (source.what != "tail" && name != SANDBOX_CHUNK).then(|| {
            let short_source = source.short_src.unwrap_or_default().into_owned();
            Some(Frame { source: name.into_owned(), short_source, line: debug.current_line()? })
        })
    };
    (1..32).map_while(move |level| lua.inspect_stack(level, frame)).flatten()
}
