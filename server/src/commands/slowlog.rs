//! SLOWLOG.

use super::command::Command;
use super::context::Context;
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{self, Admin, Loading, Stale};
use crate::resp::{Args, parse_integer};

const ADMIN: &[Flag] = &[Admin, Loading, Stale];

pub const COMMANDS: &[Command] =
    &[Command::container("slowlog", SUBCOMMANDS).docs("2.2.12", "", "Shows slow commands.")];

const SUBCOMMANDS: &[Command] = &[
    Command::new("slowlog|get", -2, get)
        .long_reply()
        .flags(ADMIN)
        .tips(&["request_policy:all_nodes", "nondeterministic_output"])
        .docs("2.2.12", "[count]", "Shows the newest slow commands: 10 by default, all for -1."),
    Command::help("slowlog|help", "6.2.0"),
    Command::new("slowlog|len", 2, len)
        .flags(ADMIN)
        .tips(&["request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"])
        .docs("2.2.12", "", "Counts the slow commands that are kept."),
    Command::new("slowlog|reset", 2, reset)
        .flags(ADMIN)
        .tips(&["request_policy:all_nodes", "response_policy:all_succeeded"])
        .docs("2.2.12", "", "Forgets the slow commands."),
];

fn get(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let count = match (args.len(), parse_integer(args.at(2))) {
        (2, _) => 10,
        (3, Some(count)) if count >= -1 => usize::try_from(count).unwrap_or(usize::MAX),
        (3, _) => {
            return Err(CommandError::new("ERR count should be greater than or equal to -1"));
        }
        _ => return Err(CommandError::subcommand_syntax("SLOWLOG", args.at(1))),
    };
    let commands = ctx.server.slowlog.newest(count);
    ctx.reply.array(commands.len());
    for command in commands {
        ctx.reply.array(6);
        ctx.reply.count(command.id);
        ctx.reply.count(unix_time(command.at).as_secs());
        ctx.reply.count(command.took.as_micros());
        ctx.reply.bulks(command.args.args().iter());
        ctx.reply.bulk(command.client_address);
        ctx.reply.bulk(command.client_name);
    }
    Ok(())
}

fn len(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.count(ctx.server.slowlog.count());
    Ok(())
}

fn reset(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.server.slowlog.clear();
    ctx.reply.ok();
    Ok(())
}
