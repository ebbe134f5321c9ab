//! Reading whole strings.

use thalweg::collections::{self, Lookup};

use super::options::{Options, Syntax};
use super::{replies, reporting_misses, strings};
use crate::commands::context::Context;
use crate::protocol::error::CommandResult;
use crate::resp::Args;

/// A longer string is hashed away from the network thread.
const LONG_STRING_BYTES: usize = 4 << 20;

pub fn get(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let value = strings(ctx).get(args.at(1))?;
    replies::value(ctx.reply, value)
}

pub fn mget(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let found = strings(ctx).get_many(args.skip(1).iter())?;
    replies::values(ctx.reply, found.into_iter().map(Lookup::into_string).collect())
}

pub fn getdel(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let value = reporting_misses(ctx).remove(args.at(1), None)?;
    replies::value(ctx.reply, value)
}

pub fn getex(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let value = match Options::parse(args.skip(2), Syntax::GetEx)?.check_time(args.at(0)) {
        Ok(write) => reporting_misses(ctx).get_and_expire(args.at(1), write.expiry)?,
        // Redis reports a bad time only if there is a string.
        Err(error) if reporting_misses(ctx).get(args.at(1))?.is_some() => return Err(error),
        Err(_) => None,
    };
    replies::value(ctx.reply, value)
}

pub fn digest(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let value = strings(ctx).get(args.at(1))?;
    if value.as_ref().is_some_and(|value| value.len() > LONG_STRING_BYTES) {
        ctx.leave_network_thread()?;
    }
    ctx.reply.bulk_or_null(value.as_deref().map(collections::digest));
    Ok(())
}
