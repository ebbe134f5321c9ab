//! The sorted-set commands.

mod algebra;
mod ranges;
mod scores;

use thalweg::collections::Direction::{Ascending, Descending};
use thalweg::collections::Operator::{Difference, Intersection, Union};

use self::ranges::By;
pub use self::ranges::range_to_store;
use crate::commands::command::{Command, Handler};
use crate::commands::pass_kinds;
use crate::protocol::spec::Flag::{DenyOom, Fast, MovableKeys, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Overwrite, ReadWrite, Update};
use crate::protocol::spec::KeyPosition::Counted;
use crate::protocol::spec::{Category, KeySpec, Pass};

const READ: &[KeyFlag] = &[KeyFlag::ReadOnly, Access];
const READS: &[KeySpec] = &[KeySpec::at(1, READ)];
const DELETES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Delete])];
const DESTINATION: KeySpec = KeySpec::at(1, &[Overwrite, Update]);
const COMBINES: &[KeySpec] = &[KeySpec::new(Counted(1), READ)];
const STORES: &[KeySpec] = &[DESTINATION, KeySpec::new(Counted(2), READ)];
const RANDOM: &[&str] = &["nondeterministic_output"];

const fn on_sorted_sets(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).category(Category::SortedSet)
}

pub const COMMANDS: &[Command] = &[
    on_sorted_sets("zadd", -4, scores::zadd)
        .in_runs(scores::prepare_zadd)
        .flags(&[Write, DenyOom, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Update])])
        .docs("1.2.0", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", "Adds members to a sorted set, or changes their scores."),
    on_sorted_sets("zincrby", 4, scores::zincrby)
        .flags(&[Write, DenyOom, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Access, Update])])
        .docs("1.2.0", "key increment member", "Adds to a member's score."),
    on_sorted_sets("zrem", -3, scores::zrem)
        .flags(&[Write, Fast])
        .keys(DELETES)
        .docs("1.2.0", "key member [member ...]", "Removes members from a sorted set."),
    on_sorted_sets("zcard", 2, scores::zcard)
        .flags(&[ReadOnly, Fast])
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly])])
        .docs("1.2.0", "key", "Counts a sorted set's members."),
    on_sorted_sets("zscore", 3, scores::zscore)
        .flags(&[ReadOnly, Fast])
        .keys(READS)
        .docs("1.2.0", "key member", "Gives a member's score."),
    on_sorted_sets("zmscore", -3, scores::zmscore)
        .flags(&[ReadOnly, Fast])
        .keys(READS)
        .docs("6.2.0", "key member [member ...]", "Gives the scores of several members."),
    on_sorted_sets("zrank", -3, |ctx, args| scores::rank(ctx, args, Ascending))
        .flags(&[ReadOnly, Fast])
        .keys(READS)
        .docs("2.0.0", "key member [WITHSCORE]", "Gives a member's place, counted from the lowest score."),
    on_sorted_sets("zrevrank", -3, |ctx, args| scores::rank(ctx, args, Descending))
        .flags(&[ReadOnly, Fast])
        .keys(READS)
        .docs("2.0.0", "key member [WITHSCORE]", "Gives a member's place, counted from the highest score."),
    on_sorted_sets("zrandmember", -2, scores::zrandmember)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(RANDOM)
        .docs("6.2.0", "key [count [WITHSCORES]]", "Picks members at random. A negative count allows repeats."),
    on_sorted_sets("zscan", -3, scores::zscan)
        .long_reply()
        .pass(pass_kinds::of_scan)
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(RANDOM)
        .docs("2.8.0", "key cursor [MATCH pattern] [COUNT count]", "Lists a sorted set a page at a time."),
    on_sorted_sets("zrange", -4, |ctx, args| ranges::read(ctx, args, None))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("1.2.0", "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Lists a range of ranks, scores or members."),
    on_sorted_sets("zrevrange", -4, |ctx, args| ranges::read(ctx, args, Some((By::Rank, Descending))))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("1.2.0", "key start stop [WITHSCORES]", "Lists a range of ranks, highest score first."),
    on_sorted_sets("zrangebyscore", -4, |ctx, args| ranges::read(ctx, args, Some((By::Score, Ascending))))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("1.0.5", "key min max [WITHSCORES] [LIMIT offset count]", "Lists a range of scores, lowest first."),
    on_sorted_sets("zrevrangebyscore", -4, |ctx, args| ranges::read(ctx, args, Some((By::Score, Descending))))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("2.2.0", "key max min [WITHSCORES] [LIMIT offset count]", "Lists a range of scores, highest first."),
    on_sorted_sets("zrangebylex", -4, |ctx, args| ranges::read(ctx, args, Some((By::Lex, Ascending))))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("2.8.9", "key min max [LIMIT offset count]", "Lists a range of members that share a score, in byte order."),
    on_sorted_sets("zrevrangebylex", -4, |ctx, args| ranges::read(ctx, args, Some((By::Lex, Descending))))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("2.8.9", "key max min [LIMIT offset count]", "Lists a range of members that share a score, in reverse byte order."),
    on_sorted_sets("zrangestore", -5, ranges::zrangestore)
        .pass(|_| Some(Pass::Range))
        .flags(&[Write, DenyOom])
        .keys(&[DESTINATION, KeySpec::at(2, READ)])
        .docs("6.2.0", "destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]", "Stores what ZRANGE would list."),
    on_sorted_sets("zcount", 4, |ctx, args| ranges::count(ctx, args, By::Score))
        .flags(&[ReadOnly, Fast])
        .keys(READS)
        .docs("2.0.0", "key min max", "Counts the members in a range of scores."),
    on_sorted_sets("zlexcount", 4, |ctx, args| ranges::count(ctx, args, By::Lex))
        .flags(&[ReadOnly, Fast])
        .keys(READS)
        .docs("2.8.9", "key min max", "Counts a range of members that share a score."),
    on_sorted_sets("zremrangebyrank", 4, |ctx, args| ranges::remove(ctx, args, By::Rank))
        .flags(&[Write])
        .keys(DELETES)
        .docs("2.0.0", "key start stop", "Removes the members in a range of ranks."),
    on_sorted_sets("zremrangebyscore", 4, |ctx, args| ranges::remove(ctx, args, By::Score))
        .flags(&[Write])
        .keys(DELETES)
        .docs("1.2.0", "key min max", "Removes the members in a range of scores."),
    on_sorted_sets("zremrangebylex", 4, |ctx, args| ranges::remove(ctx, args, By::Lex))
        .flags(&[Write])
        .keys(DELETES)
        .docs("2.8.9", "key min max", "Removes a range of members that share a score."),
    on_sorted_sets("zunion", -3, |ctx, args| algebra::combine(ctx, args, Union))
        .pass(|_| Some(Pass::All))
        .long_reply()
        .flags(&[ReadOnly, MovableKeys])
        .keys(COMBINES)
        .docs("6.2.0", "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM|MIN|MAX|COUNT>] [WITHSCORES]", "Lists the members that any of the keys has, by combined score."),
    on_sorted_sets("zinter", -3, |ctx, args| algebra::combine(ctx, args, Intersection))
        .pass(|_| Some(Pass::Smallest))
        .long_reply()
        .flags(&[ReadOnly, MovableKeys])
        .keys(COMBINES)
        .docs("6.2.0", "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM|MIN|MAX|COUNT>] [WITHSCORES]", "Lists the members that all the keys have, by combined score."),
    on_sorted_sets("zdiff", -3, |ctx, args| algebra::combine(ctx, args, Difference))
        .pass(|_| Some(Pass::First))
        .long_reply()
        .flags(&[ReadOnly, MovableKeys])
        .keys(COMBINES)
        .docs("6.2.0", "numkeys key [key ...] [WITHSCORES]", "Lists the members that only the first key has."),
    on_sorted_sets("zintercard", -3, algebra::zintercard)
        .pass(|_| Some(Pass::Smallest))
        .flags(&[ReadOnly, MovableKeys])
        .keys(COMBINES)
        .docs("7.0.0", "numkeys key [key ...] [LIMIT limit]", "Counts what ZINTER would list."),
    on_sorted_sets("zunionstore", -4, |ctx, args| algebra::store(ctx, args, Union))
        .pass(|_| Some(Pass::All))
        .flags(&[Write, DenyOom, MovableKeys])
        .keys(STORES)
        .docs("2.0.0", "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM|MIN|MAX|COUNT>]", "Stores what ZUNION would list."),
    on_sorted_sets("zinterstore", -4, |ctx, args| algebra::store(ctx, args, Intersection))
        .pass(|_| Some(Pass::Smallest))
        .flags(&[Write, DenyOom, MovableKeys])
        .keys(STORES)
        .docs("2.0.0", "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM|MIN|MAX|COUNT>]", "Stores what ZINTER would list."),
    on_sorted_sets("zdiffstore", -4, |ctx, args| algebra::store(ctx, args, Difference))
        .pass(|_| Some(Pass::First))
        .flags(&[Write, DenyOom, MovableKeys])
        .keys(STORES)
        .docs("6.2.0", "destination numkeys key [key ...]", "Stores what ZDIFF would list."),
];
