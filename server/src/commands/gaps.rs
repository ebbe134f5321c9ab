//! The limit on the zeros that the SETRANGEs of one transaction put before their bytes.
//!
//! A request of a few bytes can add a mebibyte, and `maxmemory` does not stop a transaction that
//! has begun. The gaps are weighed before EXEC runs anything, so the limit never splits one.

use std::collections::HashMap;

use thalweg::collections::MAX_GAP_BYTES;

use super::context::Context;
use crate::client::Transaction;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Flag;
use crate::resp::parse_integer;

/// Refuses a transaction whose gaps could pass the limit, if its strings all began empty.
pub fn check(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult {
    let limit = ctx.client.settings.limits.max_transaction_bytes;
    if transaction.queue.len() <= limit / MAX_GAP_BYTES {
        return Ok(());
    }
    // How far into each string the gaps have been counted.
    let (mut counted, mut total) = (HashMap::<&[u8], usize>::new(), 0usize);
    for queued in transaction.queue.iter() {
        let (row, args) = (&ctx.table.all()[queued.id], queued.args);
        if row.name == "setrange" {
            let offset = parse_integer(args.at(2)).and_then(|it| usize::try_from(it).ok());
            let end = counted.entry(args.at(1)).or_default();
            let gap = offset.unwrap_or(0).saturating_sub(*end).min(MAX_GAP_BYTES);
            (*end, total) = (end.saturating_add(gap), total.saturating_add(gap));
        } else if !counted.is_empty() && !row.has(Flag::ReadOnly) {
            // Other strings may take the names. A script or a command without keys can reach any.
            if row.has(Flag::Write) && row.keys_in(args).next().is_some() {
                row.keys_in(args).for_each(|(key, _)| _ = counted.remove(key));
            } else {
                counted = HashMap::new();
            }
        }
    }
    // One gap would be allowed alone.
    if total > limit.saturating_add(MAX_GAP_BYTES) {
        return Err(CommandError::formatted(format!(
            "ERR transaction's SETRANGE offsets may add too much: the limit is {limit} bytes \
             (max-transaction-bytes)"
        )));
    }
    Ok(())
}
