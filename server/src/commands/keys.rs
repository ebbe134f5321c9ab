//! Commands that find, remove and rename keys.

use std::ops::Bound;

use thalweg::{KeyType, Name, glob};

use super::command::Command;
use super::context::Context;
use super::databases::database_index;
use super::patterns;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Category::{Dangerous, Keyspace};
use crate::protocol::spec::Flag::{Fast, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{
    self, Access, Delete, Insert, Overwrite, ReadWrite, Remove, Update,
};
use crate::protocol::spec::{KeyPosition, KeySpec};
use crate::resp::Args;

/// More keys than this are listed away from the network thread.
const MANY_KEYS: usize = 2000;
/// A longer pattern is matched away from the network thread.
const LONG_PATTERN_BYTES: usize = 256;

const PER_SHARD: &[&str] = &["request_policy:multi_shard", "response_policy:agg_sum"];
const REMOVED: &[KeySpec] = &[KeySpec::new(KeyPosition::From(1), &[Remove, Delete])];
const RENAMED: KeySpec = KeySpec::at(1, &[ReadWrite, Access, Delete]);

pub const COMMANDS: &[Command] = &[
    Command::new("del", -2, del)
        .flags(&[Write])
        .category(Keyspace)
        .keys(REMOVED)
        .tips(PER_SHARD)
        .docs("1.0.0", "key [key ...]", "Removes keys."),
    Command::new("unlink", -2, del)
        .flags(&[Write, Fast])
        .category(Keyspace)
        .keys(REMOVED)
        .tips(PER_SHARD)
        .docs("4.0.0", "key [key ...]", "Removes keys, as DEL does."),
    Command::new("exists", -2, exists)
        .flags(&[ReadOnly, Fast])
        .category(Keyspace)
        .keys(&[KeySpec::new(KeyPosition::From(1), &[KeyFlag::ReadOnly])])
        .tips(PER_SHARD)
        .docs("1.0.0", "key [key ...]", "Counts the keys that exist."),
    Command::new("type", 2, key_type)
        .flags(&[ReadOnly, Fast])
        .category(Keyspace)
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly])])
        .docs("1.0.0", "key", "Gives a key's type, or none."),
    Command::new("rename", 3, rename)
        .flags(&[Write])
        .category(Keyspace)
        .keys(&[RENAMED, KeySpec::at(2, &[Overwrite, Update])])
        .docs("1.0.0", "key newkey", "Gives a key another name, replacing what had it."),
    Command::new("renamenx", 3, renamenx)
        .flags(&[Write, Fast])
        .category(Keyspace)
        .keys(&[RENAMED, KeySpec::at(2, &[Overwrite, Insert])])
        .docs("1.0.0", "key newkey", "Gives a key another name, if that is free."),
    Command::new("move", 3, move_key)
        .flags(&[Write, Fast])
        .category(Keyspace)
        .keys(&[KeySpec::at(1, &[ReadWrite, Access, Update])])
        .docs("1.0.0", "key db", "Moves a key to a database where its name is free."),
    Command::new("keys", 2, keys)
        .long_reply()
        .flags(&[ReadOnly])
        .category(Keyspace)
        .category(Dangerous)
        .tips(&["request_policy:all_shards", "nondeterministic_output_order"])
        .docs("1.0.0", "pattern", "Lists every key that matches a pattern."),
    Command::new("scan", -2, scan)
        .long_reply()
        .flags(&[ReadOnly])
        .category(Keyspace)
        .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
        .docs(
            "2.8.0",
            "cursor [MATCH pattern] [COUNT count] [TYPE type]",
            "Lists keys a page at a time.",
        ),
    Command::container("memory", MEMORY).docs("4.0.0", "", "Reports on space used."),
];

const MEMORY: &[Command] = &[
    Command::new("memory|usage", -3, memory_usage)
        .flags(&[ReadOnly])
        .keys(&[KeySpec::at(2, &[KeyFlag::ReadOnly])])
        .docs("4.0.0", "key [SAMPLES count]", "Gives the bytes that a key takes."),
    Command::help("memory|help", "4.0.0"),
];

fn del(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let removed = ctx.database().remove(args.skip(1).iter())?;
    ctx.reply.count(removed);
    Ok(())
}

fn exists(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let mut found = 0;
    for key in args.skip(1).iter() {
        found += i64::from(ctx.key(key).exists()?);
    }
    ctx.reply.integer(found);
    Ok(())
}

