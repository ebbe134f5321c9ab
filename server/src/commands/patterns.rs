//! Glob patterns that clients send.

use std::ops::Bound;

use thalweg::{Name, glob};

use crate::protocol::error::{CommandError, CommandResult};

/// Matching can take this many steps for each byte of a name. Without a limit, a long
/// pattern and a long name would keep a thread busy for the product of their lengths.
const MAX_COST_PER_BYTE: usize = 256;
/// A longer pattern is matched away from the network thread.
pub const LONG_BYTES: usize = 256;

/// The pattern, unless it is too costly to match.
pub fn checked(pattern: &[u8]) -> CommandResult<&[u8]> {
    if glob::cost_per_byte(pattern) > MAX_COST_PER_BYTE {
        return Err(CommandError::formatted(format!(
            "ERR pattern too complex: the limit is {MAX_COST_PER_BYTE} bytes for a class, and from \
             a * to the next"
        )));
    }
    Ok(pattern)
}

/// The names that match `pattern`.
pub fn matching(pattern: &[u8], mut names: Vec<Name>) -> Vec<Name> {
    names.retain(|name| glob::matches(pattern, name));
    names
}

/// The range of keys that `pattern` may match.
pub fn range(pattern: &[u8]) -> (Bound<Name>, Bound<Name>) {
    let prefix = glob::prefix(pattern);
    if prefix == pattern {
        return (Bound::Included(Name::new(prefix)), Bound::Included(Name::new(prefix)));
    }
    let end = prefix.iter().rposition(|byte| *byte < u8::MAX).map_or(Bound::Unbounded, |last| {
        Bound::Excluded(Name::new([&prefix[..last], &[prefix[last] + 1]].concat()))
    });
    (Bound::Included(Name::new(prefix)), end)
}
