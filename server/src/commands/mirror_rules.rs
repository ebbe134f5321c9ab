//! What clients may do while the daemon follows a Redis server.
//!
//! The engine refuses their writes in any case. These checks give Redis's errors at Redis's
//! moments: as a command is queued, and even if it would have changed nothing.

use thalweg::mirror::Phase;

use super::context::Context;
use super::table::CommandRow;
use crate::protocol::error::{CommandError, CommandResult, READ_ONLY};
use crate::protocol::spec::Flag;
use crate::resp::OwnedArgs;

const LOADING: &str = "LOADING Redis is loading the dataset in memory";

#[inline]
pub fn check(ctx: &Context<'_>, row: &CommandRow) -> CommandResult {
    match ctx.store.mirror_phase() {
        None | Some(Phase::Promoted) => Ok(()),
        Some(phase) => check_following(ctx, row, phase),
    }
}

#[cold]
fn check_following(ctx: &Context<'_>, row: &CommandRow, phase: Phase) -> CommandResult {
    match &ctx.client.transaction {
        Some(open) if row.name == "exec" => open
            .queue
            .iter()
            .try_for_each(|it| check_following(ctx, &ctx.table.all()[it.id], phase)),
        _ if row.name == "flushall" && gives_up_load(ctx) => Ok(()),
        _ if row.has(Flag::Write) => Err(CommandError::new(READ_ONLY)),
        _ if phase.is_incomplete() && reads_data(row) => Err(CommandError::new(LOADING)),
        _ => Ok(()),
    }
}

/// Runs a command's handler. A snapshot may begin to load after [`check`] has let a read pass, and
/// the read's result is then discarded.
#[inline]
pub fn run(
    ctx: &mut Context<'_>,
    row: &CommandRow,
    handler: impl FnOnce(&mut Context<'_>) -> CommandResult,
) -> CommandResult {
    let is_following = ctx.store.mirror_phase().is_some_and(Phase::is_following);
    let before = (is_following && row.has(Flag::ReadOnly)).then(|| loaded_snapshot(ctx));
    let outcome = handler(ctx);
    before.map_or(Ok(()), |before| check_same_snapshot(ctx, before)).and(outcome)
}

/// The number of the snapshot that the store has, unless it is loading one. The number rises during
/// a load, under the lock that this holds.
#[cold]
fn loaded_snapshot(ctx: &Context<'_>) -> Option<u64> {
    let link = ctx.server.following.link();
    (ctx.store.mirror_phase() != Some(Phase::Loading)).then_some(link.snapshots)
}

#[cold]
fn check_same_snapshot(ctx: &mut Context<'_>, before: Option<u64>) -> CommandResult {
    // A script has read nothing yet, and each of its calls is checked.
    if ctx.client.requested_script.is_some() || (before.is_some() && before == loaded_snapshot(ctx))
    {
        return Ok(());
    }
    // A read that has begun to wait would be served a part of the data.
    if std::mem::take(&mut ctx.client.is_blocked) {
        drop(ctx.client.handle.take_blocked());
    }
    Err(CommandError::new(LOADING))
}

fn reads_data(row: &CommandRow) -> bool {
    row.has(Flag::ReadOnly) || row.name.starts_with("eval") || row.name == "backup"
}

/// Whether FLUSHALL would now mean that a partly loaded snapshot is to be discarded.
pub fn gives_up_load(ctx: &Context<'_>) -> bool {
    ctx.store.mirror_phase() == Some(Phase::Loading)
        && ctx.client.transaction.is_none()
        && !ctx.client.is_in_transaction()
        && may_stop_following(ctx)
}

/// An application's FLUSHALL must not turn a replica into an empty master.
fn may_stop_following(ctx: &Context<'_>) -> bool {
    let mut promotion = OwnedArgs::default();
    ["REPLICAOF", "NO", "ONE"].iter().for_each(|word| promotion.push(word.as_bytes()));
    let row = ctx.table.find(b"replicaof");
    row.is_some_and(|row| ctx.client.login.check(row, row.id, promotion.args()).is_ok())
}
