//! The commands that name the members of a sorted set, or pick them.

use thalweg::collections::{Direction, Sample, ScoreCondition};

use crate::commands::command::Preparation;
use crate::commands::context::Context;
use crate::commands::cursors;
use crate::commands::values::members;
use crate::protocol::error::{CommandError, CommandResult};
use crate::resp::{Args, parse_double};

/// The words that may come before ZADD's first score.
#[derive(Default)]
struct Flags {
    condition: ScoreCondition,
    counts_changes: bool,
    increments: bool,
}

impl Flags {
    /// Also returns the scores and members that follow.
    #[inline]
    fn parse(mut rest: Args<'_>, increments: bool) -> CommandResult<(Self, Args<'_>)> {
        let mut flags = Self { increments, ..Self::default() };
        while rest.at(0).first().is_some_and(u8::is_ascii_alphabetic) {
            let Self { condition, counts_changes, increments } = &mut flags;
            let words = [
                ("NX", &mut condition.only_new),
                ("XX", &mut condition.only_existing),
                ("GT", &mut condition.only_higher),
                ("LT", &mut condition.only_lower),
                ("CH", counts_changes),
                ("INCR", increments),
            ];
            let Some((_, flag)) = words.into_iter().find(|(word, _)| rest.is(0, word)) else {
                break;
            };
            *flag = true;
            rest = rest.skip(1);
        }
        let ScoreCondition { only_new, only_existing, only_higher, only_lower } = flags.condition;
        Err(if rest.is_empty() || !rest.len().is_multiple_of(2) {
            CommandError::SYNTAX
        } else if only_new && only_existing {
            CommandError::new("ERR XX and NX options at the same time are not compatible")
        } else if u8::from(only_new) + u8::from(only_higher) + u8::from(only_lower) > 1 {
            CommandError::new("ERR GT, LT, and/or NX options at the same time are not compatible")
        } else if flags.increments && rest.len() > 2 {
            CommandError::new("ERR INCR option supports a single increment-element pair")
        } else {
            return Ok((flags, rest));
        })
    }
}

pub fn zadd(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    add(ctx, args, false)
}

/// Only the form with one member, whose reply is the number added.
pub fn prepare_zadd(Preparation { run, .. }: &mut Preparation, args: Args<'_>) -> bool {
    let Ok((Flags { condition, counts_changes: false, increments: false }, pair)) =
        Flags::parse(args.skip(2), false)
    else {
        return false;
    };
    let Some(score) = parse_double(pair.at(0)).filter(|_| pair.len() == 2) else { return false };
    run.put_score(args.at(1), pair.at(1), score, condition);
    true
}

/// Redis reads this as ZADD with INCR, so a flag in the increment's place is a syntax error.
pub fn zincrby(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    add(ctx, args, true)
}

#[inline]
fn add(ctx: &mut Context<'_>, args: Args<'_>, increments: bool) -> CommandResult {
    let (flags, pairs) = Flags::parse(args.skip(2), increments)?;
    let set = ctx.database().sorted_set(args.at(1));
    let scored = |(text, member)| match parse_double(text) {
        Some(score) => Ok((member, score)),
        None => Err(CommandError::new("ERR value is not a valid float")),
    };
    let first @ (member, score) = scored((pairs.at(0), pairs.at(1)))?;
    if flags.increments {
        ctx.reply.double_or_null(set.increment(member, score, flags.condition)?);
        return Ok(());
    }
    let counts = if pairs.len() == 2 {
        set.add(&[first], flags.condition)?
    } else {
        set.add(&pairs.pairs().map(scored).collect::<CommandResult<Vec<_>>>()?, flags.condition)?
    };
    ctx.reply.count(counts.added + if flags.counts_changes { counts.updated } else { 0 });
    Ok(())
}

pub fn zrem(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let removed = ctx.database().sorted_set(args.at(1)).remove(args.skip(2).iter())?;
    ctx.reply.count(removed);
    Ok(())
}

pub fn zcard(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let len = ctx.database().sorted_set(args.at(1)).len()?;
    ctx.reply.count(len);
    Ok(())
}

pub fn zscore(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let score = ctx.database().sorted_set(args.at(1)).score(args.at(2))?;
    ctx.reply.double_or_null(score);
    Ok(())
}

pub fn zmscore(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let scores = ctx.database().sorted_set(args.at(1)).scores(args.skip(2).iter())?;
    ctx.reply.array(scores.len());
    scores.into_iter().for_each(|score| ctx.reply.double_or_null(score));
    Ok(())
}

pub fn rank(ctx: &mut Context<'_>, args: Args<'_>, direction: Direction) -> CommandResult {
    let with_score = match args.len() {
        3 => false,
        4 if args.is(3, "WITHSCORE") => true,
        4 => return Err(CommandError::SYNTAX),
        _ => return Err(CommandError::WrongArity),
    };
    match ctx.database().sorted_set(args.at(1)).rank(args.at(2), direction)? {
        Some((rank, score)) if with_score => {
            ctx.reply.array(2);
            ctx.reply.count(rank);
            ctx.reply.double(score);
        }
        Some((rank, _)) => ctx.reply.count(rank),
        None if with_score => ctx.reply.null_array(),
        None => ctx.reply.null(),
    }
    Ok(())
}

pub fn zrandmember(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let set = ctx.database().sorted_set(args.at(1));
    let Some(count) = args.get(2) else {
        return members::first(ctx.reply, set.sample(Sample::Distinct(1))?);
    };
    let sample @ (Sample::Distinct(count) | Sample::Repeating(count)) = members::sample(count)?;
    let with_scores = args.is(3, "WITHSCORES");
    if args.len() > 3 + usize::from(with_scores) {
        return Err(CommandError::SYNTAX);
    } else if with_scores && count as u64 > i64::MAX as u64 / 2 {
        return Err(CommandError::new("ERR value is out of range"));
    }
    members::array(ctx.reply, set.sample(sample)?, with_scores)
}

pub fn zscan(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let cursor = cursors::parse(args.at(2))?;
    let scanner = ctx.database().sorted_set(args.at(1)).scanner()?;
    members::scan(ctx, &scanner, cursor, args.skip(3))
}
