//! MULTI, EXEC, DISCARD, WATCH and UNWATCH.
//!
//! Admission queues the commands between MULTI and EXEC, and dispatch runs them.

use super::command::Command;
use super::context::Context;
use super::table::CommandRow;
use super::{dump, gaps, passes, searches};
use crate::client::Transaction;
use crate::client::reply_limit::ReplyLimit;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag::{
    self, AllowBusy, DenyOom, Fast, Loading, NoScript, SkipSlowlog, Stale, Write,
};
use crate::protocol::spec::{Category, KeyFlag, KeyPosition, KeySpec};
use crate::resp::Args;

/// About what a command adds to the log besides its arguments.
pub const COMMAND_BYTES: usize = 96;

const CONTROL: &[Flag] = &[NoScript, Loading, Stale, Fast, AllowBusy];

pub const COMMANDS: &[Command] = &[
    Command::new("multi", 1, multi).flags(CONTROL).category(Category::Transaction).docs(
        "1.2.0",
        "",
        "Starts queueing commands for EXEC.",
    ),
    Command::new("exec", 1, exec)
        .flags(&[NoScript, Loading, Stale, SkipSlowlog])
        .category(Category::Transaction)
        .docs("1.2.0", "", "Runs the queued commands as one commit."),
    Command::new("discard", 1, discard).flags(CONTROL).category(Category::Transaction).docs(
        "2.0.0",
        "",
        "Drops the queued commands.",
    ),
    Command::new("watch", -2, watch)
        .flags(CONTROL)
        .category(Category::Transaction)
        .keys(&[KeySpec::new(KeyPosition::From(1), &[KeyFlag::ReadOnly])])
        .docs("2.2.0", "key [key ...]", "Makes the next EXEC fail if one of the keys changes."),
    Command::new("unwatch", 1, unwatch).flags(CONTROL).category(Category::Transaction).docs(
        "2.2.0",
        "",
        "Stops watching keys.",
    ),
];

fn multi(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    if ctx.client.transaction.is_some() {
        return Err(CommandError::new("ERR MULTI calls can not be nested"));
    }
    ctx.client.transaction = Some(Transaction::default());
    ctx.reply.ok();
    Ok(())
}

fn exec(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let transaction = ctx.client.transaction.take();
    let transaction = transaction.ok_or(CommandError::new("ERR EXEC without MULTI"))?;
    if transaction.is_aborted {
        ctx.unwatch();
        return Err(CommandError::new(
            "EXECABORT Transaction discarded because of previous errors.",
        ));
    }
    match weigh(ctx, &transaction).and_then(|()| begin(ctx, &transaction)) {
        Ok(()) => {
            let limit = ctx.client.settings.limits.max_transaction_reply_bytes;
            let may_write = |row: &CommandRow| row.has(Write) || row.is_writable_script();
            let has_writes = transaction.queue.iter().any(|it| may_write(&ctx.table.all()[it.id]));
            ctx.client.reply_limit = Some(ReplyLimit::new(limit, ctx.reply, has_writes));
            ctx.reply.array(transaction.queue.len());
            ctx.client.executing = Some(transaction.queue.into());
        }
        Err(CommandError::Engine(thalweg::Error::Conflict)) => ctx.reply.null_array(),
        Err(error) if error.would_block() => {
            ctx.client.transaction = Some(transaction);
            return Err(error);
        }
        Err(error) => {
            ctx.unwatch();
            return Err(error.aborting_exec());
        }
    }
    ctx.client.watched.clear();
    Ok(())
}

/// Refuses a transaction that would cost far more than its size.
fn weigh(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult {
    searches::check(ctx, transaction)?;
    gaps::check(ctx, transaction)?;
    passes::check(ctx, transaction, &dump::weigh(ctx, transaction)?)
}

/// Begins the engine's transaction, unless the disk or `maxmemory` could refuse a part of it.
fn begin(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult {
    match appended_bytes(ctx, transaction) {
        0 => ctx.session.begin()?,
        bytes => ctx.session.begin_with_room(bytes)?,
    }
    // On the pool it may have waited for its turn, while what it was weighed by grew.
    if !ctx.client.on_network_thread {
        weigh(ctx, transaction).inspect_err(|_| drop(ctx.session.commit()))?;
    }
    // This is asked inside the transaction, so that the answer holds until its end.
    if transaction.queue.iter().any(|it| ctx.table.all()[it.id].may_grow_values()) {
        ctx.session.check_memory().inspect_err(|_| drop(ctx.session.commit()))?;
    }
    Ok(())
}

/// About how much the queued commands will add to the store. EXEC checks for that much space before
/// it starts. Otherwise a full disk could refuse an XADD after an XACK of the same transaction had
/// succeeded.
fn appended_bytes(ctx: &Context<'_>, transaction: &Transaction) -> usize {
    let grows = |row: &CommandRow| (row.has(Write) && row.has(DenyOom)) || row.is_writable_script();
    let queue = transaction.queue.iter().filter(|queued| grows(&ctx.table.all()[queued.id]));
    queue.map(|it| COMMAND_BYTES + it.bytes).sum()
}

fn discard(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    if ctx.client.transaction.is_none() {
        return Err(CommandError::new("ERR DISCARD without MULTI"));
    }
    ctx.discard_transaction();
    ctx.reply.ok();
    Ok(())
}

/// Watching a key twice changes nothing, so this is safe to run again.
fn watch(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if ctx.client.transaction.is_some() {
        return Err(CommandError::new("ERR WATCH inside MULTI is not allowed"));
    }
    for key in args.skip(1).iter() {
        ctx.session.watch_key(&ctx.key(key))?;
        (ctx.client.watched).insert((ctx.client.database, thalweg::Name::new(key)));
    }
    ctx.reply.ok();
    Ok(())
}

fn unwatch(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    ctx.unwatch();
    ctx.reply.ok();
    Ok(())
}
