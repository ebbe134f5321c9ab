//! The commands on hashes. Those that only concern the expiry of fields are left out.

mod field_lists;
mod read;
mod write;

use thalweg::collections::Hashes;

use crate::commands::command::{Command, Handler};
use crate::commands::context::Context;
use crate::commands::pass_kinds;
use crate::protocol::spec::Flag::{DenyOom, Fast, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Insert, ReadWrite, Update};
use crate::protocol::spec::{Category, Flag, KeySpec};

const INSPECTS: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadOnly])];
const READS: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadOnly, Access])];
const WRITES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Update])];
const UPDATES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Access, Update])];
const GROWS: &[Flag] = &[Write, DenyOom, Fast];

const fn row(name: &'static str, arity: i32, handler: Handler, flags: &[Flag]) -> Command {
    Command::new(name, arity, handler).category(Category::Hash).flags(flags)
}

const fn listing(name: &'static str, handler: Handler) -> Command {
    let command = row(name, 2, handler, &[ReadOnly]).keys(READS).long_reply();
    command.tips(&["nondeterministic_output_order"])
}

pub const COMMANDS: &[Command] = &[
    row("hset", -4, write::hset, GROWS).keys(WRITES).docs(
        "2.0.0",
        "key field value [field value ...]",
        "Sets fields of a hash.",
    ),
    row("hget", 3, read::hget, &[ReadOnly, Fast]).keys(READS).long_reply().docs(
        "2.0.0",
        "key field",
        "Gives the value of a field.",
    ),
    row("hincrby", 4, write::hincrby, GROWS).keys(UPDATES).docs(
        "2.0.0",
        "key field increment",
        "Adds to the integer in a field.",
    ),
    row("hincrbyfloat", 4, write::hincrbyfloat, GROWS).keys(UPDATES).docs(
        "2.6.0",
        "key field increment",
        "Adds to the floating-point number in a field.",
    ),
    row("hmset", -4, write::hmset, GROWS).keys(WRITES).docs(
        "2.0.0",
        "key field value [field value ...]",
        "As HSET, but answers OK.",
    ),
    row("hsetnx", 4, write::hsetnx, GROWS).keys(&[KeySpec::at(1, &[ReadWrite, Insert])]).docs(
        "2.0.0",
        "key field value",
        "Sets a field that does not exist.",
    ),
    row("hsetex", -6, field_lists::hsetex, GROWS).keys(WRITES).docs(
        "8.0.0",
        "key [FNX|FXX] [KEEPTTL] FIELDS numfields field value [field value ...]",
        "Sets fields if none or all of them exist. Fields cannot expire.",
    ),
    row("hdel", -3, write::hdel, &[Write, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Delete])])
        .docs("2.0.0", "key field [field ...]", "Removes fields."),
    row("hgetdel", -5, field_lists::hgetdel, &[Write, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Access, Delete])])
        .docs(
            "8.0.0",
            "key FIELDS numfields field [field ...]",
            "Removes fields, and gives their values.",
        ),
    row("hmget", -3, read::hmget, &[ReadOnly, Fast]).keys(READS).long_reply().docs(
        "2.0.0",
        "key field [field ...]",
        "Gives the values of several fields.",
    ),
    row("hgetex", -5, field_lists::hgetex, &[Write, Fast]).keys(UPDATES).docs(
        "8.0.0",
        "key [PERSIST] FIELDS numfields field [field ...]",
        "As HMGET, since fields cannot expire.",
    ),
    row("hexists", 3, read::hexists, &[ReadOnly, Fast]).keys(INSPECTS).docs(
        "2.0.0",
        "key field",
        "Says whether a field exists.",
    ),
    row("hlen", 2, read::hlen, &[ReadOnly, Fast]).keys(INSPECTS).docs(
        "2.0.0",
        "key",
        "Counts the fields of a hash.",
    ),
    row("hstrlen", 3, read::hstrlen, &[ReadOnly, Fast]).keys(INSPECTS).docs(
        "3.2.0",
        "key field",
        "Gives the length of a field's value.",
    ),
    listing("hgetall", read::hgetall).docs("2.0.0", "key", "Gives every field and its value."),
    listing("hkeys", read::hkeys).docs("2.0.0", "key", "Gives the name of every field."),
    listing("hvals", read::hvals).docs("2.0.0", "key", "Gives the value of every field."),
    row("hrandfield", -2, read::hrandfield, &[ReadOnly])
        .keys(READS)
        .long_reply()
        .tips(&["nondeterministic_output"])
        .docs("6.2.0", "key [count [WITHVALUES]]", "Picks fields at random."),
    row("hscan", -3, read::hscan, &[ReadOnly])
        .pass(pass_kinds::of_scan)
        .keys(READS)
        .long_reply()
        .tips(&["nondeterministic_output"])
        .docs(
            "2.8.0",
            "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
            "Gives the fields of a hash, a page at a time.",
        ),
];

/// The hashes of the selected database.
#[inline]
fn hashes<'a>(ctx: &Context<'a>) -> Hashes<'a> {
    Hashes::of(ctx.database())
}
