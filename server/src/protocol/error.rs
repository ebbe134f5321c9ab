//! Why a command failed, and the words that Redis uses for it.

use std::borrow::Cow;

use crate::resp::parse_integer;

pub type CommandResult<T = ()> = Result<T, CommandError>;

const WRONG_TYPE: &str = "WRONGTYPE Operation against a key holding the wrong kind of value";
pub const READ_ONLY: &str = "READONLY You can't write against a read only replica.";
const OUT_OF_MEMORY: &str = "OOM command not allowed when used memory > 'maxmemory'.";

/// A handler's failure. Whatever the handler had written of its reply is
/// discarded, and the error is sent and counted instead.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The whole error line, starting with its code.
    #[error("{}", .0.escape_ascii())]
    Text(Cow<'static, [u8]>),
    /// Dispatch knows the command's name and fills it in.
    #[error("ERR wrong number of arguments")]
    WrongArity,
    /// The client has sent too many wrong passwords, so this one cannot be checked yet. Dispatch
    /// waits and runs the command again, except inside EXEC, where nothing may wait.
    #[error("ERR too many wrong passwords from this address; authenticate outside MULTI")]
    Throttled,
    /// An error from the engine. `WouldBlock` makes dispatch run the command again on a thread that
    /// may wait.
    #[error(transparent)]
    Engine(#[from] thalweg::Error),
}

impl CommandError {
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    pub const NOT_AN_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");

    /// An error whose `text` starts with its code, such as `ERR`.
    pub const fn new(text: &'static str) -> Self {
        Self::Text(Cow::Borrowed(text.as_bytes()))
    }

    pub fn formatted(text: String) -> Self {
        Self::Text(Cow::Owned(text.into_bytes()))
    }

    /// Fills each `{}` of `template` with the next of `values`, which stay bytes. As in Redis, a
    /// value is cut at its first NUL, and trailing line breaks are removed from the result.
    pub fn quoting(template: &str, values: &[&[u8]]) -> Self {
        let mut values = values.iter();
        let mut pieces = template.split("{}");
        let mut text = Vec::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let value = values.next().copied().unwrap_or_default();
            text.extend(value.iter().take_while(|&&byte| byte != 0));
            text.extend(piece.as_bytes());
        }
        while text.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
        Self::Text(Cow::Owned(text))
    }

    /// The error for a subcommand that exists but was given the wrong arguments.
    pub fn subcommand_syntax(command: &str, subcommand: &[u8]) -> Self {
        Self::quoting(
            "ERR unknown subcommand or wrong number of arguments for '{}'. Try {} HELP.",
            &[abridged(subcommand), command.as_bytes()],
        )
    }

    /// The answer to an EXEC that runs none of its commands, for this reason.
    pub fn aborting_exec(self) -> Self {
        let line = self.into_line("exec");
        let reason = line.strip_prefix(b"ERR ").unwrap_or(&line);
        Self::Text([b"EXECABORT Transaction discarded because of: ", reason].concat().into())
    }

    pub fn would_block(&self) -> bool {
        matches!(self, Self::Engine(thalweg::Error::WouldBlock))
    }

    /// The error line for a failure of the command named `command`.
    pub fn into_line(self, command: &str) -> Cow<'static, [u8]> {
        let text = match self {
            Self::Text(text) => return text,
            Self::WrongArity => format!("ERR wrong number of arguments for '{command}' command"),
            Self::Throttled => self.to_string(),
            Self::Engine(thalweg::Error::WrongType { .. }) => WRONG_TYPE.into(),
            Self::Engine(thalweg::Error::OutOfMemory) => OUT_OF_MEMORY.into(),
            Self::Engine(thalweg::Error::ReadOnly) => READ_ONLY.into(),
            Self::Engine(error) => format!("ERR {error}"),
        };
        Cow::Owned(text.into_bytes())
    }
}

/// As much of an argument as Redis repeats in an error about an unknown name.
pub fn abridged(arg: &[u8]) -> &[u8] {
    &arg[..arg.len().min(128)]
}

/// An integer argument, or Redis's usual error.
#[inline]
pub fn integer(arg: &[u8]) -> CommandResult<i64> {
    parse_integer(arg).ok_or(CommandError::NOT_AN_INTEGER)
}

/// An integer argument, or the error `text`.
#[inline]
pub fn integer_or(arg: &[u8], text: &'static str) -> CommandResult<i64> {
    parse_integer(arg).ok_or(CommandError::new(text))
}
