//! The checks that a request passes before it runs or is queued, in Redis's order.

use super::context::Context;
use super::routing::{self, Place};
use super::table::{CommandRow, Table};
use super::{mirror_rules, pausing, read_only, refusals};
use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::protocol::spec::Flag;
use crate::resp::Args;

pub enum Admitted {
    /// It is to run now.
    Now(&'static CommandRow),
    /// It has joined the queue for EXEC.
    Queued(&'static CommandRow),
}

/// `None` means that the request has been refused, needs the leader or is postponed.
#[inline]
pub fn admit(ctx: &mut Context<'_>, args: Args<'_>) -> Option<Admitted> {
    let row = match resolve(ctx.table, args) {
        Ok(row) => row,
        Err(_) if args.is(0, "POST") || args.is(0, "Host:") => {
            // A web page can make a browser post commands to a local port.
            let client = &ctx.client.handle.peer.address;
            tracing::warn!(client, "dropping a connection that speaks HTTP");
            ctx.client.is_closing = true;
            return None;
        }
        Err(error) => return reject(ctx, None, error),
    };
    if let Err(error) = check(ctx, row, args) {
        return reject(ctx, Some(row), error);
    }
    if let Some(set) = &ctx.server.replica_set
        && (!set.leads() || ctx.client.route.lacks_store)
    {
        match routing::place(ctx, set, row, args) {
            Ok(Place::Here) => {}
            Ok(place @ (Place::Leader | Place::NextStore)) => {
                ctx.client.route.awaits_store = place == Place::NextStore;
                ctx.client.route.needs_leader = true;
                return None;
            }
            Err(error) => return reject(ctx, Some(row), error),
        }
    }
    if let Err(error) = check_store(ctx, row) {
        return reject(ctx, Some(row), error);
    }
    if pausing::holds(ctx, row, args) {
        ctx.client.postponed = Some(row.name);
        return None;
    }
    if ctx.client.transaction.is_none() || acts_on_transaction(row) {
        return Some(Admitted::Now(row));
    }
    match enqueue(ctx, row, args) {
        Ok(()) => Some(Admitted::Queued(row)),
        Err(error) => reject(ctx, Some(row), error),
    }
}

/// The command that `args` name, without checking the number of arguments.
#[inline]
pub fn resolve(table: &Table, args: Args<'_>) -> CommandResult<&'static CommandRow> {
    let row = table.find(args.at(0)).filter(|row| row.is_enabled());
    resolve_subcommand(table, row.ok_or_else(|| unknown_command(args))?, args)
}

/// The subcommand of `row` that `args` name, or else `row` itself.
#[inline]
pub fn resolve_subcommand(
    table: &Table,
    row: &'static CommandRow,
    args: Args<'_>,
) -> CommandResult<&'static CommandRow> {
    match args.get(1) {
        Some(name) if row.subcommands > 0 => table.find_subcommand(row, name).ok_or_else(|| {
            CommandError::quoting(
                "ERR unknown subcommand '{}'. Try {} HELP.",
                &[abridged(name), row.name.to_uppercase().as_bytes()],
            )
        }),
        _ => Ok(row),
    }
}

#[inline]
fn check(ctx: &mut Context<'_>, row: &CommandRow, args: Args<'_>) -> CommandResult {
    if !row.accepts(args.len()) {
        return Err(CommandError::WrongArity);
    }
    refusals::check(ctx, row.name, row, args)?;
    if row.has(Flag::NoMulti) && ctx.client.transaction.is_some() {
        return Err(CommandError::new("ERR Command not allowed inside a transaction"));
    }
    if ctx.client.is_listening() { check_listener(ctx, row, args) } else { Ok(()) }
}

/// Refuses what a read-only store or a mirror does not serve.
#[inline]
fn check_store(ctx: &Context<'_>, row: &CommandRow) -> CommandResult {
    read_only::check(ctx, row)?;
    mirror_rules::check(ctx, row)
}

#[cold]
fn check_listener(ctx: &Context<'_>, row: &CommandRow, args: Args<'_>) -> CommandResult {
    if !ctx.client.subscriptions.is_empty() && !ctx.reply.is_resp3() && !suits_subscriber(row) {
        return Err(CommandError::formatted(format!(
            "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET \
             are allowed in this context",
            row.name
        )));
    }
    if ctx.client.is_monitor && (row.has(Flag::ReadOnly) || pausing::may_write(ctx, row, args)) {
        // Redis treats a monitor as a kind of replica.
        return Err(CommandError::new("ERR Replica can't interact with the keyspace"));
    }
    Ok(())
}

/// The checks that a script's call passes. Returns the command to run. `request` is the command
/// that the client sent.
#[inline]
pub fn admit_from_script(
    ctx: &Context<'_>,
    request: &'static str,
    args: Args<'_>,
    is_read_only: bool,
) -> CommandResult<&'static CommandRow> {
    let unknown = CommandError::new("ERR Unknown Redis command called from script");
    let row = resolve(ctx.table, args).or(Err(unknown))?;
    let refusal = if !row.accepts(args.len()) {
        CommandError::new("ERR Wrong number of args calling Redis command from script")
    } else if row.has(Flag::NoScript) {
        CommandError::new("ERR This Redis command is not allowed from script")
    } else if let Err(denial) = refusals::check(ctx, request, row, args) {
        let line = denial.into_line(row.name);
        let reason = line.strip_prefix(b"NOPERM ").unwrap_or(&line);
        CommandError::quoting("ERR ACL failure in script: {}", &[reason])
    } else if is_read_only && (row.has(Flag::Write) || row.publishes()) {
        CommandError::new("ERR Write commands are not allowed from read-only scripts.")
    } else if let Err(refusal) = check_store(ctx, row) {
        refusal
    } else {
        return Ok(row);
    };
    ctx.server.stats.command(row.id).rejected_calls.add(1);
    Err(refusal)
}

/// Answers `redis.acl_check_cmd`.
pub fn check_access_for_script(ctx: &Context<'_>, args: Args<'_>) -> CommandResult<bool> {
    let unknown = CommandError::new("ERR Invalid command passed to redis.acl_check_cmd()");
    let row = resolve(ctx.table, args).or(Err(unknown))?;
    if !row.accepts(args.len()) {
        return Err(CommandError::new("ERR Wrong number of args for redis.acl_check_cmd()"));
    }
    Ok(ctx.client.login.check(row, row.id, args).is_ok())
}

fn acts_on_transaction(row: &CommandRow) -> bool {
    matches!(row.name, "exec" | "discard" | "multi" | "watch" | "quit" | "reset")
}

fn suits_subscriber(row: &CommandRow) -> bool {
    row.name.ends_with("subscribe") || matches!(row.name, "ping" | "quit" | "reset")
}

fn enqueue(ctx: &mut Context<'_>, row: &CommandRow, args: Args<'_>) -> CommandResult {
    if ctx.client.settings.has_maxmemory && row.may_grow_values() {
        ctx.session.check_memory()?;
    }
    let limit = ctx.client.settings.limits.max_transaction_bytes;
    if let Some(transaction) = ctx.client.transaction.as_mut().filter(|open| !open.is_aborted)
        && !transaction.queue.push(row.id, args, limit)
    {
        return Err(CommandError::formatted(format!(
            "ERR transaction too large: the limit is {limit} bytes (max-transaction-bytes)"
        )));
    }
    ctx.reply.queued();
    Ok(())
}

#[cold]
fn reject(
    ctx: &mut Context<'_>,
    row: Option<&CommandRow>,
    error: CommandError,
) -> Option<Admitted> {
    let name = row.map_or("", |row| row.name);
    let line = if name == "exec" { error.aborting_exec() } else { error }.into_line(name);
    if name == "exec" {
        ctx.discard_transaction();
    } else if let Some(transaction) = &mut ctx.client.transaction {
        transaction.abort();
    }
    if let Some(row) = row {
        ctx.server.stats.command(row.id).rejected_calls.add(1);
    }
    ctx.send_error(&line);
    None
}

#[cold]
fn unknown_command(args: Args<'_>) -> CommandError {
    const SHOWN_BYTES: usize = 128;
    let mut shown = Vec::new();
    for arg in args.skip(1).iter() {
        let Some(room @ 1..) = SHOWN_BYTES.checked_sub(shown.len()) else {
            break;
        };
        shown.push(b'\'');
        shown.extend(arg.iter().take(room).take_while(|&&byte| byte != 0));
        shown.extend(b"' ");
    }
    let template = match args.len() {
        1 => "ERR unknown command '{}'",
        _ => "ERR unknown command '{}', with args beginning with: {}",
    };
    CommandError::quoting(template, &[abridged(args.at(0)), &shown])
}
