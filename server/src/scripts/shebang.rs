//! The first line of a script, such as `#!lua flags=no-writes`.

use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::resp::split_words;

/// What a script's shebang declares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub no_writes: bool,
    pub allow_oom: bool,
}

/// The flags, if `source` has a shebang, and its code. The code keeps the shebang's line break, so
/// that line numbers are those of the source.
pub fn split(source: &[u8]) -> CommandResult<(Option<Flags>, &[u8])> {
    if !source.starts_with(b"#!") {
        return Ok((None, source));
    }
    let end = memchr::memchr(b'\n', source);
    let (line, code) = source.split_at(end.ok_or(CommandError::new("ERR Invalid script shebang"))?);
    let words =
        split_words(line).ok_or(CommandError::new("ERR Invalid engine in script shebang"))?;
    let refusal = |template, word| Err(CommandError::quoting(template, &[abridged(word)]));
    let words = words.args();
    if words.at(0) != b"#!lua" {
        return refusal("ERR Unexpected engine in script shebang: {}", words.at(0));
    }
    let mut flags = Flags::default();
    for option in words.skip(1).iter() {
        let Some(names) = option.strip_prefix(b"flags=") else {
            return refusal("ERR Unknown lua shebang option: {}", option);
        };
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            match name {
                b"no-writes" => flags.no_writes = true,
                b"allow-oom" => flags.allow_oom = true,
                // These concern replicas and clusters.
                b"allow-stale" | b"no-cluster" | b"allow-cross-slot-keys" => {}
                _ => return refusal("ERR Unexpected flag in script shebang: {}", name),
            }
        }
    }
    Ok((Some(flags), code))
}
