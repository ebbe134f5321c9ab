//! The set commands.

mod algebra;
mod membership;

use thalweg::collections::Operator::{Difference, Intersection, Union};

use crate::commands::command::{Command, Handler};
use crate::commands::pass_kinds;
use crate::protocol::spec::Flag::{DenyOom, Fast, MovableKeys, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Insert, Overwrite, ReadWrite, Update};
use crate::protocol::spec::KeyPosition::{Counted, From};
use crate::protocol::spec::{Category, KeySpec, Pass};

const READ: &[KeyFlag] = &[KeyFlag::ReadOnly, Access];
const READS: &[KeySpec] = &[KeySpec::at(1, READ)];
const INSPECTS: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadOnly])];
const TAKEN: KeySpec = KeySpec::at(1, &[ReadWrite, Access, Delete]);
const COMBINES: &[KeySpec] = &[KeySpec::new(From(1), READ)];
const STORES: &[KeySpec] = &[KeySpec::at(1, &[Overwrite, Update]), KeySpec::new(From(2), READ)];
const RANDOM: &[&str] = &["nondeterministic_output"];
const UNORDERED: &[&str] = &["nondeterministic_output_order"];

const fn on_sets(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).category(Category::Set)
}

pub const COMMANDS: &[Command] = &[
    on_sets("sadd", -3, membership::sadd)
        .flags(&[Write, DenyOom, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Insert])])
        .docs("1.0.0", "key member [member ...]", "Adds members to a set."),
    on_sets("srem", -3, membership::srem)
        .flags(&[Write, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Delete])])
        .docs("1.0.0", "key member [member ...]", "Removes members from a set."),
    on_sets("smove", 4, membership::smove)
        .flags(&[Write, Fast])
        .keys(&[TAKEN, KeySpec::at(2, &[ReadWrite, Insert])])
        .docs("1.0.0", "source destination member", "Moves a member to another set."),
    on_sets("spop", -2, membership::spop).flags(&[Write, Fast]).keys(&[TAKEN]).tips(RANDOM).docs(
        "1.0.0",
        "key [count]",
        "Removes and returns random members.",
    ),
    on_sets("scard", 2, membership::scard).flags(&[ReadOnly, Fast]).keys(INSPECTS).docs(
        "1.0.0",
        "key",
        "Counts a set's members.",
    ),
    on_sets("sismember", 3, membership::sismember).flags(&[ReadOnly, Fast]).keys(INSPECTS).docs(
        "1.0.0",
        "key member",
        "Says whether a set has a member.",
    ),
    on_sets("smismember", -3, membership::smismember).flags(&[ReadOnly, Fast]).keys(READS).docs(
        "6.2.0",
        "key member [member ...]",
        "Says which of these members a set has.",
    ),
    on_sets("smembers", 2, membership::smembers)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(UNORDERED)
        .docs("1.0.0", "key", "Lists a set's members."),
    on_sets("srandmember", -2, membership::srandmember)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(RANDOM)
        .docs("1.0.0", "key [count]", "Picks members at random. A negative count allows repeats."),
    on_sets("sscan", -3, membership::sscan)
        .long_reply()
        .pass(pass_kinds::of_scan)
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(RANDOM)
        .docs("2.8.0", "key cursor [MATCH pattern] [COUNT count]", "Lists a set a page at a time."),
    on_sets("sunion", -2, |ctx, args| algebra::combine(ctx, args, Union))
        .pass(|_| Some(Pass::All))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(COMBINES)
        .tips(UNORDERED)
        .docs("1.0.0", "key [key ...]", "Lists the members that any of the sets has."),
    on_sets("sinter", -2, |ctx, args| algebra::combine(ctx, args, Intersection))
        .pass(|_| Some(Pass::Smallest))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(COMBINES)
        .tips(UNORDERED)
        .docs("1.0.0", "key [key ...]", "Lists the members that all the sets have."),
    on_sets("sdiff", -2, |ctx, args| algebra::combine(ctx, args, Difference))
        .pass(|_| Some(Pass::First))
        .long_reply()
        .flags(&[ReadOnly])
        .keys(COMBINES)
        .tips(UNORDERED)
        .docs("1.0.0", "key [key ...]", "Lists the members that only the first set has."),
    on_sets("sintercard", -3, algebra::sintercard)
        .pass(|_| Some(Pass::Smallest))
        .flags(&[ReadOnly, MovableKeys])
        .keys(&[KeySpec::new(Counted(1), READ)])
        .docs("7.0.0", "numkeys key [key ...] [LIMIT limit]", "Counts what SINTER would list."),
    on_sets("sunionstore", -3, |ctx, args| algebra::store(ctx, args, Union))
        .pass(|_| Some(Pass::All))
        .flags(&[Write, DenyOom])
        .keys(STORES)
        .docs("1.0.0", "destination key [key ...]", "Stores what SUNION would list."),
    on_sets("sinterstore", -3, |ctx, args| algebra::store(ctx, args, Intersection))
        .pass(|_| Some(Pass::Smallest))
        .flags(&[Write, DenyOom])
        .keys(STORES)
        .docs("1.0.0", "destination key [key ...]", "Stores what SINTER would list."),
    on_sets("sdiffstore", -3, |ctx, args| algebra::store(ctx, args, Difference))
        .pass(|_| Some(Pass::First))
        .flags(&[Write, DenyOom])
        .keys(STORES)
        .docs("1.0.0", "destination key [key ...]", "Stores what SDIFF would list."),
];
