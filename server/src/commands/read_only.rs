//! What a daemon refuses under `read-only`.
//!
//! The engine refuses every change in any case. This gives Redis's error at Redis's moment: as a
//! command is queued, and even if it would have changed nothing.

use super::context::Context;
use super::table::CommandRow;
use crate::protocol::error::{CommandError, CommandResult, READ_ONLY};
use crate::protocol::spec::Flag;

/// Commands that change the store's files, although Redis does not flag them as writes.
const CHANGING_FILES: [&str; 7] =
    ["save", "bgsave", "bgrewriteaof", "backup", "purge", "replicaof", "slaveof"];

#[inline]
pub fn check(ctx: &Context<'_>, row: &CommandRow) -> CommandResult {
    if ctx.store.is_read_only() && (row.has(Flag::Write) || CHANGING_FILES.contains(&row.name)) {
        return Err(CommandError::new(READ_ONLY));
    }
    Ok(())
}
