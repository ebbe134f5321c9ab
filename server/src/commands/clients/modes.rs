//! CLIENT REPLY, NO-EVICT and NO-TOUCH.

use crate::client::replies::ReplyMode;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;

pub fn reply(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let replies = &mut ctx.client.replies;
    replies.mode = match args.is(2, "SKIP") {
        true if replies.mode == ReplyMode::Off => ReplyMode::Off,
        true => ReplyMode::SkipNext,
        false if switch(args)? => ReplyMode::On,
        false => ReplyMode::Off,
    };
    if ctx.client.executing.is_some() {
        // The mode applies from the next request on. Redis leaves replies out of EXEC's array at
        // once, although it has sent its length, and the client then waits for them for ever.
        ctx.reply.ok();
    } else if replies.mode == ReplyMode::On {
        replies.is_muted = false;
        ctx.reply.ok();
    }
    Ok(())
}

pub fn no_evict(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.client.handle.profile().no_evict = switch(args)?;
    ctx.reply.ok();
    Ok(())
}

pub fn no_touch(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.client.handle.profile().no_touch = switch(args)?;
    ctx.reply.ok();
    Ok(())
}

fn switch(args: Args<'_>) -> CommandResult<bool> {
    let is_on = args.is(2, "ON");
    if is_on || args.is(2, "OFF") { Ok(is_on) } else { Err(CommandError::SYNTAX) }
}
