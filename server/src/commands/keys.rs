//! Commands that find, remove and rename keys.

use rand::seq::SliceRandom;
use thalweg::KeyType;

use super::command::Command;
use super::context::Context;
use super::cursors::{self, ScanOptions, Scanned};
use super::databases::database_index;
use super::{patterns, searches};
use crate::process::destruction::{Destruction, MANY_ENTRIES};
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Category::{Dangerous, Keyspace};
use crate::protocol::spec::Flag::{Fast, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{
    self, Access, Delete, Insert, Overwrite, ReadWrite, Remove, Update,
};
use crate::protocol::spec::{KeyPosition, KeySpec, Search};
use crate::resp::Args;

/// More keys than this are listed away from the network thread.
const MANY_KEYS: usize = 2000;
/// RANDOMKEY picks among this many keys from a random place on. Taking the first would favour
/// those that follow a gap.
const RANDOM_CANDIDATES: usize = 16;
const KEY_TYPES: [KeyType; 6] = [
    KeyType::Stream,
    KeyType::String,
    KeyType::Hash,
    KeyType::List,
    KeyType::Set,
    KeyType::SortedSet,
];

pub const SAME_KEY: CommandError =
    CommandError::new("ERR source and destination objects are the same");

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
    Command::new("touch", -2, exists)
        .flags(&[ReadOnly, Fast])
        .category(Keyspace)
        .keys(&[KeySpec::new(KeyPosition::From(1), &[KeyFlag::ReadOnly])])
        .tips(PER_SHARD)
        .docs("3.2.1", "key [key ...]", "Counts the keys that exist, as EXISTS does."),
    Command::new("randomkey", 1, random_key)
        .long_reply()
        .search(|_| Some(Search::ExpiredBeforeLive(RANDOM_CANDIDATES as u64)))
        .flags(&[ReadOnly])
        .category(Keyspace)
        .tips(&["request_policy:all_shards", "response_policy:special", "nondeterministic_output"])
        .docs("1.0.0", "", "Gives some key of the database."),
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
        .search(searches::of_keys)
        .flags(&[ReadOnly])
        .category(Keyspace)
        .category(Dangerous)
        .tips(&["request_policy:all_shards", "nondeterministic_output_order"])
        .docs("1.0.0", "pattern", "Lists every key that matches a pattern."),
    Command::new("scan", -2, scan)
        .long_reply()
        .search(searches::of_scan)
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
    let (removed, entries, largest) = ctx.database().remove_counting(args.skip(1).iter())?;
    if entries >= MANY_ENTRIES {
        let (database, key) = (Some(ctx.client.database), args.get(1 + largest));
        let (keys, entries) = (Some(removed), Some(entries));
        let what = Destruction { database, key, keys, entries, ..Destruction::default() };
        ctx.log_destruction(args, what);
    }
    ctx.reply.count(removed);
    Ok(())
}

fn exists(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let found = ctx.database().count_existing(args.skip(1).iter())?;
    ctx.reply.count(found);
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
        return Err(SAME_KEY);
    }
    let moved = if_exists(ctx.key(args.at(1)).move_to(target))?;
    ctx.reply.flag(moved == Some(true));
    Ok(())
}

fn keys(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let pattern = patterns::checked(args.at(1))?;
    let candidates = patterns::range(pattern);
    // Any pattern but a plain name goes through all values.
    let is_long = pattern.len() > patterns::LONG_BYTES
        || (candidates.0 != candidates.1 && ctx.database().stored_values()? > MANY_KEYS as u64)
        || ctx.database().first_streams(candidates.clone(), MANY_KEYS + 1)?.len() > MANY_KEYS;
    if is_long {
        ctx.leave_network_thread()?;
    }
    let keys = patterns::matching(pattern, ctx.database().first_keys(candidates, usize::MAX)?);
    ctx.reply.bulks(keys.iter());
    Ok(())
}

fn scan(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let mut next = cursors::parse(args.at(1))?;
    let options = ScanOptions::parse(args.skip(2), Scanned::Keys)?;
    let is_named = |name: &[u8], it: &KeyType| name.eq_ignore_ascii_case(it.name().as_bytes());
    let wanted = options.key_type.map(|name| KEY_TYPES.into_iter().find(|it| is_named(name, it)));
    if wanted == Some(None) {
        cursors::empty_page(ctx.reply);
        return Ok(());
    }
    options.choose_thread(ctx, usize::MAX)?;
    let (mut left, mut keys) = (options.count, Vec::new());
    // A large count is taken in parts, so that others get the state lock in between.
    while left > 0 {
        let (count, database) = (left.min(MANY_KEYS), ctx.database());
        let (after, part) = match wanted.flatten() {
            Some(wanted) => database.scan_type(next, count, wanted)?,
            None => database.scan(next, count)?,
        };
        (next, left) = (after, if after == 0 { 0 } else { left - count });
        keys.extend(patterns::matching(options.pattern, part));
    }
    cursors::begin_page(ctx.reply, next);
    ctx.reply.bulks(keys.iter());
    Ok(())
}

fn random_key(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let database = ctx.database();
    let (mut next, mut keys) = database.scan(rand::random::<u32>().into(), RANDOM_CANDIDATES)?;
    // The scan goes round past the end. A page leaves out the keys that have expired, so it may
    // be short elsewhere too.
    let mut ends = u8::from(next == 0);
    while keys.len() < RANDOM_CANDIDATES && ends < 2 {
        let (after, more) = database.scan(next, RANDOM_CANDIDATES)?;
        keys.extend(more);
        (next, ends) = (after, ends + u8::from(after == 0));
    }
    match keys.choose(&mut rand::thread_rng()) {
        Some(key) => ctx.reply.bulk(key),
        None => ctx.reply.null(),
    }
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
