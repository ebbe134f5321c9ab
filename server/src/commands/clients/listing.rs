//! CLIENT INFO and CLIENT LIST.

use std::collections::HashMap;

use super::filter::Kind;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::resp::Args;
use crate::state::ClientHandle;

pub fn info(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    describe_caller(ctx, "client|info");
    ctx.reply.text(line(&ctx.client.handle));
    Ok(())
}

pub fn list(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    describe_caller(ctx, "client|list");
    let mut lines = String::new();
    if args.len() > 3 && args.is(2, "ID") {
        let mut mentions = HashMap::new();
        for id in args.skip(3).iter() {
            let id = u64::try_from(integer_or(id, "ERR Invalid client ID")?).ok();
            let Some(client) = id.and_then(|id| ctx.server.clients.get(id)) else {
                continue;
            };
            // A line can be thousands of times the size of its ID.
            if *mentions.entry(client.id).and_modify(|times| *times += 1).or_insert(1) > 8 {
                return Err(CommandError::new("ERR CLIENT LIST names a client at most 8 times"));
            }
            lines += &line(&client);
        }
    } else {
        let kind = match args.len() {
            2 => None,
            4 if args.is(2, "TYPE") => Some(Kind::parse(args.at(3))?),
            _ => return Err(CommandError::SYNTAX),
        };
        ctx.server.clients.for_each(|client| {
            if kind.is_none_or(|kind| kind == Kind::of(client)) {
                lines += &line(client);
            }
        });
    }
    ctx.reply.text(lines);
    Ok(())
}

/// The caller's line, without its line break, while it runs `command`.
pub fn describe_client(ctx: &Context<'_>, command: &'static str) -> String {
    describe_caller(ctx, command);
    line(&ctx.client.handle).trim_end().to_owned()
}

/// Updates the caller's own profile, which would otherwise be as old as its last batch of commands.
fn describe_caller(ctx: &Context<'_>, command: &'static str) {
    ctx.client.update_profile();
    let mut profile = ctx.client.handle.profile();
    profile.last_command = command;
    profile.last_active = std::time::Instant::now();
}

/// Redis's fields in Redis's order, less those that describe its own buffers.
fn line(client: &ClientHandle) -> String {
    let is_blocked = client.blocked_until().is_some();
    let (messages, message_bytes) = client.backlog();
    let (peer, profile) = (&client.peer, client.profile());
    let flags = [
        (profile.is_monitor, 'O'),
        (profile.is_subscribed(), 'P'),
        (profile.queued.is_some(), 'x'),
        (is_blocked || profile.is_postponed, 'b'),
        (peer.is_unix, 'U'),
        (profile.no_evict, 'e'),
        (profile.no_touch, 'T'),
    ];
    let flags: String = flags.iter().filter_map(|&(is_set, flag)| is_set.then_some(flag)).collect();
    let memory =
        profile.input_capacity + profile.reply_capacity + profile.queued_bytes + message_bytes;
    let fields: &[(&str, &dyn std::fmt::Display)] = &[
        ("id", &client.id),
        ("addr", &peer.address),
        ("laddr", &peer.local_address),
        ("fd", &peer.descriptor),
        ("name", &profile.name),
        ("age", &client.connected_at.elapsed().as_secs()),
        ("idle", &profile.last_active.elapsed().as_secs()),
        ("flags", &if flags.is_empty() { "N" } else { &flags }),
        ("db", &profile.database),
        ("sub", &profile.channels),
        ("psub", &profile.patterns),
        ("ssub", &profile.shard_channels),
        ("multi", &profile.queued.map_or(-1, |queued| queued as i64)),
        ("watch", &profile.watched),
        ("qbuf", &profile.input_bytes),
        ("qbuf-free", &(profile.input_capacity - profile.input_bytes)),
        // Arguments stay in the query buffer.
        ("argv-mem", &0),
        ("multi-mem", &profile.queued_bytes),
        ("rbs", &profile.reply_capacity),
        ("obl", &profile.reply_bytes),
        ("oll", &messages),
        ("omem", &message_bytes),
        ("tot-mem", &memory),
        ("events", &if profile.reply_bytes > 0 { "rw" } else { "r" }),
        ("cmd", &profile.last_command),
        ("user", &profile.user.escape_ascii()),
        ("redir", &-1),
        ("resp", &(profile.protocol as u8)),
        ("lib-name", &profile.library_name),
        ("lib-ver", &profile.library_version),
        ("tot-net-in", &profile.received_bytes),
        ("tot-net-out", &profile.sent_bytes),
        ("tot-cmds", &profile.commands),
    ];
    let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
    fields.join(" ") + "\n"
}
