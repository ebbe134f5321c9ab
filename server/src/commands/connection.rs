//! PING, ECHO, HELLO, RESET and QUIT.

use std::time::Instant;

use thalweg::mirror::Phase;

use super::auth::sign_in;
use super::command::Command;
use super::context::Context;
use super::handshake::{Hello, NO_HELLO};
use crate::acl::Login;
use crate::protocol::error::{CommandError, CommandResult};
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
    // This lets tests cut a transaction short with a panic. A release build does not have it.
    #[cfg(debug_assertions)]
    if std::env::var_os("TEST_THALWEG_PANIC_ON_ECHO").is_some() {
        panic!("a test asked for this panic");
    }
    ctx.reply.bulk(args.at(1));
    Ok(())
}

fn hello(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hello = Hello::parse(args, ctx.reply.protocol())?;
    if let Some((user, password)) = hello.credentials {
        sign_in(ctx, args.at(0), user, password)?;
    }
    if !ctx.client.login.is_authenticated() {
        return Err(NO_HELLO);
    }
    let leads = ctx.server.replica_set.as_ref().map_or_else(
        || !ctx.store.mirror_phase().is_some_and(Phase::is_following),
        |set| set.leads(),
    );
    let role = if leads { "master" } else { "replica" };
    hello.answer(&ctx.client.handle, ctx.reply, "standalone", Some(role));
    Ok(())
}

fn reset(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.discard_transaction();
    ctx.reply.set_protocol(Protocol::Resp2);
    let client = &mut *ctx.client;
    client.stop_listening(ctx.server);
    client.replies.reset();
    // `auth-timeout` restarts only for a client that was authenticated, so that repeating RESET
    // cannot extend it.
    if client.login.is_authenticated() {
        client.anonymous_since = Instant::now();
    }
    client.login = Login::new(&ctx.server.users);
    client.database = 0;
    (client.route.password, client.route.is_read_only) = (None, false);
    let mut profile = client.handle.profile();
    (profile.protocol, profile.no_evict, profile.no_touch) = (Protocol::Resp2, false, false);
    profile.name.clear();
    ctx.reply.status("RESET");
    Ok(())
}

fn quit(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.client.is_closing = true;
    ctx.reply.ok();
    Ok(())
}
