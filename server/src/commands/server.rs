//! Commands on the daemon itself.

use std::time::SystemTime;

use super::command::Command;
use super::context::Context;
use super::databases::{ON_ALL_SHARDS, is_flush_mode};
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category::Scripting;
use crate::protocol::spec::Flag::{
    Admin, AllowBusy, Fast, Loading, NoMulti, NoScript, Stale, Write,
};
use crate::resp::Args;

const NO_FUNCTIONS: &str = "Only FLUSH, for test harnesses: there are no functions.";
const NOTHING_TO_FLUSH: &str = "Answers OK: there is nothing to flush.";

pub const COMMANDS: &[Command] = &[
    Command::new("time", 1, time)
        .flags(&[Loading, Stale, Fast])
        .tips(&["nondeterministic_output"])
        .docs("2.6.0", "", "Gives the server's clock, in seconds and microseconds."),
    Command::new("monitor", 1, monitor).flags(&[Admin, NoScript, Loading, Stale]).docs(
        "1.0.0",
        "",
        "Sends a line for each command that runs from now on.",
    ),
    Command::new("shutdown", -1, shutdown)
        .flags(&[Admin, NoScript, Loading, Stale, NoMulti, AllowBusy])
        .docs(
            "1.0.0",
            "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
            "Finishes the replies under way, makes a checkpoint and exits.",
        ),
    Command::container("function", FUNCTION).docs("7.0.0", "", NO_FUNCTIONS),
    Command::container("module", MODULE).docs("4.0.0", "", "Only LIST: no module can be loaded."),
];

const MODULE: &[Command] = &[
    Command::new("module|list", 2, module_list)
        .flags(&[Admin, NoScript])
        .tips(&["nondeterministic_output_order"])
        .docs("4.0.0", "", "Lists the loaded modules, of which there are none."),
    Command::help("module|help", "5.0.0"),
];

const FUNCTION: &[Command] = &[
    Command::new("function|flush", -2, function_flush)
        .flags(&[Write, NoScript])
        .category(Scripting)
        .tips(ON_ALL_SHARDS)
        .docs("7.0.0", "[ASYNC|SYNC]", NOTHING_TO_FLUSH),
    Command::help("function|help", "7.0.0").category(Scripting),
];

fn time(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let now = unix_time(SystemTime::now());
    let parts = [now.as_secs().to_string(), now.subsec_micros().to_string()];
    ctx.reply.bulks(parts.iter());
    Ok(())
}

fn monitor(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    if !ctx.may_block() {
        return Err(CommandError::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // As in Redis, a second MONITOR has no reply.
    if !std::mem::replace(&mut ctx.client.is_monitor, true) {
        ctx.server.monitors.add(&ctx.client.handle);
        ctx.reply.ok();
    }
    Ok(())
}

fn module_list(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.array(0);
    Ok(())
}

/// Every form stops in the same safe way. As in Redis, success has no reply.
fn shutdown(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let has = |option| (1..args.len()).any(|at| args.is(at, option));
    let is_known =
        |at| ["NOSAVE", "SAVE", "NOW", "FORCE", "ABORT"].iter().any(|option| args.is(at, option));
    let has_other_than_abort = (1..args.len()).any(|at| !args.is(at, "ABORT"));
    if !(1..args.len()).all(is_known)
        || (has("SAVE") && has("NOSAVE"))
        || (has("ABORT") && has_other_than_abort)
    {
        return Err(CommandError::SYNTAX);
    }
    if has("ABORT") {
        return Err(CommandError::new("ERR No shutdown in progress."));
    }
    if ctx.client.route.is_relayed_here {
        // The client has connected to another member, and would not expect this one to stop.
        return Err(CommandError::new(
            "ERR this connection is relayed to the leader; send SHUTDOWN on a new one",
        ));
    }
    ctx.client.is_closing = true;
    ctx.server.shutdown.request();
    Ok(())
}

fn function_flush(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if args.len() > 3 {
        return Err(CommandError::subcommand_syntax("FUNCTION", args.at(1)));
    }
    if !is_flush_mode(args.skip(2)) {
        return Err(CommandError::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    ctx.reply.ok();
    Ok(())
}
