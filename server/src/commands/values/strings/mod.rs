//! The commands on strings.

mod counters;
mod lcs;
mod options;
mod ranges;
mod read;
mod replies;
mod write;

pub use self::write::answer_set;

use thalweg::collections::Strings;

use crate::commands::command::{Command, Handler};
use crate::commands::context::Context;
use crate::protocol::spec::Flag::{DenyOom, Fast, MovableKeys, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Insert, Overwrite, ReadWrite, Update};
use crate::protocol::spec::{Category, Flag, KeyPosition, KeySpec, Pass, Search};
use options::TimeOption;

pub(super) use counters::{NOT_A_FLOAT, NOT_FINITE, OVERFLOW, worded};

const READS: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadOnly, Access])];
const UPDATES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Access, Update])];
const REPLACES: &[KeySpec] = &[KeySpec::at(1, &[Overwrite, Update])];
const GROWS: &[Flag] = &[Write, DenyOom];
const GROWS_FAST: &[Flag] = &[Write, DenyOom, Fast];
const ON_EVERY_SHARD: &[&str] = &["request_policy:multi_shard", "response_policy:all_succeeded"];

const fn row(name: &'static str, arity: i32, handler: Handler, flags: &[Flag]) -> Command {
    Command::new(name, arity, handler).category(Category::String).flags(flags)
}

