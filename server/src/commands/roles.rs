//! ROLE, READONLY and READWRITE.

use thalweg::mirror::Status;

use super::command::Command;
use super::context::Context;
use crate::config::Address;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category::{Admin, Connection, Dangerous};
use crate::protocol::spec::Flag::{Fast, Loading, NoScript, Stale};
use crate::replication::Topology;
use crate::resp::Args;
use crate::state::LinkState;

pub const COMMANDS: &[Command] = &[
    Command::new("role", 1, role)
        .flags(&[NoScript, Loading, Stale, Fast])
        .category(Admin)
        .category(Dangerous)
        .docs("2.8.12", "", "Says whether this daemon leads, and who follows whom."),
    Command::new("readonly", 1, |ctx, _| set_read_only(ctx, true))
        .flags(&[Loading, Stale, Fast])
        .category(Connection)
        .docs("3.0.0", "", "Makes this connection read from this member, which may be behind."),
    Command::new("readwrite", 1, |ctx, _| set_read_only(ctx, false))
        .flags(&[Loading, Stale, Fast])
        .category(Connection)
        .docs("3.0.0", "", "Makes this connection use the leader again."),
];

fn role(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    // In a replica set, clients need ROLE to find the leader, whether or not that follows Redis.
    if ctx.server.replica_set.is_none()
        && let Some(Status { record, .. }) = ctx.session.mirror_status(0)?
        && let Some(source) = Address::parse(&record.source).filter(|_| record.phase.is_following())
    {
        let (state, offset) = match ctx.server.following.link().state {
            LinkState::Up => ("connected", record.position.offset.cast_signed()),
            LinkState::Syncing => ("sync", -1),
            LinkState::Down | LinkState::Halted => ("connect", -1),
        };
        ctx.reply.array(5);
        ctx.reply.bulk("slave");
        ctx.reply.bulk(source.host);
        ctx.reply.count(source.port);
        ctx.reply.bulk(state);
        ctx.reply.integer(offset);
        return Ok(());
    }
    let (topology, reply) = (ctx.server.topology(), &mut *ctx.reply);
    reply.array(if topology.leads { 3 } else { 5 });
    reply.bulk(Topology::role(topology.leads));
    if topology.leads {
        reply.count(topology.offset);
        reply.array(topology.reachable_followers().count());
        for follower in topology.reachable_followers() {
            let (port, offset) = (follower.address.port.to_string(), follower.offset.to_string());
            reply.bulks([&follower.address.host, &port, &offset].into_iter());
        }
        return Ok(());
    }
    let (host, port) = topology.leader_host_and_port();
    reply.bulk(host);
    reply.count(port);
    reply.bulk(match &topology.leader {
        None => "connect",
        Some(_) if topology.is_being_seeded => "sync",
        Some(_) => "connected",
    });
    reply.count(topology.offset);
    Ok(())
}

fn set_read_only(ctx: &mut Context<'_>, is_read_only: bool) -> CommandResult {
    let Some(set) = &ctx.server.replica_set else {
        return Err(CommandError::new("ERR This instance has cluster support disabled"));
    };
    if ctx.client.is_in_script {
        return Err(CommandError::new("ERR This Redis command is not allowed from script"));
    }
    if !is_read_only && !set.leads() && !ctx.client.watched.is_empty() {
        return Err(CommandError::new(
            "ERR the leader cannot take over what this member watches; send UNWATCH first",
        ));
    }
    ctx.client.route.is_read_only = is_read_only;
    ctx.reply.ok();
    Ok(())
}
