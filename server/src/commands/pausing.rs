//! Which requests CLIENT PAUSE holds back.

use super::context::Context;
use super::table::CommandRow;
use crate::protocol::spec::Flag;
use crate::resp::Args;
use crate::scripts::{Script, Sha};
use crate::state::PauseScope;

/// Whether the request must wait for the end of a pause.
#[inline]
pub fn holds(ctx: &mut Context<'_>, row: &CommandRow, args: Args<'_>) -> bool {
    // A pause may begin on another thread at any moment, and must wait for the writes under way, so
    // they are counted first. On a network thread no command takes long, so a batch counts as one
    // write, from its first to its end.
    if !ctx.client.on_network_thread || ctx.client.write_under_way.is_none() {
        ctx.client.write_under_way = can_write(row).then(|| ctx.server.pause.count_write());
    }
    ctx.server.pause.is_on() && is_in_scope(ctx, row, args)
}

#[cold]
fn is_in_scope(ctx: &Context<'_>, row: &CommandRow, args: Args<'_>) -> bool {
    match ctx.server.pause.scope() {
        Some(PauseScope::All) => !ctx.client.is_monitor,
        Some(PauseScope::Writes) => may_write(ctx, row, args),
        None => false,
    }
}

/// Whether any request for this command could write or publish.
pub fn can_write(row: &CommandRow) -> bool {
    row.has(Flag::Write) || row.publishes() || row.is_writable_script() || row.name == "exec"
}

/// Whether this request could. A script could unless its shebang says otherwise.
pub fn may_write(ctx: &Context<'_>, row: &CommandRow, args: Args<'_>) -> bool {
    match row.name {
        // It first removes the keys that have expired.
        "purge" => true,
        "eval" => !Script::declares_no_writes(args.at(1)),
        "evalsha" => {
            let script = Sha::parse(args.at(1)).and_then(|sha| ctx.server.scripts.cache.get(sha));
            !script.and_then(|script| script.flags).is_some_and(|flags| flags.no_writes)
        }
        "exec" => (ctx.client.transaction.iter().flat_map(|open| open.queue.iter()))
            .any(|queued| may_write(ctx, &ctx.table.all()[queued.id], queued.args)),
        _ => can_write(row),
    }
}
