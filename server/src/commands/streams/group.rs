//! XGROUP.

use thalweg::{CursorOptions, Error, GroupOptions, Id, Start};

use super::errors::{group_first, in_redis_words, stream_first, type_first};
use super::ids;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::Args;

pub fn create(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (make_stream, entries_read) = parse_options(args, true)?;
    let stream = context.stream(args.at(2));
    let mut start = parse_start(args, args.len() <= 8, ids::exact);
    let mut options = GroupOptions::new();
    if make_stream {
        start = type_first(&stream, start);
    } else {
        start = stream_first(&stream, start);
        options = options.existing_only();
    }
    if let Some(count) = entries_read {
        options = options.entries_read(count);
    }
    stream.create_group_with(args.at(3), start.map_err(worded)?, &options).map_err(worded)?;
    context.reply.ok();
    Ok(())
}

pub fn set_id(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (_, entries_read) = parse_options(args, false)?;
    let group = context.stream(args.at(2)).group(args.at(3));
    let start = group_first(&group, parse_start(args, args.len() <= 7, ids::exact_or_extreme));
    let options = entries_read.into_iter().fold(CursorOptions::new(), CursorOptions::entries_read);
    group.set_cursor_with(start.map_err(worded)?, &options).map_err(worded)?;
    context.reply.ok();
    Ok(())
}

pub fn destroy(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    match context.stream(args.at(2)).group(args.at(3)).destroy() {
        Ok(()) => context.reply.flag(true),
        Err(Error::NoSuchGroup { .. }) => context.reply.flag(false),
        Err(error) => return Err(worded(error)),
    }
    Ok(())
}

pub fn create_consumer(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(2)).group(args.at(3));
    context.reply.flag(group.consumer(args.at(4)).create().map_err(worded)?);
    Ok(())
}

pub fn delete_consumer(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(2)).group(args.at(3));
    context.reply.count(group.consumer(args.at(4)).remove().map_err(worded)?);
    Ok(())
}

pub fn help(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let lines = [
        "CREATE <key> <group> <id|$> [MKSTREAM] [ENTRIESREAD <count>]",
        "    Add a group that reads on from <id>, or from the stream's end with $.",
        "    MKSTREAM also adds the stream, if it is missing.",
        "    ENTRIESREAD says how many entries lie behind <id>, from which the lag follows.",
        "CREATECONSUMER <key> <group> <consumer>",
        "    Add a consumer ahead of its first read.",
        "DELCONSUMER <key> <group> <consumer>",
        "    Drop a consumer. Its entries stop being pending.",
        "DESTROY <key> <group>",
        "    Drop a group, with its consumers and pending list.",
        "SETID <key> <group> <id|$> [ENTRIESREAD <count>]",
        "    Move the group's cursor. Pending entries stay pending.",
    ];
    context.reply.help("XGROUP", &lines);
    Ok(())
}

/// Whether MKSTREAM is given, and the value of ENTRIESREAD, where -1 is "unknown".
fn parse_options(args: Args<'_>, may_make_stream: bool) -> CommandResult<(bool, Option<u64>)> {
    let (mut make_stream, mut entries_read) = (false, None);
    let mut rest = args.skip(5);
    while !rest.is_empty() {
        if may_make_stream && rest.is(0, "MKSTREAM") {
            (make_stream, rest) = (true, rest.skip(1));
        } else if rest.is(0, "ENTRIESREAD") && rest.len() > 1 {
            let count = integer(rest.at(1))?;
            if count < -1 {
                return Err(CommandError::new("ERR value for ENTRIESREAD must be positive or -1"));
            }
            (entries_read, rest) = (u64::try_from(count).ok(), rest.skip(2));
        } else {
            return Err(CommandError::subcommand_syntax("XGROUP", args.at(1)));
        }
    }
    Ok((make_stream, entries_read))
}

fn parse_start(
    args: Args<'_>,
    options_fit: bool,
    parse_id: fn(&[u8]) -> CommandResult<Id>,
) -> CommandResult<Start> {
    match args.at(4) {
        _ if !options_fit => Err(CommandError::subcommand_syntax("XGROUP", args.at(1))),
        b"$" => Ok(Start::End),
        id => parse_id(id).map(Start::After),
    }
}

fn worded(error: impl Into<CommandError>) -> CommandError {
    match error.into() {
        CommandError::Engine(Error::NoSuchStream(_)) => CommandError::new(
            "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may \
             want to use the MKSTREAM option to create an empty stream automatically.",
        ),
        other => in_redis_words(other),
    }
}
