//! The `redis` table.

use data_encoding::HEXLOWER;
use mlua::{Result, Table, Value};
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use super::call::{Builtin, Call, Returns, as_number, truncate};
use crate::REDIS_VERSION;
use crate::resp::{DoubleText, Protocol};
use crate::scripts::exchange::Step;
use crate::scripts::fault::{self, Fault, line_of};
use crate::scripts::replies;

/// A loop in a script must not be able to fill the disk that has the log.
const MAX_LOG_LINES: usize = 1000;
const MAX_LOG_BYTES: usize = 1024;
/// The buffer of a script's requests is shrunk back to this size.
const KEPT_REQUEST_BYTES: usize = 64 << 10;

pub const FUNCTIONS: &[(&str, Builtin)] = &[
    ("call", |call| call.returns(ask(call, Step::Call)?.map_err(Fault::Command)?)),
    ("pcall", protected_call),
    ("acl_check_cmd", check_access),
    ("error_reply", error_reply),
    ("status_reply", status_reply),
    ("sha1hex", sha1hex),
    ("setresp", set_protocol),
    ("log", log),
    // Only a script's effects are ever logged, and there is no debugger.
    ("set_repl", set_replication),
    ("replicate_commands", |call| call.returns(true)),
    ("breakpoint", |call| call.returns(false)),
    ("debug", |call| call.returns(())),
];

pub fn add_constants(redis: &Table) -> Result<()> {
    let parts = REDIS_VERSION.split('.').filter_map(|part| part.parse::<u32>().ok());
    let numbers = [
        ("LOG_DEBUG", 0),
        ("LOG_VERBOSE", 1),
        ("LOG_NOTICE", 2),
        ("LOG_WARNING", 3),
        ("REPL_NONE", 0),
        ("REPL_AOF", 1),
        ("REPL_SLAVE", 2),
        ("REPL_REPLICA", 2),
        ("REPL_ALL", 3),
        ("REDIS_VERSION_NUM", parts.fold(0, |version, part| version << 8 | part)),
    ];
    numbers.into_iter().try_for_each(|(name, value)| redis.raw_set(name, value))?;
    redis.raw_set("REDIS_VERSION", REDIS_VERSION)
}

/// Sends the arguments to the connection as a request. Returns the reply, or its error line.
fn ask(call: &Call<'_>, step: Step) -> Result<std::result::Result<Value, Vec<u8>>> {
    let host = call.host;
    if let Err(problem) = write_request(call)? {
        return Ok(Err(problem.into()));
    }
    host.suspend(step)?;
    // The conversion may pause, and the exchange then goes to the connection.
    let reply = std::mem::take(&mut *host.exchange.borrow_mut().reply);
    let outcome = match reply.as_bytes() {
        [b'-', line @ .., b'\r', b'\n'] => Err(line.to_vec()),
        mut encoded => Ok(replies::to_lua(host, &mut encoded)?),
    };
    *host.exchange.borrow_mut().reply = reply;
    Ok(outcome)
}

