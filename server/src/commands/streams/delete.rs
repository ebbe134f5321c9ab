//! XDEL, XDELEX and XACKDEL.

use thalweg::{Deletion, References};

use super::errors::{group_first, stream_first, type_first, unless_missing};
use super::{arguments, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::{Args, Encoder};

pub fn xdel(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let stream = context.stream(args.at(1));
    let outcome = stream_first(&stream, ids::all_exact(args.skip(2)))
        .and_then(|ids| Ok(stream.delete(ids, References::Keep)?));
    let deletions = unless_missing(outcome)?.unwrap_or_default();
    context.reply.count(deletions.iter().filter(|&&each| each == Deletion::Deleted).count());
    Ok(())
}

pub fn xdelex(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let stream = context.stream(args.at(1));
    let (references, listed) = type_first(&stream, parse_policy_and_ids(args.skip(2)))?;
    let outcome = stream_first(&stream, ids::all_exact(listed))
        .and_then(|ids| Ok(stream.delete(ids, references)?));
    write_deletions(context.reply, listed.len(), unless_missing(outcome)?);
    Ok(())
}

pub fn xackdel(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let stream = context.stream(args.at(1));
    let (references, listed) = type_first(&stream, parse_policy_and_ids(args.skip(3)))?;
    let group = stream.group(args.at(2));
    let outcome = group_first(&group, ids::all_exact(listed))
        .and_then(|ids| Ok(group.ack_and_delete(ids, references)?));
    write_deletions(context.reply, listed.len(), unless_missing(outcome)?);
    Ok(())
}

fn parse_policy_and_ids(mut rest: Args<'_>) -> CommandResult<(References, Args<'_>)> {
    let (mut references, mut listed) = (None, None);
    while !rest.is_empty() {
        if let (None, Some(named)) = (references, arguments::references(rest)) {
            (references, rest) = (Some(named), rest.skip(1));
        } else if rest.is(0, "IDS") && rest.len() > 1 {
            let (block, after) = arguments::ids_block(
                rest.skip(1),
                "ERR Number of IDs must be a positive integer",
                "ERR The `numids` parameter must match the number of arguments",
            )?;
            (listed, rest) = (Some(block), after);
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    let listed = listed.ok_or(CommandError::new("ERR IDS option is required"))?;
    Ok((references.unwrap_or_default(), listed))
}

/// `deletions` is `None` if the key or group is missing.
fn write_deletions(out: &mut Encoder, listed: usize, deletions: Option<Vec<Deletion>>) {
    out.array(listed);
    for deletion in deletions.unwrap_or_else(|| vec![Deletion::NotFound; listed]) {
        out.integer(match deletion {
            Deletion::Deleted => 1,
            Deletion::Referenced => 2,
            _ => -1,
        });
    }
}
