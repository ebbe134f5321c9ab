//! The arguments that pops share.

use std::time::{Duration, SystemTime};

use thalweg::collections::{End, LongDouble};

use crate::commands::values::members::count_or;
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::{Args, parse_double, parse_double_leniently};

/// The words for the front and the back.
pub type EndNames = [&'static str; 2];
pub const LIST_ENDS: EndNames = ["LEFT", "RIGHT"];
pub const SORTED_SET_ENDS: EndNames = ["MIN", "MAX"];

pub fn end(args: Args<'_>, index: usize, [front, back]: EndNames) -> CommandResult<End> {
    if args.is(index, front) {
        Ok(End::Front)
    } else if args.is(index, back) {
        Ok(End::Back)
    } else {
        Err(CommandError::SYNTAX)
    }
}

/// Reads `numkeys key [key ...] end [COUNT count]`.
pub fn keys_end_and_count(args: Args<'_>, ends: EndNames) -> CommandResult<(Args<'_>, End, usize)> {
    let keys = positive(args.at(0), "ERR numkeys should be greater than 0")?;
    let (keys, rest) = (args.skip(1).take(keys), args.skip(1).skip(keys));
    let end = end(rest, 0, ends)?;
    let has_count = rest.is(1, "COUNT") && rest.len() > 2;
    let count =
        if has_count { positive(rest.at(2), "ERR count should be greater than 0")? } else { 1 };
    if rest.len() != if has_count { 3 } else { 1 } {
        return Err(CommandError::SYNTAX);
    }
    Ok((keys, end, count))
}

fn positive(arg: &[u8], text: &'static str) -> CommandResult<usize> {
    Some(count_or(arg, text)?).filter(|count| *count > 0).ok_or(CommandError::new(text))
}

/// Reads a time in seconds, rounded up to a millisecond. Zero is no limit.
pub fn timeout(arg: &[u8]) -> CommandResult<Option<Duration>> {
    const NOT_A_FLOAT: CommandError =
        CommandError::new("ERR timeout is not a float or out of range");
    let seconds = match parse_double(arg) {
        Some(seconds) => seconds,
        // Redis reads the wider type, so a time can be too long or too short for a double.
        None if LongDouble::parse(arg).ok_or(NOT_A_FLOAT)? > LongDouble::ZERO => {
            parse_double_leniently(arg).ok_or(NOT_A_FLOAT)?.max(f64::MIN_POSITIVE)
        }
        None => parse_double_leniently(arg).ok_or(NOT_A_FLOAT)?,
    };
    let ms = (seconds * 1000.0).ceil();
    if ms < 0.0 {
        return Err(CommandError::new("ERR timeout is negative"));
    }
    if ms == 0.0 {
        return Ok(None);
    }
    let timeout = Duration::from_millis(ms as u64);
    if i64::try_from((unix_time(SystemTime::now()) + timeout).as_millis()).is_err() {
        return Err(CommandError::new("ERR timeout is out of range"));
    }
    Ok(Some(timeout))
}