fn key_type(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let name = ctx.key(args.at(1)).key_type()?.map_or("none", KeyType::name);
    ctx.reply.status(name);
    Ok(())
}

fn rename(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.key(args.at(1)).rename(args.at(2)).map_err(no_such_key)?;
    ctx.reply.ok();
    Ok(())
}

fn renamenx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let renamed = ctx.key(args.at(1)).rename_if_free(args.at(2));
    ctx.reply.flag(renamed.map_err(no_such_key)?);
    Ok(())
}

fn no_such_key(error: thalweg::Error) -> CommandError {
    match error {
        thalweg::Error::NoSuchKey(_) => CommandError::NO_SUCH_KEY,
        other => other.into(),
    }
}

/// `None` in place of the error for a key that does not exist.
pub fn if_exists<T>(outcome: thalweg::Result<T>) -> CommandResult<Option<T>> {
    match outcome {
        Err(thalweg::Error::NoSuchKey(_) | thalweg::Error::NoSuchStream(_)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn move_key(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let target = database_index(args.at(2))?;
    if target == ctx.client.database {
        return Err(CommandError::new("ERR source and destination objects are the same"));
    }
    let moved = if_exists(ctx.key(args.at(1)).move_to(target))?;
    ctx.reply.flag(moved == Some(true));
    Ok(())
}

fn keys(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let pattern = patterns::checked(args.at(1))?;
    if pattern.len() > LONG_PATTERN_BYTES {
        ctx.leave_network_thread()?;
    }
    let candidates = starting_with(glob::prefix(pattern));
    let mut keys = ctx.database().first_keys(candidates.clone(), MANY_KEYS + 1)?;
    if keys.len() > MANY_KEYS {
        ctx.leave_network_thread()?;
        keys = ctx.database().first_keys(candidates, usize::MAX)?;
    }
    let keys = patterns::matching(pattern, keys);
    ctx.reply.bulks(keys.iter());
    Ok(())
}

fn starting_with(prefix: &[u8]) -> (Bound<Name>, Bound<Name>) {
    let end = prefix.iter().rposition(|byte| *byte < u8::MAX).map_or(Bound::Unbounded, |last| {
        Bound::Excluded(Name::new([&prefix[..last], &[prefix[last] + 1]].concat()))
    });
    (Bound::Included(Name::new(prefix)), end)
}

fn scan(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let cursor = str::from_utf8(args.at(1)).ok();
    let cursor = cursor.and_then(|text| text.trim_ascii_start().parse().ok());
    let cursor = cursor.ok_or(CommandError::new("ERR invalid cursor"))?;
    let (mut pattern, mut count, mut wants_streams) = (&b"*"[..], 10, true);
    for at in (2..args.len()).step_by(2) {
        let value = args.get(at + 1).ok_or(CommandError::SYNTAX)?;
        if args.is(at, "MATCH") {
            pattern = patterns::checked(value)?;
        } else if args.is(at, "TYPE") {
            wants_streams = args.is(at + 1, "stream");
        } else if args.is(at, "COUNT") {
            let positive = usize::try_from(integer(value)?).ok().filter(|&count| count > 0);
            count = positive.ok_or(CommandError::SYNTAX)?;
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    if count > MANY_KEYS || pattern.len() > LONG_PATTERN_BYTES {
        ctx.leave_network_thread()?;
    }
    let (mut next, mut keys) = (if wants_streams { cursor } else { 0 }, Vec::new());
    // A large count is taken in parts, so that others get the state lock in between.
    while wants_streams && count > 0 {
        let part;
        (next, part) = ctx.database().scan(next, count.min(MANY_KEYS))?;
        count = if next == 0 { 0 } else { count.saturating_sub(part.len()) };
        keys.extend(patterns::matching(pattern, part));
    }
    ctx.reply.array(2);
    ctx.reply.bulk(next.to_string());
    ctx.reply.bulks(keys.iter());
    Ok(())
}

fn memory_usage(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    for at in (3..args.len()).step_by(2) {
        // The figure is exact, so the number of samples only has to be valid.
        if !args.is(at, "SAMPLES") || integer(args.get(at + 1).ok_or(CommandError::SYNTAX)?)? < 0 {
            return Err(CommandError::SYNTAX);
        }
    }
    match ctx.key(args.at(2)).summary()? {
        Some(summary) => ctx.reply.count(summary.bytes),
        None => ctx.reply.null(),
    }
    Ok(())
}
