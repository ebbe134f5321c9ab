//! Commands on whole databases.

use thalweg::Store;

use super::command::Command;
use super::context::Context;
use super::{mirror_rules, replicaof};
use crate::process::destruction::Destruction;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Category::{Connection, Dangerous, Keyspace};
use crate::protocol::spec::Flag::{Fast, Loading, ReadOnly, Stale, Write};
use crate::protocol::spec::Search;
use crate::resp::{Args, parse_integer};
use crate::state::Order;

pub const ON_ALL_SHARDS: &[&str] = &["request_policy:all_shards", "response_policy:all_succeeded"];

pub const COMMANDS: &[Command] = &[
    Command::new("select", 2, select).flags(&[Loading, Stale, Fast]).category(Connection).docs(
        "1.0.0",
        "index",
        "Chooses one of the 16 databases.",
    ),
    Command::new("dbsize", 1, dbsize)
        .flags(&[ReadOnly, Fast])
        .category(Keyspace)
        .tips(&["request_policy:all_shards", "response_policy:agg_sum"])
        .docs("1.0.0", "", "Counts the keys of the database."),
    Command::new("swapdb", 3, swapdb)
        .search(|_| Some(Search::WatchedKeys))
        .flags(&[Write, Fast])
        .category(Keyspace)
        .category(Dangerous)
        .docs("4.0.0", "index1 index2", "Has two databases trade their keys."),
    Command::new("flushdb", -1, flushdb)
        .search(|_| Some(Search::WatchedKeys))
        .flags(&[Write])
        .category(Keyspace)
        .category(Dangerous)
        .tips(ON_ALL_SHARDS)
        .docs("1.0.0", "[ASYNC|SYNC]", "Removes every key of the database."),
    Command::new("flushall", -1, flushall)
        .search(|_| Some(Search::WatchedKeys))
        .flags(&[Write])
        .category(Keyspace)
        .category(Dangerous)
        .tips(ON_ALL_SHARDS)
        .docs("1.0.0", "[ASYNC|SYNC]", "Removes every key of every database."),
];

pub fn database_index(arg: &[u8]) -> CommandResult<usize> {
    const TOO_WIDE: &str =
        "ERR value is out of range, value must between -2147483648 and 2147483647";
    existing(integer(arg)?.try_into().or(Err(CommandError::new(TOO_WIDE)))?)
}

fn existing(index: i32) -> CommandResult<usize> {
    let index = usize::try_from(index).ok().filter(|&index| index < Store::DATABASES);
    index.ok_or(CommandError::new("ERR DB index is out of range"))
}

/// Whether `options` is nothing, SYNC or ASYNC. Space always comes back in the
/// background, so they mean the same.
pub fn is_flush_mode(options: Args<'_>) -> bool {
    options.is_empty() || (options.len() == 1 && (options.is(0, "SYNC") || options.is(0, "ASYNC")))
}

fn select(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.client.database = database_index(args.at(1))?;
    ctx.reply.ok();
    Ok(())
}

fn dbsize(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let keys = ctx.database().info()?.keys;
    ctx.reply.count(keys);
    Ok(())
}

fn swapdb(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let number = |at, error| {
        let number = parse_integer(args.at(at)).and_then(|number| i32::try_from(number).ok());
        number.ok_or(CommandError::new(error))
    };
    let first = number(1, "ERR invalid first DB index")?;
    let second = number(2, "ERR invalid second DB index")?;
    ctx.databases[existing(first)?].swap(existing(second)?)?;
    ctx.reply.ok();
    Ok(())
}

fn flushdb(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    flush(ctx, args, Some(ctx.client.database), |ctx| ctx.database().clear())
}

fn flushall(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if mirror_rules::gives_up_load(ctx) && is_flush_mode(args.skip(1)) {
        return replicaof::order(ctx, Order::GiveUpLoad);
    }
    flush(ctx, args, None, |ctx| ctx.session.clear_all())
}

fn flush(
    ctx: &mut Context<'_>,
    args: Args<'_>,
    database: Option<usize>,
    clear: fn(&Context<'_>) -> thalweg::Result<()>,
) -> CommandResult {
    if !is_flush_mode(args.skip(1)) {
        return Err(CommandError::SYNTAX);
    }
    clear(ctx)?;
    ctx.log_destruction(args, Destruction { database, ..Destruction::default() });
    ctx.reply.ok();
    Ok(())
}
