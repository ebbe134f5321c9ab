//! XLEN, XCOUNT, XRANGE and XREVRANGE.

use super::{arguments, encode, ids};
use crate::client::read_ahead;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn xlen(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let length = context.stream(args.at(1)).len()?;
    context.reply.count(length);
    Ok(())
}

pub fn xcount(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let range = ids::range(args.at(2), args.at(3))?;
    let count = context.stream(args.at(1)).count(range)?;
    context.reply.count(count);
    Ok(())
}

pub fn xrange(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let range = ids::range(args.at(2), args.at(3))?;
    let stream = context.stream(args.at(1));
    match parse_count(args.skip(4))? {
        0 if stream.exists()? => context.reply.null_array(),
        count => {
            let page = stream.first(range.clone(), count)?;
            if context.client.read_ahead.wants_next(args.at(1), *range.start(), count, &page) {
                let database = context.store.database(context.client.database)?;
                read_ahead::fetch_next(database.stream(args.at(1)), range, count);
            }
            encode::entries(context.reply, page)?;
        }
    }
    Ok(())
}

pub fn xrevrange(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let range = ids::range(args.at(3), args.at(2))?;
    let stream = context.stream(args.at(1));
    match parse_count(args.skip(4))? {
        0 if stream.exists()? => context.reply.null_array(),
        count => encode::entries_reversed(context.reply, stream.last(range, count)?)?,
    }
    Ok(())
}

fn parse_count(mut rest: Args<'_>) -> CommandResult<usize> {
    let mut count = usize::MAX;
    while !rest.is_empty() {
        if !rest.is(0, "COUNT") || rest.len() < 2 {
            return Err(CommandError::SYNTAX);
        }
        count = arguments::count(rest.at(1))?;
        rest = rest.skip(2);
    }
    Ok(count)
}
