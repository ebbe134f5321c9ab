//! The pushes, LSET, LINSERT, LREM and LTRIM.

use thalweg::collections::{End, Inserted};

use super::directed_count;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::Args;

pub fn lpush(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    push(ctx, args, End::Front)
}

pub fn rpush(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    push(ctx, args, End::Back)
}

pub fn lpushx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    push_if_exists(ctx, args, End::Front)
}

pub fn rpushx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    push_if_exists(ctx, args, End::Back)
}

fn push(ctx: &mut Context<'_>, args: Args<'_>, end: End) -> CommandResult {
    let count = ctx.database().list(args.at(1)).push(end, args.skip(2).iter())?;
    ctx.reply.count(count);
    Ok(())
}

fn push_if_exists(ctx: &mut Context<'_>, args: Args<'_>, end: End) -> CommandResult {
    let count = ctx.database().list(args.at(1)).push_if_exists(end, args.skip(2).iter())?;
    ctx.reply.count(count);
    Ok(())
}

pub fn lset(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let list = ctx.database().list(args.at(1));
    let index = match integer(args.at(2)) {
        // Redis looks for the list before it reads the index.
        Err(_) if list.count()? == 0 => return Err(CommandError::NO_SUCH_KEY),
        index => index?,
    };
    match list.set(index, args.at(3)) {
        Ok(true) => ctx.reply.ok(),
        Ok(false) => return Err(CommandError::new("ERR index out of range")),
        Err(thalweg::Error::NoSuchKey(_)) => return Err(CommandError::NO_SUCH_KEY),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

pub fn linsert(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let side = if args.is(2, "BEFORE") {
        End::Front
    } else if args.is(2, "AFTER") {
        End::Back
    } else {
        return Err(CommandError::SYNTAX);
    };
    match ctx.database().list(args.at(1)).insert(side, args.at(3), args.at(4))? {
        Inserted::Length(len) => ctx.reply.count(len),
        Inserted::NoList => ctx.reply.integer(0),
        Inserted::NoPivot => ctx.reply.integer(-1),
    }
    Ok(())
}

pub fn lrem(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (from, count) = directed_count(args.at(2))?;
    let count = if count == 0 { usize::MAX } else { count };
    let count = ctx.database().list(args.at(1)).remove(args.at(3), from, count)?;
    ctx.reply.count(count);
    Ok(())
}

pub fn ltrim(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (start, stop) = (integer(args.at(2))?, integer(args.at(3))?);
    ctx.database().list(args.at(1)).trim(start, stop)?;
    ctx.reply.ok();
    Ok(())
}
