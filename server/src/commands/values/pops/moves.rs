//! LMOVE and BLMOVE, and their older spellings.

use thalweg::Name;
use thalweg::collections::{End, Pop, Popped};

use super::arguments::{self, LIST_ENDS};
use super::many_keys::pop_or_block;
use crate::commands::context::Context;
use crate::protocol::error::CommandResult;
use crate::resp::{Args, Encoder};

pub fn lmove(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let popped = ctx.database().pop([args.at(1)], between_named_ends(args)?)?;
    write(ctx.reply, popped);
    Ok(())
}

pub fn rpoplpush(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let popped = ctx.database().pop([args.at(1)], back_to_front(args))?;
    write(ctx.reply, popped);
    Ok(())
}

pub fn blmove(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (pop, timeout) = (between_named_ends(args)?, arguments::timeout(args.at(5))?);
    pop_or_block(ctx, args.skip(1).take(1), pop, timeout, write)
}

pub fn brpoplpush(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let timeout = arguments::timeout(args.at(3))?;
    pop_or_block(ctx, args.skip(1).take(1), back_to_front(args), timeout, write)
}

fn between_named_ends(args: Args<'_>) -> CommandResult<Pop> {
    let (from, to) = (arguments::end(args, 3, LIST_ENDS)?, arguments::end(args, 4, LIST_ENDS)?);
    Ok(Pop::Move { from, destination: Name::new(args.at(2)), to })
}

fn back_to_front(args: Args<'_>) -> Pop {
    Pop::Move { from: End::Back, destination: Name::new(args.at(2)), to: End::Front }
}

fn write(out: &mut Encoder, moved: Option<Popped>) {
    out.bulk_or_null(moved.as_ref().and_then(|moved| moved.elements.first()));
}
