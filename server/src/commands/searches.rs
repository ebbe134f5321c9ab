//! The limit on the searches of one transaction.
//!
//! A search may look at every name in the store and reply with none. One of them is a job that the
//! client asked for, but thousands in a transaction would hold the store for their number times its
//! size. They are counted before EXEC runs anything, so the limit never splits a transaction.

use thalweg::glob;

use super::context::Context;
use crate::client::{Queued, Transaction};
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::Args;
use crate::state::Topic;

/// A store of any size allows this many.
const FEW_SEARCHES: u64 = 16;
/// A small store allows more, while together they would look at no more than `MAX_NAMES`.
const MAX_SEARCHES: u64 = 1000;
const MAX_NAMES: u64 = 4_000_000;

/// Whether a name may start as `pattern` does, and yet not match it.
pub fn has_inner_wildcard(pattern: &[u8]) -> bool {
    !matches!(&pattern[glob::prefix(pattern).len()..], b"" | b"*")
}

/// Whether a command of the SCAN family may leave out names that it looks at.
pub fn has_filter(args: Args<'_>) -> bool {
    (2..args.len()).any(|at| args.is(at, "MATCH") || args.is(at, "TYPE"))
}

/// Refuses a transaction that has too many searches for the store's size.
pub fn check(ctx: &Context<'_>, transaction: &Transaction) -> CommandResult {
    let is_search = |queued: &&Queued| {
        ctx.table.all()[queued.id].is_search.is_some_and(|is_search| is_search(queued.args.args()))
    };
    let searches = transaction.queue.iter().filter(is_search).count() as u64;
    if searches <= FEW_SEARCHES {
        return Ok(());
    }
    let stats = ctx.store.stats();
    let names = stats.streams + stats.values + ctx.server.pubsub.count(Topic::Channel) as u64;
    let limit = (MAX_NAMES / names.max(1)).clamp(FEW_SEARCHES, MAX_SEARCHES);
    if searches > limit {
        return Err(CommandError::formatted(format!(
            "ERR too many searches by pattern: at the store's size, the limit is {limit}"
        )));
    }
    Ok(())
}
