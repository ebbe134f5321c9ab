//! PING, ECHO, HELLO, RESET and QUIT.

use std::time::Instant;

use super::auth::sign_in;
use super::clients::printable_name;
use super::command::Command;
use super::context::Context;
use crate::REDIS_VERSION;
use crate::acl::Login;
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::protocol::spec::Category::Connection;
use crate::protocol::spec::Flag::{self, AllowBusy, Fast, Loading, NoAuth, NoScript, Stale};
use crate::resp::{Args, Protocol};

const HANDSHAKE: &[Flag] = &[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy];

pub const COMMANDS: &[Command] = &[
    Command::new("ping", -1, ping)
        .flags(&[Fast])
        .category(Connection)
        .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
        .docs("1.0.0", "[message]", "Checks that the connection works."),
    Command::new("echo", 2, echo).flags(&[Loading, Stale, Fast]).category(Connection).docs(
        "1.0.0",
        "message",
        "Sends the message back.",
    ),
    Command::new("hello", -1, hello).flags(HANDSHAKE).category(Connection).docs(
        "6.0.0",
        "[protover [AUTH username password] [SETNAME clientname]]",
        "Chooses the protocol version and describes the server.",
    ),
    Command::new("reset", 1, reset).flags(HANDSHAKE).category(Connection).docs(
        "6.2.0",
        "",
        "Makes the connection as good as new.",
    ),
    Command::new("quit", -1, quit).flags(HANDSHAKE).category(Connection).docs(
        "1.0.0",
        "",
        "Ends the connection after this reply.",
    ),
];

fn ping(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let is_subscriber = !ctx.client.subscriptions.is_empty() && !ctx.reply.is_resp3();
    match args.get(1) {
        _ if args.len() > 2 => return Err(CommandError::WrongArity),
        _ if is_subscriber => ctx.reply.bulks([b"pong", args.at(1)].into_iter()),
        Some(message) => ctx.reply.bulk(message),
        None => ctx.reply.status("PONG"),
    }
    Ok(())
}

fn echo(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    ctx.reply.bulk(args.at(1));
    Ok(())
}

fn hello(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    const BAD_VERSION: &str = "ERR Protocol version is not an integer or out of range";
    let protocol = match args.get(1).map(|arg| integer_or(arg, BAD_VERSION)).transpose()? {
        None => ctx.reply.protocol(),
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        Some(_) => return Err(CommandError::new("NOPROTO unsupported protocol version")),
    };
    let (mut credentials, mut name) = (None, None);
    let mut options = args.skip(2);
    while let Some(option) = options.get(0) {
        if options.is(0, "AUTH") && options.len() > 2 {
            credentials = Some((options.at(1), options.at(2)));
            options = options.skip(3);
        } else if options.is(0, "SETNAME") && options.len() > 1 {
            name = Some(printable_name(options.at(1), b"Client names")?);
            options = options.skip(2);
        } else {
            return Err(CommandError::quoting("ERR Syntax error in HELLO option '{}'", &[option]));
        }
    }

    if let Some((user, password)) = credentials {
        sign_in(ctx, user, password)?;
    }
    if !ctx.client.login.is_authenticated() {
        return Err(CommandError::new(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        ctx.client.handle.profile().name = name;
    }
    set_protocol(ctx, protocol);

    let reply = &mut *ctx.reply;
    reply.map(7);
    for text in ["server", "redis", "version", REDIS_VERSION, "proto"] {
        reply.bulk(text);
    }
    reply.integer(protocol as i64);
    reply.bulk("id");
    reply.count(ctx.client.handle.id);
    for text in ["mode", "standalone", "role", "master", "modules"] {
        reply.bulk(text);
    }
    reply.array(0);
    Ok(())
}

fn reset(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.discard_transaction();
    set_protocol(ctx, Protocol::Resp2);
    let client = &mut *ctx.client;
    (ctx.server.pubsub).unsubscribe_all(client.handle.id, &mut client.subscriptions);
    // `auth-timeout` restarts only for a client that was authenticated, so that repeating RESET
    // cannot extend it.
    if client.login.is_authenticated() {
        client.anonymous_since = Instant::now();
    }
    client.login = Login::new(&ctx.server.users);
    client.database = 0;
    client.handle.profile().name.clear();
    ctx.reply.status("RESET");
    Ok(())
}

fn quit(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.client.is_closing = true;
    ctx.reply.ok();
    Ok(())
}

fn set_protocol(ctx: &mut Context<'_>, protocol: Protocol) {
    ctx.reply.set_protocol(protocol);
    ctx.client.handle.profile().protocol = protocol;
}
