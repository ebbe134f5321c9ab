//! Unions, intersections and differences of sets.

use thalweg::collections::Operator;

use crate::commands::context::Context;
use crate::commands::values::members;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn combine(ctx: &mut Context<'_>, args: Args<'_>, operator: Operator) -> CommandResult {
    let operands = ctx.database().set_operands(args.skip(1).iter())?;
    members::choose_thread(ctx, &operands, operator)?;
    members::set(ctx.reply, operands.combine(operator))
}

pub fn store(ctx: &mut Context<'_>, args: Args<'_>, operator: Operator) -> CommandResult {
    let set = ctx.database().set(args.at(1)).reporting_misses(ctx.client.settings.notifies_misses);
    let len = set.store(operator, args.skip(2).iter())?;
    ctx.reply.count(len);
    Ok(())
}

pub fn sintercard(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    const NO_KEYS: &str = "ERR numkeys should be greater than 0";
    let (count, rest) = (members::count_or(args.at(1), NO_KEYS)?, args.skip(2));
    if count == 0 {
        return Err(CommandError::new(NO_KEYS));
    } else if count > rest.len() {
        return Err(CommandError::new("ERR Number of keys can't be greater than number of args"));
    }
    let limit = members::cardinality_limit(rest.skip(count))?;
    let operands = ctx.database().set_operands(rest.take(count).iter())?;
    members::choose_thread(ctx, &operands, Operator::Intersection)?;
    ctx.reply.count(operands.count_common(limit));
    Ok(())
}
