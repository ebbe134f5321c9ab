//! The CLIENT command.

mod filter;
mod listing;
mod modes;
mod pause;

use super::client_line::printable_name;
use super::command::{Command, Handler};
use super::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::spec::Category::Connection;
use crate::protocol::spec::Flag::{Admin, Loading, NoScript, Stale};
use crate::protocol::spec::Search;
use crate::resp::Args;

const ON_ALL_NODES: &[&str] = &["request_policy:all_nodes", "response_policy:all_succeeded"];

pub const COMMANDS: &[Command] =
    &[Command::container("client", CLIENT).docs("2.4.0", "", "Describes and manages connections.")];

const CLIENT: &[Command] = &[
    row("client|id", 2, id).docs("5.0.0", "", "Gives this connection's number."),
    row("client|getname", 2, getname).long_reply().docs(
        "2.6.9",
        "",
        "Gives this connection's name.",
    ),
    row("client|setname", 3, setname).tips(ON_ALL_NODES).docs(
        "2.6.9",
        "connection-name",
        "Names this connection.",
    ),
    row("client|setinfo", 4, setinfo).tips(ON_ALL_NODES).docs(
        "7.2.0",
        "<LIB-NAME libname|LIB-VER libver>",
        "Records which library this connection uses.",
    ),
    row("client|info", 2, listing::info).long_reply().tips(&["nondeterministic_output"]).docs(
        "6.2.0",
        "",
        "Describes this connection.",
    ),
    row("client|list", -2, listing::list)
        .search(|args| args.is(2, "TYPE").then_some(Search::Connections))
        .long_reply()
        .flags(&[Admin])
        .tips(&["nondeterministic_output"])
        .docs(
            "2.4.0",
            "[TYPE <NORMAL|PUBSUB>] [ID client-id [client-id ...]]",
            "Describes every connection.",
        ),
    row("client|kill", -3, kill)
        .search(|args| (!filter::names_one(args.skip(2))).then_some(Search::Connections))
        .flags(&[Admin])
        .docs(
            "2.4.0",
            "[ip:port] [ID client-id] [TYPE <NORMAL|PUBSUB>] [USER username] [ADDR ip:port] \
         [LADDR ip:port] [SKIPME <YES|NO>] [MAXAGE seconds]",
            "Closes the connections that match.",
        ),
    row("client|unblock", -3, unblock).flags(&[Admin]).docs(
        "5.0.0",
        "client-id [TIMEOUT|ERROR]",
        "Ends another connection's blocked read.",
    ),
    row("client|pause", -3, pause::pause).flags(&[Admin]).docs(
        "3.0.0",
        "timeout [WRITE|ALL]",
        "Holds back all commands, or those that write, for so many milliseconds.",
    ),
    row("client|unpause", 2, pause::unpause).flags(&[Admin]).docs("6.2.0", "", "Ends a pause."),
    row("client|reply", 3, modes::reply).docs(
        "3.2.0",
        "<ON|OFF|SKIP>",
        "Turns this connection's replies on or off, or skips the next.",
    ),
    row("client|no-evict", 3, modes::no_evict).flags(&[Admin]).docs(
        "7.0.0",
        "<ON|OFF>",
        "Sets a flag in CLIENT LIST. No connection is evicted in any case.",
    ),
    row("client|no-touch", 3, modes::no_touch).docs(
        "7.2.0",
        "<ON|OFF>",
        "Keeps the connection's reads from ending keys' idle times.",
    ),
    Command::help("client|help", "5.0.0").category(Connection),
];

const fn row(name: &'static str, arity: i32, handler: Handler) -> Command {
    let command = Command::new(name, arity, handler).category(Connection);
    command.flags(&[NoScript, Loading, Stale])
}

fn id(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.reply.count(ctx.client.handle.id);
    Ok(())
}

fn getname(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let profile = ctx.client.handle.profile();
    (ctx.reply).bulk_or_null(Some(&profile.name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setname(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.client.handle.profile().name = printable_name(args.at(2), b"Client names")?;
    ctx.reply.ok();
    Ok(())
}

fn setinfo(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let mut profile = ctx.client.handle.profile();
    let field = if args.is(2, "LIB-NAME") {
        &mut profile.library_name
    } else if args.is(2, "LIB-VER") {
        &mut profile.library_version
    } else {
        return Err(CommandError::quoting("ERR Unrecognized option '{}'", &[args.at(2)]));
    };
    *field = printable_name(args.at(3), args.at(2))?;
    ctx.reply.ok();
    Ok(())
}

fn kill(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let filter = filter::Filter::parse(ctx, args.skip(2))?;
    ctx.client.update_profile();
    let mut killed = 0;
    filter.for_each(&ctx.server.clients, |client| {
        client.kill();
        killed += 1;
    });
    ctx.client.has_revoked |= killed > 0;
    match (args.len(), killed) {
        (3, 0) => return Err(CommandError::new("ERR No such client")),
        (3, _) => ctx.reply.ok(),
        _ => ctx.reply.integer(killed),
    }
    Ok(())
}

fn unblock(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let refusal = if args.len() > 4 {
        return Err(CommandError::subcommand_syntax("CLIENT", args.at(1)));
    } else if args.len() == 3 || args.is(3, "TIMEOUT") {
        None
    } else if args.is(3, "ERROR") {
        Some(CommandError::new("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
    } else {
        return Err(CommandError::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"));
    };
    let id = u64::try_from(integer(args.at(2))?).ok();
    let client = id.and_then(|id| ctx.server.clients.get(id));
    ctx.reply.flag(client.is_some_and(|client| client.unblock(refusal)));
    Ok(())
}
