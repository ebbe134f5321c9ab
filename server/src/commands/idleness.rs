//! OBJECT IDLETIME, and which commands count as a use of their keys.

use std::time::Instant;

use thalweg::mirror::Phase;

use super::context::Context;
use super::table::CommandRow;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::Flag;
use crate::resp::Args;

pub fn idle_time(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if !ctx.key(args.at(2)).exists()? {
        ctx.reply.null();
    } else if is_following(ctx) {
        ctx.reply.integer(0);
    } else {
        ctx.reply.count(ctx.server.idle_times.of(args.at(2), Instant::now()));
    }
    Ok(())
}

/// Call for each command, while idle times are kept.
#[cold]
pub fn note_use(ctx: &Context<'_>, row: &CommandRow, args: Args<'_>) {
    if is_following(ctx) {
        return ctx.server.idle_times.forget();
    }
    let is_use = match row.name {
        "exists" | "type" | "ttl" | "pttl" | "expiretime" | "pexpiretime" | "watch" => false,
        name if name == "memory|usage" || name.starts_with("object|") => false,
        "touch" => true,
        // A write counts even under NO-TOUCH, since it may make a new key.
        _ => row.has(Flag::Write) || !ctx.client.handle.profile().no_touch,
    };
    if is_use {
        ctx.server.idle_times.note_uses(row.keys_in(args).map(|(key, _)| key), Instant::now());
    }
}

/// Any key may then have been written a moment ago, and not by a command that ran here.
fn is_following(ctx: &Context<'_>) -> bool {
    ctx.store.mirror_phase().is_some_and(Phase::is_following)
        || ctx.server.replica_set.as_ref().is_some_and(|set| !set.leads())
}
