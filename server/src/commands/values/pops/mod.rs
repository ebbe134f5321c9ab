//! The commands that take from an end of a list or a sorted set, and those that wait to.

mod many_keys;
mod moves;
mod one_key;

mod arguments;
mod encode;

use thalweg::collections::End::{Back, Front};

use crate::commands::command::{Command, Handler};
use crate::protocol::spec::Flag::{Blocking, DenyOom, Fast, MovableKeys, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Insert, ReadWrite};
use crate::protocol::spec::KeyPosition::{BeforeLast, Counted};
use crate::protocol::spec::{Category, KeySpec};

const POPS: &[KeyFlag] = &[ReadWrite, Access, Delete];
const ONE: &[KeySpec] = &[KeySpec::at(1, POPS)];
const BEFORE_TIMEOUT: &[KeySpec] = &[KeySpec::new(BeforeLast(1), POPS)];
const MOVES: &[KeySpec] = &[KeySpec::at(1, POPS), KeySpec::at(2, &[ReadWrite, Insert])];
const KEYS_AND_TIMEOUT: &str = "key [key ...] timeout";

const fn on_lists(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).category(Category::List)
}

const fn on_sorted_sets(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).category(Category::SortedSet)
}

pub const LIST_COMMANDS: &[Command] = &[
    on_lists("lpop", -2, |ctx, args| one_key::pop_list(ctx, args, Front))
        .flags(&[Write, Fast])
        .keys(ONE)
        .docs("1.0.0", "key [count]", "Removes and returns the first elements of a list."),
    on_lists("rpop", -2, |ctx, args| one_key::pop_list(ctx, args, Back))
        .flags(&[Write, Fast])
        .keys(ONE)
        .docs("1.0.0", "key [count]", "Removes and returns the last elements of a list."),
    on_lists("blpop", -3, |ctx, args| many_keys::wait_for_list(ctx, args, Front))
        .flags(&[Write, Blocking])
        .keys(BEFORE_TIMEOUT)
        .docs("2.0.0", KEYS_AND_TIMEOUT, "Pops the head of the first list that has one, or waits."),
    on_lists("brpop", -3, |ctx, args| many_keys::wait_for_list(ctx, args, Back))
        .flags(&[Write, Blocking])
        .keys(BEFORE_TIMEOUT)
        .docs("2.0.0", KEYS_AND_TIMEOUT, "Pops the tail of the first list that has one, or waits."),
    on_lists("lmpop", -4, many_keys::lmpop)
        .flags(&[Write, MovableKeys])
        .keys(&[KeySpec::new(Counted(1), POPS)])
        .docs(
            "7.0.0",
            "numkeys key [key ...] <LEFT|RIGHT> [COUNT count]",
            "Pops elements from the first list that has any.",
        ),
    on_lists("blmpop", -5, many_keys::blmpop)
        .flags(&[Write, Blocking, MovableKeys])
        .keys(&[KeySpec::new(Counted(2), POPS)])
        .docs(
            "7.0.0",
            "timeout numkeys key [key ...] <LEFT|RIGHT> [COUNT count]",
            "Pops elements from the first list that has any, or waits.",
        ),
    on_lists("lmove", 5, moves::lmove).flags(&[Write, DenyOom]).keys(MOVES).docs(
        "6.2.0",
        "source destination <LEFT|RIGHT> <LEFT|RIGHT>",
        "Moves an element from one list to another.",
    ),
    on_lists("blmove", 6, moves::blmove).flags(&[Write, DenyOom, Blocking]).keys(MOVES).docs(
        "6.2.0",
        "source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout",
        "Moves an element from one list to another, or waits for one.",
    ),
    on_lists("rpoplpush", 3, moves::rpoplpush).flags(&[Write, DenyOom]).keys(MOVES).docs(
        "1.2.0",
        "source destination",
        "Moves the tail of one list to the head of another.",
    ),
    on_lists("brpoplpush", 4, moves::brpoplpush)
        .flags(&[Write, DenyOom, Blocking])
        .keys(MOVES)
        .docs(
            "2.2.0",
            "source destination timeout",
            "Moves the tail of one list to the head of another, or waits.",
        ),
];

pub const SORTED_SET_COMMANDS: &[Command] = &[
    on_sorted_sets("zpopmin", -2, |ctx, args| one_key::pop_sorted_set(ctx, args, Front))
        .flags(&[Write, Fast])
        .keys(ONE)
        .docs("5.0.0", "key [count]", "Removes and returns the members with the lowest scores."),
    on_sorted_sets("zpopmax", -2, |ctx, args| one_key::pop_sorted_set(ctx, args, Back))
        .flags(&[Write, Fast])
        .keys(ONE)
        .docs("5.0.0", "key [count]", "Removes and returns the members with the highest scores."),
    on_sorted_sets("bzpopmin", -3, |ctx, args| many_keys::wait_for_sorted_set(ctx, args, Front))
        .flags(&[Write, Blocking, Fast])
        .keys(BEFORE_TIMEOUT)
        .docs(
            "5.0.0",
            KEYS_AND_TIMEOUT,
            "Pops the lowest member of the first sorted set that has one, or waits.",
        ),
    on_sorted_sets("bzpopmax", -3, |ctx, args| many_keys::wait_for_sorted_set(ctx, args, Back))
        .flags(&[Write, Blocking, Fast])
        .keys(BEFORE_TIMEOUT)
        .docs(
            "5.0.0",
            KEYS_AND_TIMEOUT,
            "Pops the highest member of the first sorted set that has one, or waits.",
        ),
    on_sorted_sets("zmpop", -4, many_keys::zmpop)
        .flags(&[Write, MovableKeys])
        .keys(&[KeySpec::new(Counted(1), POPS)])
        .docs(
            "7.0.0",
            "numkeys key [key ...] <MIN|MAX> [COUNT count]",
            "Pops members from the first sorted set that has any.",
        ),
    on_sorted_sets("bzmpop", -5, many_keys::bzmpop)
        .flags(&[Write, Blocking, MovableKeys])
        .keys(&[KeySpec::new(Counted(2), POPS)])
        .docs(
            "7.0.0",
            "timeout numkeys key [key ...] <MIN|MAX> [COUNT count]",
            "Pops members from the first sorted set that has any, or waits.",
        ),
];
