//! Unions, intersections and differences of sorted sets.
//!
//! Redis checks the count of keys, then the keys' types, then the options.

use thalweg::collections::{Aggregate, Operator, Weighting};

use crate::commands::context::Context;
use crate::commands::values::members;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::{Args, parse_double};

pub fn combine(ctx: &mut Context<'_>, args: Args<'_>, operator: Operator) -> CommandResult {
    let (keys, rest) = split_keys(args, 1)?;
    let operands = ctx.database().scored_operands(keys.iter())?;
    let (weighting, with_scores) = parse_options(rest, keys.len(), operator, true)?;
    members::choose_thread(ctx, &operands, operator)?;
    members::array(ctx.reply, operands.combine_scores(operator, &weighting)?, with_scores)
}

pub fn store(ctx: &mut Context<'_>, args: Args<'_>, operator: Operator) -> CommandResult {
    let (keys, rest) = split_keys(args, 2)?;
    let options = parse_options(rest, keys.len(), operator, false);
    if options.is_err() {
        ctx.database().scored_operands(keys.iter())?;
    }
    let set =
        ctx.database().sorted_set(args.at(1)).reporting_misses(ctx.client.settings.notifies_misses);
    let len = set.store(operator, keys.iter(), &options?.0)?;
    ctx.reply.count(len);
    Ok(())
}

pub fn zintercard(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (keys, rest) = split_keys(args, 1)?;
    let operands = ctx.database().scored_operands(keys.iter())?;
    let limit = members::cardinality_limit(rest)?;
    members::choose_thread(ctx, &operands, Operator::Intersection)?;
    ctx.reply.count(operands.count_common(limit));
    Ok(())
}

/// The keys that the argument at `index` counts, and what follows them.
fn split_keys(args: Args<'_>, index: usize) -> CommandResult<(Args<'_>, Args<'_>)> {
    let rest = args.skip(index + 1);
    match usize::try_from(integer(args.at(index))?) {
        Ok(0) | Err(_) => Err(CommandError::quoting(
            "ERR at least 1 input key is needed for '{}' command",
            &[&args.at(0).to_ascii_lowercase()],
        )),
        Ok(count) if count > rest.len() => Err(CommandError::SYNTAX),
        Ok(count) => Ok((rest.take(count), rest.skip(count))),
    }
}

/// Also says whether scores are wanted.
fn parse_options(
    mut rest: Args<'_>,
    keys: usize,
    operator: Operator,
    may_want_scores: bool,
) -> CommandResult<(Weighting, bool)> {
    let (mut weighting, mut with_scores) = (Weighting::default(), false);
    let may_weigh = operator != Operator::Difference;
    while !rest.is_empty() {
        if may_weigh && rest.is(0, "WEIGHTS") && rest.len() > keys {
            let weights = rest.skip(1).take(keys).iter().map(parse_double).collect::<Option<_>>();
            weighting.weights =
                weights.ok_or(CommandError::new("ERR weight value is not a float"))?;
            rest = rest.skip(keys);
        } else if may_weigh && rest.is(0, "AGGREGATE") {
            rest = rest.skip(1);
            let words = [
                ("SUM", Aggregate::Sum),
                ("MIN", Aggregate::Min),
                ("MAX", Aggregate::Max),
                ("COUNT", Aggregate::Count),
            ];
            let named = words.into_iter().find(|(word, _)| rest.is(0, word));
            weighting.aggregate = named.ok_or(CommandError::SYNTAX)?.1;
        } else if may_want_scores && rest.is(0, "WITHSCORES") {
            with_scores = true;
        } else {
            return Err(CommandError::SYNTAX);
        }
        rest = rest.skip(1);
    }
    Ok((weighting, with_scores))
}
