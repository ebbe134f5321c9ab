//! The commands whose fields follow `FIELDS numfields`.

use super::{hashes, read};
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::resp::{Args, parse_integer};

pub fn hgetdel(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let names = names_to_delete(args.skip(2));
    if names.is_err() {
        // Redis reports a key of another type first.
        hashes(ctx).read(args.at(1))?;
    }
    let values = hashes(ctx).take(args.at(1), names?.iter())?;
    ctx.reply.array(values.len());
    values.into_iter().for_each(|value| ctx.reply.bulk_or_null(value));
    Ok(())
}

fn names_to_delete(rest: Args<'_>) -> CommandResult<Args<'_>> {
    if !rest.is(0, "FIELDS") {
        return Err(CommandError::new(
            "ERR Mandatory argument FIELDS is missing or not at the right position",
        ));
    }
    let count = parse_integer(rest.at(1)).filter(|&count| count > 0);
    let count =
        count.ok_or(CommandError::new("ERR Number of fields must be a positive integer"))?;
    Some(rest.skip(2)).filter(|names| names.len() as i64 == count).ok_or(CommandError::new(
        "ERR The `numfields` parameter must match the number of arguments",
    ))
}

pub fn hgetex(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let hash = hashes(ctx).read(args.at(1))?;
    let (names, _) = parse(args.skip(2), false)?;
    ctx.reply.array(names.len());
    read::named_values(ctx.reply, hash, names)
}

pub fn hsetex(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (fields, must_exist) = parse(args.skip(2), true)?;
    let added = hashes(ctx).set(args.at(1), fields.pairs(), must_exist)?;
    ctx.reply.flag(added.is_some());
    Ok(())
}

/// The fields of HSETEX or HGETEX, and whether they must exist. Options may come on either side.
fn parse(mut rest: Args<'_>, is_set: bool) -> CommandResult<(Args<'_>, Option<bool>)> {
    // No field has an expiry time, so these two have nothing to do.
    let (no_expiry, width) = if is_set { ("KEEPTTL", 2) } else { ("PERSIST", 1) };
    let (mut fields, mut must_exist, mut has_no_expiry) = (None, None, false);
    while !rest.is_empty() {
        if rest.is(0, "FIELDS") {
            if fields.is_some() {
                return Err(CommandError::new("ERR FIELDS keyword specified multiple times"));
            }
            let list = field_list(rest.skip(1), width)?;
            (fields, rest) = (Some(list), rest.skip(1 + list.len()));
        } else if rest.is(0, no_expiry) {
            if std::mem::replace(&mut has_no_expiry, true) {
                return Err(CommandError::formatted(format!(
                    "ERR Only one of EX, PX, EXAT, PXAT or {no_expiry} arguments can be specified"
                )));
            }
        } else if is_set && (rest.is(0, "FNX") || rest.is(0, "FXX")) {
            if must_exist.replace(rest.is(0, "FXX")).is_some() {
                return Err(CommandError::new(
                    "ERR Only one of FXX or FNX arguments can be specified",
                ));
            }
        } else if ["EX", "PX", "EXAT", "PXAT"].iter().any(|option| rest.is(0, option)) {
            return Err(CommandError::new(
                "ERR hash fields cannot expire in Thalweg: set an expiry on the key instead",
            ));
        } else {
            return Err(CommandError::quoting("ERR unknown argument: {}", &[abridged(rest.at(0))]));
        }
        rest = rest.skip(1);
    }
    Ok((fields.ok_or(CommandError::SYNTAX)?, must_exist))
}

/// The arguments that a count at the start of `rest` announces.
fn field_list(rest: Args<'_>, width: usize) -> CommandResult<Args<'_>> {
    let count = parse_integer(rest.at(0)).filter(|count| (1..=i32::MAX.into()).contains(count));
    let len = width * count.ok_or(CommandError::new("ERR invalid number of fields"))? as usize;
    let list = Some(rest.skip(1).take(len)).filter(|list| list.len() == len);
    list.ok_or(CommandError::new("ERR wrong number of arguments"))
}
