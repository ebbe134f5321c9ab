//! Entry IDs and ranges, in every spelling that Redis accepts.

use std::ops::RangeInclusive;

use thalweg::{Id, NewId};

use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::{Args, parse_integer};

const INVALID: CommandError =
    CommandError::new("ERR Invalid stream ID specified as stream command argument");
const MAX_ID_BYTES: usize = 127;

/// `ms-seq`, or `ms` for `ms-0`.
#[inline]
pub fn exact(arg: &[u8]) -> CommandResult<Id> {
    with_default_sequence(arg, 0)
}

pub fn all_exact(args: Args<'_>) -> CommandResult<Vec<Id>> {
    let mut ids = Vec::with_capacity(args.len());
    for arg in args.iter() {
        ids.push(canonical(arg).map_or_else(|| exact(arg), Ok)?);
    }
    Ok(ids)
}

/// An ID as replies spell it, read in one pass. Acknowledgements send such IDs by the hundred.
#[inline]
fn canonical(arg: &[u8]) -> Option<Id> {
    let (ms, [b'-', rest @ ..]) = leading_number(arg)? else { return None };
    let (sequence, []) = leading_number(rest)? else { return None };
    Some(Id::new(ms, sequence))
}

/// The number that `text` begins with, and the rest. It takes too few digits to overflow.
#[inline]
fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    const SAFE_DIGITS: usize = 19;
    let (mut value, mut len) = (0_u64, 0);
    for byte in text.iter().take(SAFE_DIGITS).take_while(|byte| byte.is_ascii_digit()) {
        (value, len) = (value.wrapping_mul(10).wrapping_add((byte - b'0').into()), len + 1);
    }
    (len > 0).then(|| (value, &text[len..]))
}

/// The ID of an append: `*`, `ms-*` or exact.
#[inline]
pub fn new_id(arg: &[u8]) -> CommandResult<NewId> {
    if arg == b"*" {
        return Ok(NewId::Auto);
    }
    match split(arg)? {
        (ms, Some(b"*")) => Ok(NewId::AutoSequence(ms)),
        (ms, sequence) => Ok(NewId::Exact(Id::new(ms, sequence.map_or(Ok(0), number)?))),
    }
}

/// An exact ID, or `-` or `+` for the lowest or highest.
pub fn exact_or_extreme(arg: &[u8]) -> CommandResult<Id> {
    bound(arg, 0)
}

/// Either end may be `-` or `+`, lack its sequence number, or be excluded by a leading `(`.
pub fn range(start: &[u8], end: &[u8]) -> CommandResult<RangeInclusive<Id>> {
    let first = range_start(start)?;
    let last = match end.strip_prefix(b"(") {
        Some(excluded) => with_default_sequence(excluded, u64::MAX)?
            .previous()
            .ok_or(CommandError::new("ERR invalid end ID for the interval"))?,
        None => bound(end, u64::MAX)?,
    };
    Ok(first..=last)
}

pub fn range_start(arg: &[u8]) -> CommandResult<Id> {
    match arg.strip_prefix(b"(") {
        Some(excluded) => exact(excluded)?
            .next()
            .ok_or(CommandError::new("ERR invalid start ID for the interval")),
        None => bound(arg, 0),
    }
}

fn bound(arg: &[u8], default_sequence: u64) -> CommandResult<Id> {
    match arg {
        b"-" => Ok(Id::MIN),
        b"+" => Ok(Id::MAX),
        _ => with_default_sequence(arg, default_sequence),
    }
}

#[inline]
fn with_default_sequence(arg: &[u8], default_sequence: u64) -> CommandResult<Id> {
    let (ms, sequence) = split(arg)?;
    Ok(Id::new(ms, sequence.map_or(Ok(default_sequence), number)?))
}

/// The milliseconds, and whatever follows the first dash.
#[inline]
fn split(arg: &[u8]) -> CommandResult<(u64, Option<&[u8]>)> {
    if arg.len() > MAX_ID_BYTES {
        return Err(INVALID);
    }
    match arg.iter().position(|&byte| byte == b'-') {
        Some(dash) => Ok((number(&arg[..dash])?, Some(&arg[dash + 1..]))),
        None => Ok((number(arg)?, None)),
    }
}

#[inline]
fn number(text: &[u8]) -> CommandResult<u64> {
    digits(text).or_else(|| padded_or_signed(text)).ok_or(INVALID)
}

#[inline]
fn digits(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.iter().try_fold(0u64, |value, &byte| {
        let digit = char::from(byte).to_digit(10)?;
        value.checked_mul(10)?.checked_add(digit.into())
    })
}

/// Redis refuses a plain negative number, and leaves the rest to C's `strtoull`.
#[cold]
fn padded_or_signed(text: &[u8]) -> Option<u64> {
    if parse_integer(text).is_some() {
        return None;
    }
    match text.trim_ascii_start() {
        [b'-', rest @ ..] => digits(rest).map(u64::wrapping_neg),
        [b'+', rest @ ..] => digits(rest),
        rest => digits(rest),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_gives_the_same_id_or_none() {
        let quick = ["0", "007", "1769850010005", "9999999999999999999"];
        let others = ["", "+1", " 1", "1x", "-1", "18446744073709551615", "18446744073709551616"];
        let numbers = || quick.iter().chain(&others);
        for (ms, sequence) in numbers().flat_map(|ms| numbers().map(move |it| (ms, it))) {
            let arg = format!("{ms}-{sequence}").into_bytes();
            let is_quick = quick.contains(ms) && quick.contains(sequence);
            assert_eq!(canonical(&arg), exact(&arg).ok().filter(|_| is_quick), "{ms}-{sequence}");
        }
    }
}
