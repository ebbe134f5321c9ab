//! A compiled script, and the digest that names it.

use std::fmt;

use data_encoding::{HEXLOWER, HEXLOWER_PERMISSIVE};
use mlua::chunk::ChunkMode;
use mlua::{Lua, LuaOptions, StdLib};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::shebang::{self, Flags};
use crate::protocol::error::{CommandError, CommandResult};

/// The compiler cannot be interrupted, and some constructs take it quadratic time.
const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The SHA-1 digest of a script's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sha([u8; 20]);

impl Sha {
    pub fn of(source: &[u8]) -> Self {
        let mut bytes = [0; 20];
        bytes.copy_from_slice(digest(&SHA1_FOR_LEGACY_USE_ONLY, source).as_ref());
        Self(bytes)
    }

    /// Reads 40 hexadecimal digits, in any case.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; 20];
        let is_valid = text.len() == 40 && HEXLOWER_PERMISSIVE.decode_mut(text, &mut bytes).is_ok();
        is_valid.then_some(Self(bytes))
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        HEXLOWER.encode_write(&self.0, formatter)
    }
}

pub struct Script {
    pub sha: Sha,
    /// None without a shebang.
    pub flags: Option<Flags>,
    pub(super) bytecode: Vec<u8>,
}

impl Script {
    /// Whether `source` has a shebang that says that it writes nothing.
    pub fn declares_no_writes(source: &[u8]) -> bool {
        shebang::split(source).is_ok_and(|(flags, _)| flags.is_some_and(|it| it.no_writes))
    }

    /// Refuses a source that is too long to compile. Call this before hashing it.
    pub fn check_size(source: &[u8]) -> CommandResult {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(CommandError::formatted(format!(
                "ERR script too large: the limit is {MAX_SOURCE_BYTES} bytes"
            )));
        }
        Ok(())
    }

    pub fn compile(sha: Sha, source: &[u8]) -> CommandResult<Self> {
        let (flags, code) = shebang::split(source)?;
        let bytecode = compile(code, "@user_script").map_err(|problem| {
            CommandError::formatted(format!("ERR Error compiling script (new function): {problem}"))
        })?;
        Ok(Self { sha, flags, bytecode })
    }
}

/// Turns text into bytecode, or says what is wrong with it. Lua does not check bytecode well, so
/// only what comes from here is ever loaded.
///
/// It uses a Lua state of its own, so that it works on any thread, even while a script is running.
pub(super) fn compile(code: &[u8], chunk_name: &str) -> Result<Vec<u8>, String> {
    let compiled = Lua::new_with(StdLib::NONE, LuaOptions::new()).and_then(|lua| {
        // Lua 5.1's parser can lose the chunk's name to the collector.
        lua.gc_stop();
        // After a space, the signature of bytecode is an ordinary syntax error.
        let text = [b" ", code].concat();
        let chunk = lua.load(text).set_name(chunk_name).set_mode(ChunkMode::Text);
        Ok(chunk.into_function()?.dump(false))
    });
    compiled.map_err(|error| match error {
        mlua::Error::SyntaxError { message, .. } => message,
        other => other.to_string(),
    })
}
