//! XSEARCH.

use thalweg::{Id, SearchOptions};

use super::{arguments, encode, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn xsearch(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    context.leave_network_thread()?;
    let range = ids::range(args.at(2), args.at(3))?;
    let (options, is_reverse) = parse_options(args.skip(4))?;
    // XREVRANGE takes its bounds this way round. An empty reply would say that nothing matches.
    if is_reverse
        && range.is_empty()
        && ids::range(args.at(3), args.at(2)).is_ok_and(|swapped| !swapped.is_empty())
    {
        return Err(CommandError::new("ERR the lower bound comes first, also with REV"));
    }
    let page = context.stream(args.at(1)).search(range, &options)?;
    context.reply.array(2);
    // No entry has the ID 0-0, so a search never has to go on from there.
    encode::id(context.reply, page.next.unwrap_or(Id::MIN));
    context.reply.array(page.entries.len());
    page.entries.iter().for_each(|entry| encode::entry(context.reply, entry));
    Ok(())
}

/// The options, and whether REV is among them. Everything after WHERE is a field or a value, so a
/// field may be called `COUNT` or `REV`.
fn parse_options(mut rest: Args<'_>) -> CommandResult<(SearchOptions, bool)> {
    let (mut options, mut is_reverse) = (SearchOptions::new(), false);
    while !rest.is(0, "WHERE") {
        if rest.is(0, "REV") {
            (options, is_reverse, rest) = (options.reverse(), true, rest.skip(1));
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
    let options =
        conditions.pairs().fold(options, |options, (name, value)| options.field(name, value));
    Ok((options, is_reverse))
}
