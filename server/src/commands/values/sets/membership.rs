//! The commands on one set, and SMOVE.

use thalweg::collections::Sample;

use crate::commands::context::Context;
use crate::commands::cursors;
use crate::commands::values::members;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn sadd(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let added = ctx.database().set(args.at(1)).add(args.skip(2).iter())?;
    ctx.reply.count(added);
    Ok(())
}

pub fn srem(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let removed = ctx.database().set(args.at(1)).remove(args.skip(2).iter())?;
    ctx.reply.count(removed);
    Ok(())
}

pub fn smove(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let was_member = ctx.database().set(args.at(1)).move_member(args.at(3), args.at(2))?;
    ctx.reply.flag(was_member);
    Ok(())
}

pub fn spop(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let set = ctx.database().set(args.at(1));
    match optional_count(args)? {
        None => members::first(ctx.reply, set.pop(1)?),
        Some(count) => {
            let count = members::count_or(count, "ERR value is out of range, must be positive")?;
            members::set(ctx.reply, set.pop(count)?)
        }
    }
}

pub fn scard(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let len = ctx.database().set(args.at(1)).len()?;
    ctx.reply.count(len);
    Ok(())
}

pub fn sismember(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let is_member = ctx.database().set(args.at(1)).contains(args.at(2))?;
    ctx.reply.flag(is_member);
    Ok(())
}

pub fn smismember(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let answers = ctx.database().set(args.at(1)).contains_each(args.skip(2).iter())?;
    ctx.reply.array(answers.len());
    answers.into_iter().for_each(|is_member| ctx.reply.flag(is_member));
    Ok(())
}

pub fn smembers(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let all = ctx.database().set(args.at(1)).members()?;
    members::set(ctx.reply, all)
}

pub fn srandmember(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let set = ctx.database().set(args.at(1));
    match optional_count(args)? {
        None => members::first(ctx.reply, set.sample(Sample::Distinct(1))?),
        Some(count) => members::array(ctx.reply, set.sample(members::sample(count)?)?, false),
    }
}

pub fn sscan(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let cursor = cursors::parse(args.at(2))?;
    let scanner = ctx.database().set(args.at(1)).scanner()?;
    members::scan(ctx, &scanner, cursor, args.skip(3))
}

fn optional_count(args: Args<'_>) -> CommandResult<Option<&[u8]>> {
    if args.len() > 3 { Err(CommandError::SYNTAX) } else { Ok(args.get(2)) }
}
