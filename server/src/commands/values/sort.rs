//! SORT and SORT_RO.

use thalweg::collections::{Sort, SortPattern, Sorted};

use crate::commands::command::{Command, Handler};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::reply::LongReply;
use crate::protocol::spec::Flag::{DenyOom, MovableKeys, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Overwrite, Update};
use crate::protocol::spec::{Category, KeyPosition, KeySpec, Pass};
use crate::resp::{Args, Encoder, parse_double, parse_double_leniently};

const READ: &[KeyFlag] = &[KeyFlag::ReadOnly, Access];
const SOURCE: KeySpec = KeySpec::at(1, READ);
const PATTERNS: KeySpec = KeySpec::new(KeyPosition::Unknown, READ)
    .notes("BY and GET make the names of keys from the elements");
const DESTINATION: KeySpec = KeySpec::new(KeyPosition::SortDestination, &[Overwrite, Update])
    .notes("STORE may be anywhere among the options");

const fn row(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -2, handler)
        .category(Category::Set)
        .category(Category::SortedSet)
        .category(Category::List)
        .category(Category::Dangerous)
        .pass(|_| Some(Pass::All))
}

pub const COMMANDS: &[Command] = &[
    row("sort", |ctx, args| sort(ctx, args, true))
        .flags(&[Write, DenyOom, MovableKeys])
        .keys(&[SOURCE, PATTERNS, DESTINATION])
        .docs("1.0.0", "key [BY by-pattern] [LIMIT offset count] [GET get-pattern] [ASC|DESC] [ALPHA] [STORE destination]", "Sorts a list, set or sorted set, and returns or stores the result."),
    row("sort_ro", |ctx, args| sort(ctx, args, false))
        .long_reply()
        .flags(&[ReadOnly, MovableKeys])
        .keys(&[SOURCE, PATTERNS])
        .docs("7.0.0", "key [BY by-pattern] [LIMIT offset count] [GET get-pattern] [ASC|DESC] [ALPHA]", "Sorts a list, set or sorted set, and returns the result."),
];

fn sort(ctx: &mut Context<'_>, args: Args<'_>, may_store: bool) -> CommandResult {
    let (mut sort, destination) = parse(args.skip(2), may_store, may_read_any_key(ctx, args))?;
    if ctx.client.is_source {
        // Older releases take more for a number, such as an empty string.
        sort.number = sort.number.and(Some(parse_double_leniently));
    }
    sort.is_repeatable = ctx.client.is_in_script;
    sort.reports_misses = ctx.client.settings.notifies_misses;
    let Some(destination) = destination else {
        let sorted = ctx.database().sort(args.at(1), &sort)?;
        ctx.reply.array(sorted.len());
        return ctx.reply.long(sorted);
    };
    let count = ctx.database().sort_into(args.at(1), &sort, destination)?;
    ctx.reply.count(count);
    Ok(())
}

/// Patterns can name any key, so only a user who may read them all may use one.
fn may_read_any_key(ctx: &Context<'_>, args: Args<'_>) -> bool {
    let user = ctx.client.login.account().user();
    ctx.client.is_source
        || ctx.table.find(args.at(0)).is_some_and(|row| user.may_run_on_any_key(row, row.id, args))
}

/// Returns the sort, and the key to store its result in.
fn parse(
    mut args: Args<'_>,
    may_store: bool,
    may_read_any_key: bool,
) -> CommandResult<(Sort<'_>, Option<&[u8]>)> {
    let (mut sort, mut destination) = (Sort::new(parse_double), None);
    let check_rights = |option| match may_read_any_key {
        true => Ok(()),
        false => Err(CommandError::formatted(format!(
            "ERR {option} option of SORT denied due to insufficient ACL permissions."
        ))),
    };
    while !args.is_empty() {
        let has_value = args.len() > 1;
        let values = if args.is(0, "ASC") || args.is(0, "DESC") {
            sort.is_descending = args.is(0, "DESC");
            0
        } else if args.is(0, "ALPHA") {
            sort.number = None;
            0
        } else if args.is(0, "LIMIT") && args.len() > 2 {
            sort.offset = usize::try_from(integer(args.at(1))?).unwrap_or(0);
            sort.count = usize::try_from(integer(args.at(2))?).unwrap_or(usize::MAX);
            2
        } else if args.is(0, "STORE") && has_value && may_store {
            destination = Some(args.at(1));
            1
        } else if args.is(0, "BY") && has_value {
            match SortPattern::parse(args.at(1)) {
                pattern @ SortPattern::Key { .. } => {
                    check_rights("BY")?;
                    sort.by = pattern;
                }
                _ => sort.keeps_order = true,
            }
            1
        } else if args.is(0, "GET") && has_value {
            check_rights("GET")?;
            sort.get.push(SortPattern::parse(args.at(1)));
            1
        } else {
            return Err(CommandError::SYNTAX);
        };
        args = args.skip(1 + values);
    }
    Ok((sort, destination))
}

impl LongReply for Sorted {
    fn is_resident(&self) -> bool {
        true
    }

    fn memory_bytes(&self) -> usize {
        Sorted::memory_bytes(self)
    }

    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        Ok(self.next_value().map(|value| out.bulk_or_null(value)).is_some())
    }
}
