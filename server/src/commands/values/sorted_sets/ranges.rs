//! The commands that read, count, copy or remove a range of a sorted set.

use std::ops::Bound;

use thalweg::collections::{Direction, Interval, LexBound, Members, RangeQuery};

use crate::commands::context::Context;
use crate::commands::values::members;
use crate::protocol::error::{CommandError, CommandResult, integer};
use crate::resp::{Args, parse_double_leniently};

/// What the ends of a range are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Lex,
}

/// What a command's name decides. ZRANGE and ZRANGESTORE leave it to their options.
pub type Spelling = Option<(By, Direction)>;

pub fn read(ctx: &mut Context<'_>, args: Args<'_>, spelling: Spelling) -> CommandResult {
    let (query, with_scores) = parse_query(args.skip(2), spelling, true)?;
    let range = ctx.database().sorted_set(args.at(1)).range(&query)?;
    members::array(ctx.reply, range, with_scores)
}

pub fn zrangestore(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (query, _) = parse_query(args.skip(3), None, false)?;
    let set =
        ctx.database().sorted_set(args.at(1)).reporting_misses(ctx.client.settings.notifies_misses);
    let len = set.store_range(args.at(2), &query)?;
    ctx.reply.count(len);
    Ok(())
}

/// The members that this ZRANGESTORE would store now.
pub fn range_to_store(ctx: &Context<'_>, args: Args<'_>) -> CommandResult<Members> {
    let (query, _) = parse_query(args.skip(3), None, false)?;
    Ok(ctx.database().sorted_set(args.at(2)).range(&query)?)
}

pub fn count(ctx: &mut Context<'_>, args: Args<'_>, by: By) -> CommandResult {
    let interval = parse_interval(by, args.at(2), args.at(3))?;
    let count = ctx.database().sorted_set(args.at(1)).count(&interval)?;
    ctx.reply.count(count);
    Ok(())
}

pub fn remove(ctx: &mut Context<'_>, args: Args<'_>, by: By) -> CommandResult {
    let interval = parse_interval(by, args.at(2), args.at(3))?;
    let removed = ctx.database().sorted_set(args.at(1)).remove_range(&interval)?;
    ctx.reply.count(removed);
    Ok(())
}

/// Parses the two ends and the options after them. Also says whether scores are wanted.
fn parse_query(
    args: Args<'_>,
    spelling: Spelling,
    may_want_scores: bool,
) -> CommandResult<(RangeQuery<'_>, bool)> {
    let (mut by, mut direction) = spelling.unzip();
    let (mut offset, mut count, mut with_scores) = (0, -1, false);
    let mut rest = args.skip(2);
    while !rest.is_empty() {
        if may_want_scores && rest.is(0, "WITHSCORES") {
            with_scores = true;
        } else if rest.is(0, "LIMIT") && rest.len() >= 3 {
            (offset, count) = (integer(rest.at(1))?, integer(rest.at(2))?);
            rest = rest.skip(2);
        } else if direction.is_none() && rest.is(0, "REV") {
            direction = Some(Direction::Descending);
        } else if by.is_none() && rest.is(0, "BYSCORE") {
            by = Some(By::Score);
        } else if by.is_none() && rest.is(0, "BYLEX") {
            by = Some(By::Lex);
        } else {
            return Err(CommandError::SYNTAX);
        }
        rest = rest.skip(1);
    }
    let (by, direction) = (by.unwrap_or(By::Rank), direction.unwrap_or(Direction::Ascending));
    if by == By::Rank && count != -1 {
        return Err(CommandError::new(
            "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
        ));
    } else if by == By::Lex && with_scores {
        return Err(CommandError::new(
            "ERR syntax error, WITHSCORES not supported in combination with BYLEX",
        ));
    }
    let interval = match direction {
        Direction::Descending if by != By::Rank => parse_interval(by, args.at(1), args.at(0))?,
        _ => parse_interval(by, args.at(0), args.at(1))?,
    };
    // A negative offset skips everything, and a negative count is no limit. With ranks, Redis takes
    // a count of -1 for no LIMIT at all, and ignores the offset.
    let endless = |number| usize::try_from(number).unwrap_or(usize::MAX);
    let offset = if by == By::Rank { 0 } else { endless(offset) };
    Ok((RangeQuery { interval, direction, offset, count: endless(count) }, with_scores))
}

fn parse_interval<'a>(by: By, low: &'a [u8], high: &'a [u8]) -> CommandResult<Interval<'a>> {
    Ok(match by {
        By::Rank => Interval::Ranks(integer(low)?, integer(high)?),
        By::Score => Interval::Scores(score_bound(low)?, score_bound(high)?),
        By::Lex => Interval::Members(lex_bound(low)?, lex_bound(high)?),
    })
}

fn score_bound(arg: &[u8]) -> CommandResult<Bound<f64>> {
    match arg {
        [b'(', score @ ..] => parse_double_leniently(score).map(Bound::Excluded),
        score => parse_double_leniently(score).map(Bound::Included),
    }
    .ok_or(CommandError::new("ERR min or max is not a float"))
}

fn lex_bound(arg: &[u8]) -> CommandResult<LexBound<'_>> {
    match arg {
        b"-" => Ok(LexBound::BeforeAll),
        b"+" => Ok(LexBound::AfterAll),
        [b'[', member @ ..] => Ok(LexBound::Included(member)),
        [b'(', member @ ..] => Ok(LexBound::Excluded(member)),
        _ => Err(CommandError::new("ERR min or max not valid string range item")),
    }
}
