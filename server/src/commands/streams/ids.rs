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
        ids.push(exact(arg)?);
    }
    Ok(ids)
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