fn write_request(call: &Call<'_>) -> Result<std::result::Result<(), &'static str>> {
    if call.arguments.is_empty() {
        return Ok(Err("ERR Please specify at least one argument for this redis lib call"));
    }
    let exchange = &mut *call.host.exchange.borrow_mut();
    exchange.reply.truncate(0);
    exchange.reply.set_protocol(call.host.protocol.get());
    let request = &mut exchange.request;
    request.clear(KEPT_REQUEST_BYTES);
    for argument in &call.arguments {
        match (argument, as_number(argument)) {
            (Value::String(string), _) => {
                let bytes = string.as_bytes();
                // One string can be passed thousands of times.
                if request.memory_bytes() + bytes.len() > KEPT_REQUEST_BYTES {
                    call.host.admit(request.memory_bytes() + bytes.len())?;
                }
                request.push(&bytes);
            }
            (_, Some(0.0)) => request.push(b"0"),
            (_, Some(nan)) if nan.is_nan() && nan.is_sign_negative() => request.push(b"-nan"),
            (_, Some(number)) => request.push(DoubleText::new(number).as_ref()),
            _ => return Ok(Err("ERR Lua redis lib command arguments must be strings or integers")),
        }
    }
    Ok(Ok(()))
}

fn protected_call(call: &Call<'_>) -> Returns {
    match ask(call, Step::Call)? {
        Ok(reply) => call.returns(reply),
        Err(line) => call.returns(fault::error_table(call.host.lua, &line, true)?),
    }
}

fn check_access(call: &Call<'_>) -> Returns {
    let answer = ask(call, Step::CheckAccess)?.map_err(Fault::Reply)?;
    call.returns(as_number(&answer) == Some(1.0))
}

/// The only argument, if it is a string. Otherwise the reply functions return an error's table.
fn with_text(call: &Call<'_>, make: impl FnOnce(&[u8]) -> Result<Table>) -> Returns {
    call.returns(match call.value(1) {
        Value::String(text) if call.count() == 1 => make(&text.as_bytes())?,
        _ => fault::error_table(call.host.lua, b"ERR wrong number or type of arguments", false)?,
    })
}

/// The first word is the error's code, unless it is the only one.
fn error_reply(call: &Call<'_>) -> Returns {
    with_text(call, |text| {
        let text = line_of(text);
        let text = text.strip_prefix(b"-").unwrap_or(text);
        let (code, mut message) = match memchr::memchr(b' ', text) {
            Some(space) => (&text[..space], &text[space + 1..]),
            None => (&b"ERR"[..], text),
        };
        while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = message {
            message = rest;
        }
        fault::error_table(call.host.lua, &[code, b" ", message].concat(), false)
    })
}

fn status_reply(call: &Call<'_>) -> Returns {
    with_text(call, |_| call.host.lua.create_table_from([("ok", call.value(1))]))
}

fn sha1hex(call: &Call<'_>) -> Returns {
    if call.count() != 1 {
        return Err(fault::reply("ERR wrong number of arguments"));
    }
    let mut digest = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    if let Some(text) = call.host.lua.coerce_string(call.value(1))? {
        for chunk in text.as_bytes().chunks(16 << 10) {
            digest.update(chunk);
            call.host.work(chunk.len())?;
        }
    }
    call.returns(HEXLOWER.encode(digest.finish().as_ref()))
}

/// The only argument as an integer, or 0 if it is not a number.
fn sole_integer(call: &Call<'_>, function: &str) -> Result<i64> {
    if call.count() != 1 {
        return Err(fault::reply(&format!("ERR redis.{function}() requires one argument.")));
    }
    Ok(call.host.lua.coerce_number(call.value(1))?.map_or(0, truncate))
}

fn set_protocol(call: &Call<'_>) -> Returns {
    call.host.protocol.set(match sole_integer(call, "setresp")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(fault::reply("ERR RESP version must be 2 or 3.")),
    });
    call.returns(())
}

fn set_replication(call: &Call<'_>) -> Returns {
    match sole_integer(call, "set_repl")? {
        0..=3 => call.returns(()),
        _ => Err(fault::reply(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
    }
}

fn log(call: &Call<'_>) -> Returns {
    let lua = call.host.lua;
    if call.count() < 2 {
        return Err(fault::reply("ERR redis.log() requires two arguments or more."));
    }
    let level = match lua.coerce_number(call.value(1))?.map(truncate) {
        Some(level @ 0..=3) => level,
        Some(_) => return Err(fault::reply("ERR Invalid log level.")),
        None => return Err(fault::reply("ERR First argument must be a number (log level).")),
    };
    if call.locals.log_lines.replace(call.locals.log_lines.get() + 1) >= MAX_LOG_LINES {
        return call.returns(());
    }
    let mut line = Vec::new();
    for argument in call.arguments.iter().skip(1) {
        if let Some(word) = lua.coerce_string(argument.clone())? {
            let (space, room) = (&b" "[..line.len().min(1)], MAX_LOG_BYTES - line.len());
            line.extend(space.iter().chain(word.as_bytes().iter()).take(room));
        }
    }
    // As a field it is quoted and escaped, so it cannot pass for a line of the daemon's.
    let text = &*String::from_utf8_lossy(&line);
    match level {
        0 => tracing::trace!(text, "a script logged"),
        1 => tracing::debug!(text, "a script logged"),
        2 => tracing::info!(text, "a script logged"),
        _ => tracing::warn!(text, "a script logged"),
    }
    call.returns(())
}
