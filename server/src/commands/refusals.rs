//! Records refusals, and shows them as ACL LOG.

use std::time::SystemTime;

use super::client_line::describe_client;
use super::context::Context;
use super::table::CommandRow;
use crate::acl::{Denial, Reason, Refusal};
use crate::process::clock::unix_time;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::Args;

/// Checks that the connection may run `args`, and records it if not. `request` is the command that
/// the client sent, which may be a script.
#[inline]
pub fn check(
    ctx: &Context<'_>,
    request: &'static str,
    row: &CommandRow,
    args: Args<'_>,
) -> CommandResult {
    ctx.client.login.check(row, row.id, args).inspect_err(|_| record(ctx, request, row, args))
}

/// The same for a command that EXEC has come to, whose error has other words.
#[inline]
pub fn check_queued(ctx: &Context<'_>, row: &CommandRow, args: Args<'_>) -> CommandResult {
    ctx.client.login.check_queued(row, row.id, args).inspect_err(|_| record(ctx, "exec", row, args))
}

/// A missing password is no refusal of a user.
#[cold]
fn record(ctx: &Context<'_>, request: &'static str, row: &CommandRow, args: Args<'_>) {
    let login = &ctx.client.login;
    if !login.is_authenticated() {
        return;
    }
    let checked = login.account().user().check(row, row.id, args);
    let (reason, object) = match checked {
        Ok(()) => return,
        Err(Denial::Command) => (Reason::Command, row.name.as_bytes()),
        Err(Denial::Key(key)) => (Reason::Key, key),
        Err(Denial::Channel(channel)) => (Reason::Channel, channel),
    };
    add(ctx, request, reason, object, login.user_name());
}

/// Call when AUTH or HELLO, spelled as `command`, has had a wrong name or password.
#[cold]
pub fn record_sign_in(ctx: &Context<'_>, command: &[u8], user: &[u8]) {
    let request = match ctx.client.executing {
        Some(_) => "exec",
        None => ctx.table.find(command).map_or("auth", |row| row.name),
    };
    add(ctx, request, Reason::Auth, command, user);
}

fn add(ctx: &Context<'_>, request: &'static str, reason: Reason, object: &[u8], user: &[u8]) {
    let context = if ctx.client.is_in_script {
        "lua"
    } else if ctx.client.transaction.is_some() || ctx.client.executing.is_some() {
        "multi"
    } else {
        "toplevel"
    };
    let (refusal, client) =
        (Refusal::new(reason, context, object, user), describe_client(ctx, request));
    let max_entries = ctx.server.config.get().acllog_max_len;
    ctx.server.users.log.record(refusal, client, SystemTime::now(), max_entries);
}

pub fn show_log(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (log, reply) = (&ctx.server.users.log, &mut *ctx.reply);
    let count = match args.len() {
        2 => 10,
        3 if args.is(2, "RESET") => {
            log.clear();
            reply.ok();
            return Ok(());
        }
        3 => usize::try_from(integer(args.at(2))?).unwrap_or(0),
        _ => return Err(CommandError::subcommand_syntax("ACL", args.at(1))),
    };
    let entries = log.newest(count);
    reply.array(entries.len());
    for entry in entries {
        let Refusal { reason, context, object, user } = &entry.refusal;
        reply.map(10);
        reply.bulk("count");
        reply.count(entry.count);
        for (name, value) in [
            ("reason", reason.name().as_bytes()),
            ("context", context.as_bytes()),
            ("object", &object[..]),
            ("username", &user[..]),
        ] {
            reply.bulk(name);
            reply.bulk(value);
        }
        reply.bulk("age-seconds");
        reply.double(entry.updated.elapsed().unwrap_or_default().as_millis() as f64 / 1000.0);
        reply.bulk("client-info");
        reply.bulk(&entry.client);
        reply.bulk("entry-id");
        reply.count(entry.id);
        reply.bulk("timestamp-created");
        reply.count(unix_time(entry.created).as_millis());
        reply.bulk("timestamp-last-updated");
        reply.count(unix_time(entry.updated).as_millis());
    }
    Ok(())
}
