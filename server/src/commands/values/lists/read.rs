//! LLEN, LINDEX, LRANGE and LPOS.

use thalweg::collections::{ListRange, ListSearch};

use super::directed_count;
use crate::commands::context::Context;
use crate::commands::values::members::count_or;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::protocol::reply::LongReply;
use crate::resp::{Args, Encoder};

pub fn llen(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let count = ctx.database().list(args.at(1)).count()?;
    ctx.reply.count(count);
    Ok(())
}

pub fn lindex(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let list = ctx.database().list(args.at(1));
    let element = match integer(args.at(2)) {
        Ok(index) => list.get(index)?,
        // Redis looks for the list before it reads the index.
        Err(_) if list.count()? == 0 => None,
        Err(error) => return Err(error),
    };
    ctx.reply.bulk_or_null(element);
    Ok(())
}

pub fn lrange(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (start, stop) = (integer(args.at(2))?, integer(args.at(3))?);
    let range = ctx.database().list(args.at(1)).range(start, stop)?;
    ctx.reply.array(range.len());
    ctx.reply.long(range)
}

pub fn lpos(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (mut search, mut has_count) = (ListSearch::default(), false);
    let unless_zero = |limit| if limit == 0 { usize::MAX } else { limit };
    for at in (3..args.len()).step_by(2) {
        let value = args.get(at + 1).ok_or(CommandError::SYNTAX)?;
        if args.is(at, "RANK") {
            let (from, rank) = directed_count(value)?;
            search.from = from;
            search.skip = rank.checked_sub(1).ok_or(CommandError::new(
                "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second \
                 ... or use negative to start from the end of the list",
            ))?;
        } else if args.is(at, "COUNT") {
            search.count = unless_zero(count_or(value, "ERR COUNT can't be negative")?);
            has_count = true;
        } else if args.is(at, "MAXLEN") {
            search.within = unless_zero(count_or(value, "ERR MAXLEN can't be negative")?);
        } else {
            return Err(CommandError::SYNTAX);
        }
    }
    let indexes = ctx.database().list(args.at(1)).positions(args.at(2), &search)?;
    if has_count {
        ctx.reply.array(indexes.len());
    } else if indexes.is_empty() {
        ctx.reply.null();
    }
    indexes.into_iter().for_each(|index| ctx.reply.count(index));
    Ok(())
}

/// About how much of a range is encoded for each search of the list's tree.
const RUN_BYTES: usize = 4 << 10;

impl LongReply for ListRange {
    fn is_resident(&self) -> bool {
        true
    }

    /// The range shares the list's memory.
    fn memory_bytes(&self) -> usize {
        0
    }

    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        let (end, mut written) = (out.len() + RUN_BYTES, 0);
        for element in self.iter() {
            out.bulk(element);
            written += 1;
            if out.len() >= end {
                break;
            }
        }
        self.advance(written);
        Ok(written > 0)
    }
}
