//! XADD, and the commands that decide what it will accept: XSETID, XCFGSET and XIDMPRECORD.

use std::time::Duration;

use thalweg::{AppendOptions, Id, IdempotencyOptions, LastIdOptions, NewId};

use super::arguments::{non_empty, unsigned};
use super::errors::{in_redis_words, stream_first};
use super::trim::TrimClause;
use super::{encode, ids};
use crate::commands::command::Preparation;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::{Args, Encoder};

pub fn xadd(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (options, fields) = parse_append(args.skip(2), false)?;
    let appended = context.stream(args.at(1)).append_with(&options, fields.pairs());
    if let Ok(appended) = &appended {
        context.log_if_destructive(args, appended.trimmed);
    }
    answer_xadd(context.reply, appended.map(|it| it.id))
}

/// The appends of a pipeline mostly have the same options, which are then parsed once.
pub fn prepare_xadd(writes: &mut Preparation, args: Args<'_>) -> bool {
    let (rest, known) = (args.skip(2), writes.append_options.args());
    let mut fields = rest.skip(known.len());
    if known.is_empty() || !are_fields(fields) || !rest.take(known.len()).is_spelled_like(known) {
        let Ok((options, after)) = parse_append(rest, false) else { return false };
        fields = after;
        writes.run.set_append_options(options);
        writes.forget_append_options();
        writes.append_options.extend(rest.take(rest.len() - fields.len()));
    }
    let (bytes, fields) = fields.ranges();
    writes.run.append(args.at(1), bytes, fields);
    true
}

#[inline]
fn are_fields(args: Args<'_>) -> bool {
    !args.is_empty() && args.len().is_multiple_of(2)
}

#[inline]
pub fn answer_xadd(reply: &mut Encoder, appended: thalweg::Result<Id>) -> CommandResult {
    match appended {
        Ok(id) => encode::id(reply, id),
        Err(thalweg::Error::NoSuchStream(_)) => reply.null(),
        Err(error) => return Err(in_redis_words(error)),
    }
    Ok(())
}

/// Reads options up to the first argument that is not an option, which is the ID. The fields
/// follow. A source sends some forms that a client may not.
#[inline]
pub(super) fn parse_append(
    mut rest: Args<'_>,
    is_source: bool,
) -> CommandResult<(AppendOptions, Args<'_>)> {
    let mut options = AppendOptions::new();
    let mut clause = TrimClause::default();
    let mut idempotent = false;
    let id = loop {
        if rest.is_empty() || rest.at(0) == b"*" {
            break NewId::Auto;
        } else if let Some(after) = clause.take_option(rest)? {
            rest = after;
        } else if rest.is(0, "NOMKSTREAM") {
            (options, rest) = (options.existing_only(), rest.skip(1));
        } else if (rest.is(0, "IDMP") && rest.len() > 2)
            || (rest.is(0, "IDMPAUTO") && rest.len() > 1)
        {
            if std::mem::replace(&mut idempotent, true) {
                return Err(CommandError::new(
                    "ERR syntax error, IDMP/IDMPAUTO specified multiple times",
                ));
            }
            (options, rest) = take_idempotency(options, rest)?;
        } else {
            break ids::new_id(rest.at(0))?;
        }
    };
    if idempotent && id != NewId::Auto && !is_source {
        return Err(CommandError::new(
            "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs",
        ));
    }
    if let Some(trim) = clause.finish(is_source)? {
        options = options.trim(trim);
    }
    let fields = rest.skip(1);
    if !are_fields(fields) {
        return Err(CommandError::WrongArity);
    }
    if id == NewId::Exact(Id::MIN) {
        return Err(CommandError::new("ERR The ID specified in XADD must be greater than 0-0"));
    }
    Ok((options.id(id), fields))
}

fn take_idempotency(
    options: AppendOptions,
    args: Args<'_>,
) -> CommandResult<(AppendOptions, Args<'_>)> {
    if args.is(0, "IDMPAUTO") {
        let producer =
            non_empty(args.at(1), "ERR syntax error, IDMPAUTO requires a non-empty producer ID")?;
        return Ok((options.idempotent_by_content(producer), args.skip(2)));
    }
    let producer =
        non_empty(args.at(1), "ERR syntax error, IDMP requires a non-empty producer ID")?;
    let key = non_empty(args.at(2), "ERR syntax error, IDMP requires a non-empty idempotent ID")?;
    Ok((options.idempotent(producer, key), args.skip(3)))
}

pub fn xsetid(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let id = ids::exact(args.at(2))?;
    let mut options = LastIdOptions::new();
    let mut rest = args.skip(3);
    while !rest.is_empty() {
        let value = rest.get(1).ok_or(CommandError::SYNTAX)?;
        options = if rest.is(0, "ENTRIESADDED") {
            options.entries_added(unsigned(value, "ERR entries_added must be positive")?)
        } else if rest.is(0, "MAXDELETEDID") {
            let max_deleted = ids::exact(value)?;
            if id < max_deleted {
                return Err(CommandError::new(
                    "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id",
                ));
            }
            options.max_deleted(max_deleted)
        } else {
            return Err(CommandError::SYNTAX);
        };
        rest = rest.skip(2);
    }
    context.stream(args.at(1)).set_last_id(id, &options).map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}

pub fn xcfgset(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let stream = context.stream(args.at(1));
    let (seconds, keys) =
        stream_first(&stream, parse_idempotency_window(args.skip(2))).map_err(in_redis_words)?;
    let mut options = IdempotencyOptions::new();
    if let Some(seconds) = seconds {
        options = options.duration(Duration::from_secs(seconds.into()));
    }
    if let Some(keys) = keys {
        options = options.keys_per_producer(keys);
    }
    stream.configure_idempotency(&options).map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}

/// The seconds and the number of keys, where given.
fn parse_idempotency_window(mut rest: Args<'_>) -> CommandResult<(Option<u32>, Option<u32>)> {
    if rest.is_empty() {
        return Err(CommandError::new("ERR At least one parameter must be specified"));
    }
    let (mut seconds, mut keys) = (None, None);
    while !rest.is_empty() {
        let value = rest.get(1).ok_or(CommandError::SYNTAX)?;
        let (slot, name, max, unit) = if rest.is(0, "IDMP-DURATION") {
            (&mut seconds, "IDMP-DURATION", 86_400, "seconds")
        } else if rest.is(0, "IDMP-MAXSIZE") {
            (&mut keys, "IDMP-MAXSIZE", 10_000, "entries")
        } else {
            return Err(CommandError::SYNTAX);
        };
        if slot.is_some() {
            return Err(CommandError::formatted(format!("ERR {name} specified multiple times")));
        }
        *slot = u32::try_from(integer(value)?).ok().filter(|value| (1..=max).contains(value));
        if slot.is_none() {
            return Err(CommandError::formatted(format!(
                "ERR {name} must be between 1 and {max} {unit}"
            )));
        }
        rest = rest.skip(2);
    }
    Ok((seconds, keys))
}

pub fn xidmprecord(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let id = ids::exact(args.at(4))?;
    let producer = non_empty(args.at(2), "ERR producer ID must be non-empty")?;
    let key = non_empty(args.at(3), "ERR idempotent ID must be non-empty")?;
    context.stream(args.at(1)).record_idempotency(producer, key, id).map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}
