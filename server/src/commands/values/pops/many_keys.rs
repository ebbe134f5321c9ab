//! The pops that take from the first of several keys that has anything, and name it in the reply.

use std::time::Duration;

use thalweg::Attempt;
use thalweg::collections::{End, Pop, Popped};

use super::arguments::{self, LIST_ENDS, SORTED_SET_ENDS};
use super::encode;
use crate::commands::context::Context;
use crate::protocol::error::CommandResult;
use crate::resp::{Args, Encoder};

/// BLPOP and BRPOP.
pub fn wait_for_list(ctx: &mut Context<'_>, args: Args<'_>, end: End) -> CommandResult {
    wait_for_one(ctx, args, Pop::List { end, count: 1 })
}

/// BZPOPMIN and BZPOPMAX.
pub fn wait_for_sorted_set(ctx: &mut Context<'_>, args: Args<'_>, end: End) -> CommandResult {
    wait_for_one(ctx, args, Pop::SortedSet { end, count: 1 })
}

fn wait_for_one(ctx: &mut Context<'_>, args: Args<'_>, pop: Pop) -> CommandResult {
    let last = args.len() - 1;
    let timeout = arguments::timeout(args.at(last))?;
    pop_or_block(ctx, args.take(last).skip(1), pop, timeout, write_one)
}

pub fn lmpop(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (keys, end, count) = arguments::keys_end_and_count(args.skip(1), LIST_ENDS)?;
    let popped = ctx.database().pop(keys.iter(), Pop::List { end, count })?;
    write_many(ctx.reply, popped);
    Ok(())
}

pub fn zmpop(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (keys, end, count) = arguments::keys_end_and_count(args.skip(1), SORTED_SET_ENDS)?;
    let popped = ctx.database().pop(keys.iter(), Pop::SortedSet { end, count })?;
    write_many(ctx.reply, popped);
    Ok(())
}

pub fn blmpop(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (keys, end, count) = arguments::keys_end_and_count(args.skip(2), LIST_ENDS)?;
    let timeout = arguments::timeout(args.at(1))?;
    pop_or_block(ctx, keys, Pop::List { end, count }, timeout, write_many)
}

pub fn bzmpop(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (keys, end, count) = arguments::keys_end_and_count(args.skip(2), SORTED_SET_ENDS)?;
    let timeout = arguments::timeout(args.at(1))?;
    pop_or_block(ctx, keys, Pop::SortedSet { end, count }, timeout, write_many)
}

/// Where the client may not block and there is nothing to pop, `write` gets `None`.
pub fn pop_or_block(
    ctx: &mut Context<'_>,
    keys: Args<'_>,
    pop: Pop,
    timeout: Option<Duration>,
    write: fn(&mut Encoder, Option<Popped>),
) -> CommandResult {
    let attempt = if ctx.may_block() {
        ctx.database().pop_or_wait(keys.iter(), pop)?
    } else {
        Attempt::Ready(ctx.database().pop(keys.iter(), pop)?)
    };
    match attempt {
        Attempt::Ready(popped) => write(ctx.reply, popped),
        Attempt::Waiting(waiting) => ctx.block(waiting, timeout, move |popped, reply| {
            write(reply, popped?);
            Ok(())
        }),
    }
    Ok(())
}

fn write_one(out: &mut Encoder, popped: Option<Popped>) {
    let Some(popped) = popped else { return out.null_array() };
    out.array(1 + encode::flat_len(&popped));
    out.bulk(&popped.key);
    encode::flat(out, &popped);
}

fn write_many(out: &mut Encoder, popped: Option<Popped>) {
    let Some(popped) = popped else { return out.null_array() };
    out.array(2);
    out.bulk(&popped.key);
    encode::nested(out, &popped);
}
