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
