//! Parts of strings.

use super::{replies, strings};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::Args;

pub fn strlen(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let len = strings(ctx).len(args.at(1))?;
    ctx.reply.count(len);
    Ok(())
}

pub fn getrange(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (start, end) = (integer(args.at(2))?, integer(args.at(3))?);
    let part = strings(ctx).get_range(args.at(1), start, end)?;
    replies::value(ctx.reply, Some(part))
}

pub fn append(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    write(ctx, args.at(1), None, args.at(2))
}

pub fn setrange(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let offset = usize::try_from(integer(args.at(2))?);
    let offset = offset.map_err(|_| CommandError::new("ERR offset is out of range"))?;
    write(ctx, args.at(1), Some(offset), args.at(3))
}

fn write(ctx: &mut Context<'_>, key: &[u8], offset: Option<usize>, bytes: &[u8]) -> CommandResult {
    const TOO_LONG: &str = "ERR string exceeds maximum allowed size (proto-max-bulk-len)";
    let max_len = ctx.client.settings.limits.proto_max_bulk_len;
    let len = strings(ctx).write(key, offset, bytes, max_len)?;
    ctx.reply.count(len.ok_or(CommandError::new(TOO_LONG))?);
    Ok(())
}
