//! Setting, incrementing and removing fields.

use thalweg::collections::LongDouble;

use super::hashes;
use crate::commands::context::Context;
use crate::commands::values::strings::{NOT_A_FLOAT, NOT_FINITE, OVERFLOW, worded};
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::Args;

pub fn hset(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let added = set(ctx, args)?;
    ctx.reply.count(added);
    Ok(())
}

pub fn hmset(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    set(ctx, args)?;
    ctx.reply.ok();
    Ok(())
}

fn set(ctx: &Context<'_>, args: Args<'_>) -> CommandResult<u64> {
    if !args.len().is_multiple_of(2) {
        return Err(CommandError::WrongArity);
    }
    Ok(hashes(ctx).set(args.at(1), args.skip(2).pairs(), None)?.unwrap_or(0))
}

pub fn hsetnx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let added = hashes(ctx).set(args.at(1), args.skip(2).pairs(), Some(false))?;
    ctx.reply.flag(added.is_some());
    Ok(())
}

pub fn hincrby(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let sum = hashes(ctx).increment(args.at(1), args.at(2), integer(args.at(3))?);
    let not_an_integer = CommandError::new("ERR hash value is not an integer");
    ctx.reply.integer(worded(sum, not_an_integer, OVERFLOW)?);
    Ok(())
}

pub fn hincrbyfloat(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let by = LongDouble::parse(args.at(3)).ok_or(NOT_A_FLOAT)?;
    if !by.is_finite() {
        return Err(CommandError::new("ERR value is NaN or Infinity"));
    }
    let sum = hashes(ctx).increment(args.at(1), args.at(2), by);
    let not_a_float = CommandError::new("ERR hash value is not a float");
    ctx.reply.bulk(worded(sum, not_a_float, NOT_FINITE)?.to_string());
    Ok(())
}

pub fn hdel(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let removed = hashes(ctx).delete(args.at(1), args.skip(2).iter())?;
    ctx.reply.count(removed);
    Ok(())
}
