//! Setting and removing whole strings.

use thalweg::Error;
use thalweg::collections::{NewExpiry, StringWrite};

use super::options::{Options, Syntax, TimeOption, comparison, is_keyword};
use super::{replies, reporting_misses, strings};
use crate::commands::command::Preparation;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::KeyFlag::{Access, Delete, Overwrite, ReadWrite, Remove, Update};
use crate::protocol::spec::KeySpec;
use crate::resp::{Args, Encoder, parse_integer};

pub fn set(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let write = Options::parse(args.skip(3), Syntax::Set)?.check_time(args.at(0))?;
    let strings = if write.returns_old { reporting_misses(ctx) } else { strings(ctx) };
    let (is_written, old) = strings.set(args.at(1), args.at(2), &write)?;
    if write.returns_old {
        return replies::value(ctx.reply, old);
    }
    answer_set(ctx.reply, is_written);
    Ok(())
}

pub fn prepare_set(Preparation { run, .. }: &mut Preparation, args: Args<'_>) -> bool {
    let write = Options::parse(args.skip(3), Syntax::Set).and_then(|it| it.check_time(args.at(0)));
    let Ok(StringWrite { must_exist, expiry, comparison: None, returns_old: false }) = write else {
        return false;
    };
    run.set_string(args.at(1), args.at(2), must_exist, expiry);
    true
}

pub fn answer_set(reply: &mut Encoder, is_written: bool) {
    if is_written { reply.ok() } else { reply.null() }
}

/// As in Redis, an option's operand counts if it spells a keyword.
pub fn key_of_set(args: Args<'_>) -> &'static KeySpec {
    let mut options = args.skip(3).iter();
    if options.clone().any(|it| is_keyword(it, "GET")) {
        const { &KeySpec::at(1, &[ReadWrite, Access, Update]) }
    } else if options.any(|it| comparison(it, b"").is_some()) {
        const { &KeySpec::at(1, &[ReadWrite, Update]) }
    } else {
        const { &KeySpec::at(1, &[Overwrite, Update]) }
    }
}

pub fn setnx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let write = StringWrite { must_exist: Some(false), ..Default::default() };
    let (is_written, _) = strings(ctx).set(args.at(1), args.at(2), &write)?;
    ctx.reply.flag(is_written);
    Ok(())
}

pub fn setex(ctx: &mut Context<'_>, args: Args<'_>, unit: TimeOption) -> CommandResult {
    let write = StringWrite { expiry: unit.parse(args.at(2), args.at(0))?, ..Default::default() };
    strings(ctx).set(args.at(1), args.at(3), &write)?;
    ctx.reply.ok();
    Ok(())
}

pub fn getset(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let write = StringWrite { returns_old: true, ..Default::default() };
    let (_, old) = reporting_misses(ctx).set(args.at(1), args.at(2), &write)?;
    replies::value(ctx.reply, old)
}

pub fn mset(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    set_pairs(ctx, args.skip(1), None)?;
    ctx.reply.ok();
    Ok(())
}

pub fn msetnx(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let is_written = set_pairs(ctx, args.skip(1), Some(false))?;
    ctx.reply.flag(is_written);
    Ok(())
}

fn set_pairs(ctx: &Context<'_>, pairs: Args<'_>, must_exist: Option<bool>) -> CommandResult<bool> {
    if !pairs.len().is_multiple_of(2) {
        return Err(CommandError::WrongArity);
    }
    Ok(strings(ctx).set_many(pairs.pairs(), must_exist, NewExpiry::Never)?)
}

pub fn msetex(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let count = parse_integer(args.at(1)).filter(|count| (1..=i32::MAX.into()).contains(count));
    let count = count.ok_or(CommandError::new("ERR invalid numkeys value"))? as usize;
    let rest = args.skip(2);
    if count > rest.len() / 2 {
        return Err(CommandError::new("ERR wrong number of key-value pairs"));
    }
    let write = Options::parse(rest.skip(2 * count), Syntax::MsetEx)?.check_time(args.at(0))?;
    let pairs = rest.take(2 * count).pairs();
    let is_written = strings(ctx).set_many(pairs, write.must_exist, write.expiry)?;
    ctx.reply.flag(is_written);
    Ok(())
}

pub fn delex(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    const NOT_A_STRING: &str = "ERR Key should be of string type if conditions are specified";
    const NO_CONDITION: &str = "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE";
    let is_removed = match (args.len(), comparison(args.at(2), args.at(3))) {
        (2, _) => ctx.key(args.at(1)).remove()?,
        (4, Some(comparison)) => match reporting_misses(ctx).remove(args.at(1), Some(comparison)) {
            Err(Error::WrongType { .. }) => return Err(CommandError::new(NOT_A_STRING)),
            removed => removed?.is_some(),
        },
        (4, None) => match reporting_misses(ctx).get(args.at(1)) {
            Err(Error::WrongType { .. }) => return Err(CommandError::new(NOT_A_STRING)),
            Ok(Some(_)) => return Err(CommandError::new(NO_CONDITION)),
            missing => missing?.is_some(),
        },
        _ => return Err(CommandError::WrongArity),
    };
    ctx.reply.flag(is_removed);
    Ok(())
}

pub fn key_of_delex(args: Args<'_>) -> &'static KeySpec {
    if args.skip(2).iter().any(|it| comparison(it, b"").is_some()) {
        const { &KeySpec::at(1, &[ReadWrite, Delete]) }
    } else {
        const { &KeySpec::at(1, &[Remove, Delete]) }
    }
}
