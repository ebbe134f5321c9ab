//! XACK, XNACK and XPENDING.

use thalweg::{Id, PendingEntry, PendingQuery, PendingSummary, Release, ReleaseOptions};

use super::errors::{group_first, no_key_or_group, unless_missing};
use super::{arguments, encode, ids};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer, integer_or};
use crate::resp::{Args, Encoder};

pub fn xack(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(1)).group(args.at(2));
    let outcome =
        group_first(&group, ids::all_exact(args.skip(3))).and_then(|ids| Ok(group.ack(ids)?));
    context.reply.count(unless_missing(outcome)?.unwrap_or(0));
    Ok(())
}

pub fn xnack(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(1)).group(args.at(2));
    let released = group_first(&group, parse_release(args.skip(3)))
        .and_then(|(ids, options)| Ok(group.release_with(ids, &options)?))
        .map_err(|error| no_key_or_group(error, args.at(1), args.at(2)))?;
    context.reply.count(released.count());
    Ok(())
}

fn parse_release(args: Args<'_>) -> CommandResult<(Vec<Id>, ReleaseOptions)> {
    let modes = [("SILENT", Release::Silent), ("FAIL", Release::Fail), ("FATAL", Release::Fatal)];
    let (_, reason) = modes
        .into_iter()
        .find(|(name, _)| args.is(0, name))
        .ok_or(CommandError::new("ERR mode must be SILENT, FAIL, or FATAL"))?;
    let (mut options, mut listed) = (ReleaseOptions::new(reason), None);
    let mut rest = args.skip(1);
    while !rest.is_empty() {
        if rest.is(0, "IDS") && rest.len() > 1 {
            const BAD_COUNT: &str = "ERR numids must be a positive integer";
            // Unlike XDELEX, this takes no count beyond 32 bits.
            i32::try_from(integer_or(rest.at(1), BAD_COUNT)?)
                .map_err(|_| CommandError::new(BAD_COUNT))?;
            let (block, after) = arguments::ids_block(
                rest.skip(1),
                BAD_COUNT,
                "ERR number of IDs doesn't match numids",
            )?;
            (listed, rest) = (Some(block), after);
        } else if rest.is(0, "RETRYCOUNT") && rest.len() > 1 {
            let count =
                arguments::unsigned(rest.at(1), "ERR Invalid RETRYCOUNT value, must be >= 0")?;
            (options, rest) = (options.deliveries(count), rest.skip(2));
        } else if rest.is(0, "FORCE") {
            (options, rest) = (options.force(), rest.skip(1));
        } else {
            return Err(CommandError::quoting("ERR Unrecognized XNACK option '{}'", &[rest.at(0)]));
        }
    }
    let listed = listed.ok_or(CommandError::new("ERR syntax error, expected IDS keyword"))?;
    Ok((ids::all_exact(listed)?, options))
}

pub fn xpending(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let group = context.stream(args.at(1)).group(args.at(2));
    let no_group = |error| no_key_or_group(error, args.at(1), args.at(2));
    match args.skip(3).len() {
        0 => write_summary(context.reply, &group.pending_summary().map_err(no_group)?),
        3..=6 => write_rows(
            context.reply,
            &group.pending(&parse_query(args.skip(3))?).map_err(no_group)?,
        ),
        _ => return Err(CommandError::SYNTAX),
    }
    Ok(())
}

/// `[IDLE ms] start end count [consumer]`. Redis ignores what follows the consumer.
fn parse_query(mut rest: Args<'_>) -> CommandResult<PendingQuery> {
    let mut min_idle_ms = 0;
    if rest.is(0, "IDLE") {
        (min_idle_ms, rest) = (integer(rest.at(1))?, rest.skip(2));
    }
    let count = arguments::count(rest.get(2).ok_or(CommandError::SYNTAX)?)?;
    let query = PendingQuery::new(count)
        .range(ids::range(rest.at(0), rest.at(1))?)
        .min_idle(arguments::duration(min_idle_ms));
    Ok(match rest.get(3) {
        Some(consumer) => query.consumer(consumer),
        None => query,
    })
}

fn write_summary(out: &mut Encoder, summary: &PendingSummary) {
    out.array(4);
    out.count(summary.count);
    encode::or_null(out, summary.first, encode::id);
    encode::or_null(out, summary.last, encode::id);
    if summary.count == 0 {
        return out.null_array();
    }
    out.array(summary.consumers.len());
    for (name, count) in &summary.consumers {
        out.array(2);
        out.bulk(name);
        out.bulk(itoa::Buffer::new().format(*count));
    }
}

fn write_rows(out: &mut Encoder, rows: &[PendingEntry]) {
    out.array(rows.len());
    for row in rows {
        out.array(4);
        encode::id(out, row.id);
        out.bulk(row.consumer.as_deref().unwrap_or_default());
        encode::milliseconds(out, row.consumer.is_some().then_some(row.idle));
        out.count(row.deliveries);
    }
}