pub const COMMANDS: &[Command] = &[
    row("set", -3, write::set, GROWS)
        .in_runs(write::prepare_set)
        .pass(|args| options::pass_for_digest(args.skip(3)))
        .keys(&[KeySpec::at(1, &[ReadWrite, Access, Update, KeyFlag::Variable])
            .notes("Only GET needs read permission.")
            .narrowed_by(write::key_of_set)])
        .docs(
            "1.0.0",
            "key value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] \
             [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL]",
            "Sets a key to a string, whatever it held.",
        ),
    row("get", 2, read::get, &[ReadOnly, Fast]).keys(READS).long_reply().docs(
        "1.0.0",
        "key",
        "Gives a string.",
    ),
    row("incr", 2, |ctx, args| counters::increment(ctx, args, 1), GROWS_FAST).keys(UPDATES).docs(
        "1.0.0",
        "key",
        "Adds one to an integer.",
    ),
    row("decr", 2, |ctx, args| counters::increment(ctx, args, -1), GROWS_FAST).keys(UPDATES).docs(
        "1.0.0",
        "key",
        "Takes one from an integer.",
    ),
    row("incrby", 3, counters::incrby, GROWS_FAST).keys(UPDATES).docs(
        "1.0.0",
        "key increment",
        "Adds to an integer.",
    ),
    row("decrby", 3, counters::decrby, GROWS_FAST).keys(UPDATES).docs(
        "1.0.0",
        "key decrement",
        "Takes from an integer.",
    ),
    row("incrbyfloat", 3, counters::incrbyfloat, GROWS_FAST).keys(UPDATES).docs(
        "2.6.0",
        "key increment",
        "Adds to a floating-point number.",
    ),
    row("increx", -2, counters::increx, GROWS_FAST).keys(UPDATES).docs(
        "8.8.0",
        "key [BYFLOAT float|BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] \
         [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|PERSIST] \
         [ENX]",
        "Adds to a number within bounds, and sets its expiry.",
    ),
    row("setnx", 3, write::setnx, GROWS_FAST).keys(&[KeySpec::at(1, &[Overwrite, Insert])]).docs(
        "1.0.0",
        "key value",
        "Sets a key that holds nothing to a string.",
    ),
    row("setex", 4, |ctx, args| write::setex(ctx, args, TimeOption::Ex), GROWS)
        .keys(REPLACES)
        .docs("2.0.0", "key seconds value", "Sets a string that expires after some seconds."),
    row("psetex", 4, |ctx, args| write::setex(ctx, args, TimeOption::Px), GROWS)
        .keys(REPLACES)
        .docs("2.6.0", "key milliseconds value", "Sets a string that expires after some milliseconds."),
    row("getset", 3, write::getset, GROWS_FAST).keys(UPDATES).docs(
        "1.0.0",
        "key value",
        "Sets a string, and gives the old one.",
    ),
    row("getex", -2, read::getex, &[Write, Fast]).keys(UPDATES).docs(
        "6.2.0",
        "key [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|PERSIST]",
        "Gives a string, and sets its expiry.",
    ),
    row("getdel", 2, read::getdel, &[Write, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Access, Delete])])
        .docs("6.2.0", "key", "Removes a string, and gives it."),
    row("delex", -2, write::delex, &[Write, Fast])
        .pass(|args| options::pass_for_digest(args.skip(2)))
        .keys(&[KeySpec::at(1, &[ReadWrite, Delete, KeyFlag::Variable])
            .narrowed_by(write::key_of_delex)])
        .docs(
            "8.4.0",
            "key [IFEQ value|IFNE value|IFDEQ digest|IFDNE digest]",
            "Removes a key, if its string passes a test.",
        ),
    row("digest", 2, read::digest, &[ReadOnly, Fast]).pass(|_| Some(Pass::All)).keys(READS).docs(
        "8.4.0",
        "key",
        "Gives the XXH3 hash of a string.",
    ),
    row("mget", -2, read::mget, &[ReadOnly, Fast])
        .keys(&[KeySpec::new(KeyPosition::From(1), &[KeyFlag::ReadOnly, Access])])
        .tips(&["request_policy:multi_shard"])
        .long_reply()
        .docs("1.0.0", "key [key ...]", "Gives several strings."),
    row("mset", -3, write::mset, GROWS)
        .keys(&[KeySpec::new(KeyPosition::From(1), &[Overwrite, Update]).with_values()])
        .tips(ON_EVERY_SHARD)
        .docs("1.0.1", "key value [key value ...]", "Sets several strings."),
    row("msetnx", -3, write::msetnx, GROWS)
        .keys(&[KeySpec::new(KeyPosition::From(1), &[Overwrite, Insert]).with_values()])
        .docs("1.0.1", "key value [key value ...]", "Sets several strings if no key holds anything."),
    row("msetex", -4, write::msetex, &[Write, DenyOom, MovableKeys])
        .keys(&[KeySpec::new(KeyPosition::Counted(1), &[Overwrite, Update]).with_values()])
        .tips(ON_EVERY_SHARD)
        .docs(
            "8.4.0",
            "numkeys key value [key value ...] [NX|XX] \
             [EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|KEEPTTL]",
            "Sets several strings, with one expiry.",
        ),
    row("strlen", 2, ranges::strlen, &[ReadOnly, Fast])
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly])])
        .docs("2.2.0", "key", "Gives the length of a string."),
    row("append", 3, ranges::append, GROWS_FAST).keys(&[KeySpec::at(1, &[ReadWrite, Insert])]).docs(
        "2.0.0",
        "key value",
        "Adds to the end of a string.",
    ),
    row("setrange", 4, ranges::setrange, GROWS).keys(&[KeySpec::at(1, &[ReadWrite, Update])]).docs(
        "2.2.0",
        "key offset value",
        "Overwrites part of a string.",
    ),
    row("getrange", 4, ranges::getrange, &[ReadOnly]).keys(READS).long_reply().docs(
        "2.4.0",
        "key start end",
        "Gives part of a string.",
    ),
    row("substr", 4, ranges::getrange, &[ReadOnly]).keys(READS).long_reply().docs(
        "1.0.0",
        "key start end",
        "The old name of GETRANGE.",
    ),
    row("lcs", -3, lcs::lcs, &[ReadOnly])
        .search(|_| Some(Search::Names))
        .keys(&[KeySpec::new(KeyPosition::Two(1), &[KeyFlag::ReadOnly, Access])])
        .long_reply()
        .docs(
            "7.0.0",
            "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
            "Finds the longest common subsequence of two strings.",
        ),
];

/// The strings of the selected database.
#[inline]
fn strings<'a>(ctx: &Context<'a>) -> Strings<'a> {
    Strings::of(ctx.database())
}

/// As [`strings`], for a write that raises `keymiss`. That event comes before those of the change,
/// so it cannot wait until the command has run, as a read's does.
fn reporting_misses<'a>(ctx: &Context<'a>) -> Strings<'a> {
    strings(ctx).reporting_misses(ctx.client.settings.notifies_misses)
}
