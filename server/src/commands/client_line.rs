//! The line that describes a client in CLIENT LIST and the ACL log, and the names that it may hold.

use super::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::state::ClientHandle;

/// Names are limited because CLIENT LIST shows every client's in one reply.
const LONGEST_NAME_BYTES: usize = 16 << 10;

/// A value that is safe as one word of CLIENT LIST. `what` starts the error.
pub fn printable_name(value: &[u8], what: &[u8]) -> CommandResult<String> {
    let problem = if !value.iter().all(u8::is_ascii_graphic) {
        "ERR {} cannot contain spaces, newlines or special characters."
    } else if value.len() > LONGEST_NAME_BYTES {
        "ERR {} cannot be longer than 16384 bytes."
    } else {
        return Ok(String::from_utf8_lossy(value).into_owned());
    };
    Err(CommandError::quoting(problem, &[what]))
}

/// The caller's line, without its line break, while it runs `command`.
pub fn describe_client(ctx: &Context<'_>, command: &'static str) -> String {
    describe_caller(ctx, command);
    line(&ctx.client.handle).trim_end().to_owned()
}

/// Updates the caller's own profile, which would otherwise be as old as its last batch of commands.
pub fn describe_caller(ctx: &Context<'_>, command: &'static str) {
    ctx.client.update_profile();
    let mut profile = ctx.client.handle.profile();
    profile.last_command = command;
    profile.last_active = std::time::Instant::now();
}

/// Redis's fields in Redis's order, less those that describe its own buffers.
pub fn line(client: &ClientHandle) -> String {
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
