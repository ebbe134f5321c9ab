//! The COMMAND command: the table, as clients read it.

mod describe;
mod syntax;

use thalweg::glob;

use super::admission::resolve;
use super::command::{Command, Handler};
use super::context::Context;
use super::patterns;
use super::table::{CommandRow, Table};
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{Loading, NoMandatoryKeys, Stale};
use crate::protocol::spec::{Category, KeySpec};
use crate::resp::Args;

const UNORDERED: &[&str] = &["nondeterministic_output_order"];
const NAMES: &str = "[command-name [command-name ...]]";
const REQUEST: &str = "command [arg [arg ...]]";

pub const COMMANDS: &[Command] = &[row("command", -1, info)
    .long_reply()
    .tips(UNORDERED)
    .subcommands(COMMAND)
    .docs("2.8.13", "", "Describes every command.")];

const COMMAND: &[Command] = &[
    row("command|count", 2, count).docs("2.8.13", "", "Counts the commands."),
    row("command|info", -2, info).long_reply().tips(UNORDERED).docs(
        "2.8.13",
        NAMES,
        "Gives commands' arity, flags and key positions.",
    ),
    row("command|docs", -2, docs).long_reply().tips(UNORDERED).docs(
        "7.0.0",
        NAMES,
        "Gives commands' summaries and arguments.",
    ),
    row("command|list", -2, list).long_reply().tips(UNORDERED).docs(
        "7.0.0",
        "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>]",
        "Lists the names of commands.",
    ),
    row("command|getkeys", -3, getkeys).docs("2.8.13", REQUEST, "Finds the keys in a request."),
    row("command|getkeysandflags", -3, getkeysandflags).docs(
        "7.0.0",
        REQUEST,
        "Finds the keys in a request, and what it does to each.",
    ),
    Command::help("command|help", "5.0.0").category(Category::Connection),
];

const fn row(name: &'static str, arity: i32, handler: Handler) -> Command {
    let command = Command::new(name, arity, handler).flags(&[Loading, Stale]);
    command.category(Category::Connection)
}

fn count(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.count(ctx.table.top_level().count());
    Ok(())
}

/// The rows that `names` ask for, or every command if there are none.
fn asked_for(table: &Table, names: Args<'_>) -> CommandResult<Vec<Option<&'static CommandRow>>> {
    // A description can be a thousand times the size of the name that asks for it, so the number of
    // names is limited.
    if names.len() > 4096 {
        return Err(CommandError::new("ERR too many command names: the limit is 4096"));
    }
    if names.is_empty() {
        return Ok(table.top_level().map(Some).collect());
    }
    Ok(names.iter().map(|name| table.named(name)).collect())
}

fn info(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let rows = asked_for(ctx.table, args.skip(2))?;
    ctx.reply.array(rows.len());
    for row in rows {
        match row {
            Some(row) => describe::info(ctx.reply, ctx.table, row),
            None => ctx.reply.null(),
        }
    }
    Ok(())
}

fn docs(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let rows: Vec<_> = asked_for(ctx.table, args.skip(2))?.into_iter().flatten().collect();
    describe::docs(ctx.reply, ctx.table, rows.into_iter());
    Ok(())
}

fn list(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let mut rows: Vec<_> = ctx.table.all().iter().collect();
    let is_filtered = args.len() == 5 && args.is(2, "FILTERBY");
    if is_filtered && args.is(3, "MODULE") {
        rows.clear();
    } else if is_filtered && args.is(3, "ACLCAT") {
        let category = Category::ALL.iter().find(|category| args.is(4, category.name()));
        rows.retain(|row| category.is_some_and(|&category| row.is_in(category)));
    } else if is_filtered && args.is(3, "PATTERN") {
        let pattern = patterns::checked(args.at(4))?.to_ascii_lowercase();
        rows.retain(|row| glob::matches(&pattern, row.name.as_bytes()));
    } else if args.len() != 2 {
        return Err(CommandError::SYNTAX);
    }
    ctx.reply.bulks(rows.iter().map(|row| row.name));
    Ok(())
}

fn getkeys(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let keys = keys_of(ctx.table, args.skip(2))?;
    ctx.reply.bulks(keys.iter().map(|(key, _)| key));
    Ok(())
}

fn getkeysandflags(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let keys = keys_of(ctx.table, args.skip(2))?;
    ctx.reply.array(keys.len());
    for (key, spec) in keys {
        ctx.reply.array(2);
        ctx.reply.bulk(key);
        describe::key_flags(ctx.reply, spec);
    }
    Ok(())
}

fn keys_of<'a>(
    table: &Table,
    request: Args<'a>,
) -> CommandResult<Vec<(&'a [u8], &'static KeySpec)>> {
    let row =
        resolve(table, request).or(Err(CommandError::new("ERR Invalid command specified")))?;
    let keys: Vec<_> = row.keys_in(request).collect();
    Err(CommandError::new(if !row.keys.iter().any(|spec| spec.names_keys) {
        "ERR The command has no key arguments"
    } else if !row.accepts(request.len()) {
        "ERR Invalid number of arguments specified for command"
    } else if keys.is_empty() && !row.has(NoMandatoryKeys) {
        "ERR Invalid arguments specified for command"
    } else {
        return Ok(keys);
    }))
}
