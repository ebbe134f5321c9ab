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
    // Detaching a store ends the pause, and may have come just before this one began.
    if !ctx.server.store.is_open() {
        ctx.server.pause.end();
    }
    if ctx.may_block() {
        // This connection's earlier writes are over.
        ctx.client.write_under_way = None;
    }
    // Inside EXEC, the other writes may be waiting for this very transaction.
    if !ctx.may_block() || !ctx.server.pause.has_running_writes() {
        ctx.reply.ok();
        return Ok(());
    }
    // The reply says that the data has stopped changing. Writes may still be running on other
    // threads, and a script between its turns, so it waits for those.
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
