//! Arguments that several stream commands share.

use std::time::Duration;

use thalweg::References;

use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::{Args, parse_integer};

/// The deletion policy that the first argument names.
pub fn references(args: Args<'_>) -> Option<References> {
    let policies = [
        ("KEEPREF", References::Keep),
        ("DELREF", References::Delete),
        ("ACKED", References::Acked),
    ];
    policies.into_iter().find_map(|(name, policy)| args.is(0, name).then_some(policy))
}

/// An integer; a negative one gives the error `if_negative`.
pub fn unsigned(arg: &[u8], if_negative: &'static str) -> CommandResult<u64> {
    u64::try_from(integer(arg)?).map_err(|_| CommandError::new(if_negative))
}

/// A count, where a negative one means zero.
pub fn count(arg: &[u8]) -> CommandResult<usize> {
    Ok(usize::try_from(integer(arg)?.max(0)).unwrap_or(usize::MAX))
}

/// An integer above zero.
pub fn positive(arg: &[u8]) -> Option<usize> {
    usize::try_from(parse_integer(arg)?).ok().filter(|&number| number > 0)
}

/// Milliseconds, where a negative number means zero.
pub fn duration(ms: i64) -> Duration {
    Duration::from_millis(u64::try_from(ms).unwrap_or(0))
}

/// The argument itself, unless it is empty.
pub fn non_empty<'a>(arg: &'a [u8], if_empty: &'static str) -> CommandResult<&'a [u8]> {
    if arg.is_empty() { Err(CommandError::new(if_empty)) } else { Ok(arg) }
}

/// Splits what follows IDS into the `n id ...` block and the rest. The errors
/// are for a bad `n` and for too few IDs.
pub fn ids_block<'a>(
    args: Args<'a>,
    bad_count: &'static str,
    too_few: &'static str,
) -> CommandResult<(Args<'a>, Args<'a>)> {
    let count = positive(args.at(0)).ok_or(CommandError::new(bad_count))?;
    let rest = args.skip(1);
    if rest.len() < count {
        return Err(CommandError::new(too_few));
    }
    Ok((rest.take(count), rest.skip(count)))
}
