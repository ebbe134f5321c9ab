//! LPOP, RPOP, ZPOPMIN and ZPOPMAX.

use thalweg::collections::{End, Pop};

use super::encode;
use crate::commands::context::Context;
use crate::commands::values::members::count_or;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn pop_list(ctx: &mut Context<'_>, args: Args<'_>, end: End) -> CommandResult {
    if args.len() > 3 {
        return Err(CommandError::WrongArity);
    }
    let count = optional_count(args)?;
    let pop = Pop::List { end, count: count.unwrap_or(1) };
    match (ctx.database().pop([args.at(1)], pop)?, count) {
        (Some(popped), Some(_)) => encode::nested(ctx.reply, &popped),
        (Some(popped), None) => encode::flat(ctx.reply, &popped),
        (None, Some(_)) => ctx.reply.null_array(),
        (None, None) => ctx.reply.null(),
    }
    Ok(())
}

pub fn pop_sorted_set(ctx: &mut Context<'_>, args: Args<'_>, end: End) -> CommandResult {
    if args.len() > 3 {
        return Err(CommandError::SYNTAX);
    }
    let count = optional_count(args)?;
    let pop = Pop::SortedSet { end, count: count.unwrap_or(1) };
    match ctx.database().pop([args.at(1)], pop)? {
        Some(popped) if count.is_some() && ctx.reply.is_resp3() => {
            encode::nested(ctx.reply, &popped);
        }
        Some(popped) => {
            ctx.reply.array(encode::flat_len(&popped));
            encode::flat(ctx.reply, &popped);
        }
        None => ctx.reply.array(0),
    }
    Ok(())
}

fn optional_count(args: Args<'_>) -> CommandResult<Option<usize>> {
    let count = |arg| count_or(arg, "ERR value is out of range, must be positive");
    args.get(2).map(count).transpose()
}
