//! XSEARCH.

use thalweg::{Id, SearchOptions};

use super::{arguments, encode, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn xsearch(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    context.leave_network_thread()?;
    let range = ids::range(args.at(2), args.at(3))?;
    let page = context.stream(args.at(1)).search(range, &parse_options(args.skip(4))?)?;
    context.reply.array(2);
    // No entry has the ID 0-0, so a search never has to go on from there.
    encode::id(context.reply, page.next.unwrap_or(Id::MIN));
    context.reply.array(page.entries.len());
    page.entries.iter().for_each(|entry| encode::entry(context.reply, entry));
    Ok(())
}

/// Everything after WHERE is a field or a value, so a field may be called `COUNT` or `REV`.
fn parse_options(mut rest: Args<'_>) -> CommandResult<SearchOptions> {
    let mut options = SearchOptions::new();
    while !rest.is(0, "WHERE") {
        if rest.is(0, "REV") {
            (options, rest) = (options.reverse(), rest.skip(1));
        } else if rest.is(0, "COUNT") && rest.len() > 1 {
            let count = arguments::count(rest.at(1))?;
            if count == 0 {
                return Err(CommandError::new("ERR COUNT must be > 0"));
            }
            (options, rest) = (options.count(count), rest.skip(2));
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    let conditions = rest.skip(1);
    if conditions.is_empty() || !conditions.len().is_multiple_of(2) {
        return Err(CommandError::new("ERR WHERE takes one or more pairs of a field and a value"));
    }
    Ok(conditions.pairs().fold(options, |options, (name, value)| options.field(name, value)))
}
