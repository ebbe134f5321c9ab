//! SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE. A checkpoint stands for each file that Redis writes.

use super::command::Command;
use super::context::Context;
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category::{self, Dangerous};
use crate::protocol::spec::Flag::{Admin, Fast, Loading, NoAsyncLoading, NoMulti, NoScript, Stale};
use crate::resp::Args;
use crate::state::SaveKind::{Rewrite, Save};

const SAVING: CommandError = CommandError::new("ERR Background save already in progress");
const REWRITING: CommandError =
    CommandError::new("ERR Background append only file rewriting already in progress");
const MUST_SCHEDULE: CommandError = CommandError::new(
    "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in \
     order to schedule a BGSAVE whenever possible.",
);

pub const COMMANDS: &[Command] = &[
    Command::new("save", 1, save).flags(&[Admin, NoScript, NoAsyncLoading, NoMulti]).docs(
        "1.0.0",
        "",
        "Makes a checkpoint now. It writes no RDB file.",
    ),
    Command::new("bgsave", -1, bgsave).flags(&[Admin, NoScript, NoAsyncLoading]).docs(
        "1.0.0",
        "[SCHEDULE]",
        "Makes a checkpoint in the background. It writes no RDB file.",
    ),
    Command::new("bgrewriteaof", 1, bgrewriteaof).flags(&[Admin, NoScript, NoAsyncLoading]).docs(
        "1.0.0",
        "",
        "Makes a checkpoint in the background, which releases the commit log.",
    ),
    Command::new("lastsave", 1, lastsave)
        .flags(&[Loading, Stale, Fast])
        .category(Category::Admin)
        .category(Dangerous)
        .tips(&["nondeterministic_output"])
        .docs("1.0.0", "", "Gives the Unix time of the last SAVE or BGSAVE, or else of the start."),
];

fn save(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    if ctx.server.saves.status().running() == Some(Save) {
        return Err(SAVING);
    }
    ctx.leave_network_thread()?;
    ctx.server.saves.save(ctx.store)?;
    ctx.reply.ok();
    Ok(())
}

/// Inside EXEC this and the next are only scheduled, since a checkpoint waits for the commit.
fn bgsave(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if args.len() > 1 && !(args.len() == 2 && args.is(1, "SCHEDULE")) {
        return Err(CommandError::SYNTAX);
    }
    let is_in_exec = ctx.client.is_in_transaction();
    let may_wait = args.len() == 2 || is_in_exec;
    ctx.reply.status(match ctx.server.saves.start(Save, may_wait) {
        Err(Save) => return Err(SAVING),
        Err(Rewrite) if !may_wait => return Err(MUST_SCHEDULE),
        Ok(()) if !is_in_exec => "Background saving started",
        _ => "Background saving scheduled",
    });
    Ok(())
}

fn bgrewriteaof(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.status(match ctx.server.saves.start(Rewrite, true) {
        Err(Rewrite) => return Err(REWRITING),
        Ok(()) if !ctx.client.is_in_transaction() => {
            "Background append only file rewriting started"
        }
        _ => "Background append only file rewriting scheduled",
    });
    Ok(())
}

fn lastsave(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.count(unix_time(ctx.server.saves.status().saved_at).as_secs());
    Ok(())
}
