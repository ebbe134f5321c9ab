//! REPLICAOF and SLAVEOF. The thread in `following` carries them out.

use thalweg::mirror::Phase;

use super::command::Command;
use super::context::Context;
use crate::client::ErrandOutcome;
use crate::config::Address;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{self, Admin, NoAsyncLoading, NoScript, Stale};
use crate::resp::{Args, parse_integer};
use crate::state::{LinkState, Order};

pub const PARTLY_LOADED: &str = "LOADING only part of the snapshot has been loaded; wait for the \
                                 rest, or send FLUSHALL to discard it and stop following";
const FLAGS: &[Flag] = &[Admin, NoScript, Stale, NoAsyncLoading];

pub const COMMANDS: &[Command] = &[
    Command::new("replicaof", 3, replicaof).flags(FLAGS).docs(
        "5.0.0",
        "host port",
        "Follows a Redis server as a read-only replica; with NO ONE, stops and takes writes.",
    ),
    Command::new("slaveof", 3, replicaof).flags(FLAGS).docs(
        "1.0.0",
        "host port",
        "The old name of REPLICAOF.",
    ),
];

/// An order ends the link, so whatever would change nothing is answered here.
fn replicaof(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let phase = ctx.session.mirror_status(0)?.map(|it| it.record.phase);
    if args.is(1, "NO") && args.is(2, "ONE") {
        return match phase {
            Some(Phase::Waiting | Phase::Streaming) => order(ctx, Order::Promote),
            Some(Phase::Loading) => Err(CommandError::new(PARTLY_LOADED)),
            Some(Phase::Promoted) | None => {
                ctx.reply.ok();
                Ok(())
            }
        };
    }
    let source = parse_address(args)?;
    if source.to_string() == ctx.client.handle.peer.local_address {
        return Err(CommandError::new("ERR that is this daemon's own address"));
    }
    if ctx.server.source().as_ref() == Some(&source)
        && ctx.server.following.link().state != LinkState::Halted
    {
        ctx.reply.status("OK Already connected to specified master");
        return Ok(());
    }
    order(ctx, Order::Follow(source))
}

fn parse_address(args: Args<'_>) -> CommandResult<Address> {
    let port = parse_integer(args.at(2)).filter(|port| (1..=65_535).contains(port));
    let port = port.ok_or(CommandError::new("ERR Invalid master port"))?;
    let host = str::from_utf8(args.at(1)).ok();
    let address = host.and_then(|host| Address::of_host_and_port(host, &port.to_string()));
    address.ok_or(CommandError::new("ERR Invalid master host: give a host name or an IP address"))
}

pub fn order(ctx: &mut Context<'_>, order: Order) -> CommandResult {
    // The order would wait for this very transaction.
    if ctx.client.is_in_transaction() {
        return Err(CommandError::new("ERR Command not allowed inside a transaction"));
    }
    if !ctx.server.following.has_thread() {
        return Err(CommandError::new("ERR this process cannot follow a server"));
    }
    let server = ctx.server.clone();
    ctx.client.errand = Some(Box::pin(async move {
        match server.following.order(order).await {
            Ok(Ok(())) => ErrandOutcome::Done,
            Ok(Err(line)) => ErrandOutcome::Refused(line),
            Err(_) => ErrandOutcome::Unknown,
        }
    }));
    Ok(())
}
