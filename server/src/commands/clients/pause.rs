//! CLIENT PAUSE and UNPAUSE.

use std::time::Instant;

use crate::commands::context::Context;
use crate::commands::streams::parse_timeout;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;
use crate::state::{Blocked, PauseScope};

pub fn pause(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let scope = if args.len() > 4 {
        return Err(CommandError::subcommand_syntax("CLIENT", args.at(1)));
    } else if args.len() == 3 || args.is(3, "ALL") {
        PauseScope::All
    } else if args.is(3, "WRITE") {
        PauseScope::Writes
    } else {
        return Err(CommandError::new("ERR CLIENT PAUSE mode must be WRITE or ALL"));
    };
    let until = Instant::now().checked_add(parse_timeout(args.at(2))?.unwrap_or_default());
    let until = until.ok_or(CommandError::new("ERR timeout is out of range"))?;
    ctx.server.pause.begin(scope, until, ctx.store);
    let is_quiet = ctx.client.on_network_thread && !ctx.server.pause.has_running_writes();
    // Inside EXEC, the other writes may be waiting for this very transaction.
    if is_quiet || !ctx.may_block() {
        ctx.reply.ok();
        return Ok(());
    }
    // The reply says that the data has stopped changing. A script, a long EXEC or a write that
    // reads the disk may still be running, so it waits for those.
    let server = ctx.server.clone();
    let finished = async move { server.pause.writes_finished().await };
    ctx.client.is_blocked = true;
    ctx.client.handle.block(Blocked::until(finished, None, |reply| reply.ok()));
    Ok(())
}

pub fn unpause(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.server.pause.end();
    ctx.reply.ok();
    Ok(())
}
