//! The commands on one list. Those that remove from its ends are in [`super::pops`].

mod read;
mod write;

use thalweg::collections::End;

use crate::commands::command::{Command, Handler};
use crate::commands::values::members::signed_count;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::Flag::{DenyOom, Fast, ReadOnly, Write};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Insert, ReadWrite, Update};
use crate::protocol::spec::{Category, KeySpec, Pass};

const READS: &[KeySpec] = &[KeySpec::at(1, &[KeyFlag::ReadOnly, Access])];
const INSERTS: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Insert])];
const DELETES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Delete])];

const fn on_lists(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).category(Category::List)
}

const fn seeking(name: &'static str, arity: i32, handler: Handler) -> Command {
    on_lists(name, arity, handler).pass(|_| Some(Pass::UntilFound))
}

const fn push(name: &'static str, handler: Handler) -> Command {
    on_lists(name, -3, handler).flags(&[Write, DenyOom, Fast]).keys(INSERTS)
}

const ELEMENTS: &str = "key element [element ...]";

pub const COMMANDS: &[Command] = &[
    push("lpush", write::lpush).docs("1.0.0", ELEMENTS, "Adds elements at the head of a list."),
    push("rpush", write::rpush).docs("1.0.0", ELEMENTS, "Adds elements at the tail of a list."),
    push("lpushx", write::lpushx).docs("2.2.0", ELEMENTS, "Adds at the head, if the list exists."),
    push("rpushx", write::rpushx).docs("2.2.0", ELEMENTS, "Adds at the tail, if the list exists."),
    on_lists("llen", 2, read::llen)
        .flags(&[ReadOnly, Fast])
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly])])
        .docs("1.0.0", "key", "Counts a list's elements."),
    on_lists("lindex", 3, read::lindex).long_reply().flags(&[ReadOnly]).keys(READS).docs(
        "1.0.0",
        "key index",
        "Returns the element at an index.",
    ),
    on_lists("lrange", 4, read::lrange).long_reply().flags(&[ReadOnly]).keys(READS).docs(
        "1.0.0",
        "key start stop",
        "Returns the elements in a range of indexes.",
    ),
    seeking("lpos", -3, read::lpos).long_reply().flags(&[ReadOnly]).keys(READS).docs(
        "6.0.6",
        "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
        "Finds the indexes of an element.",
    ),
    on_lists("lset", 4, write::lset)
        .flags(&[Write, DenyOom])
        .keys(&[KeySpec::at(1, &[ReadWrite, Update])])
        .docs("1.0.0", "key index element", "Replaces the element at an index."),
    seeking("linsert", 5, write::linsert).flags(&[Write, DenyOom]).keys(INSERTS).docs(
        "2.2.0",
        "key <BEFORE|AFTER> pivot element",
        "Adds an element next to another.",
    ),
    seeking("lrem", 4, write::lrem).flags(&[Write]).keys(DELETES).docs(
        "1.0.0",
        "key count element",
        "Removes occurrences of an element.",
    ),
    on_lists("ltrim", 4, write::ltrim).flags(&[Write]).keys(DELETES).docs(
        "1.0.0",
        "key start stop",
        "Keeps only the elements in a range of indexes.",
    ),
];

/// Reads a number whose sign says where to start counting: the tail if it is negative.
fn directed_count(arg: &[u8]) -> CommandResult<(End, usize)> {
    let count = signed_count(arg)?;
    let end = if count < 0 { End::Back } else { End::Front };
    Ok((end, usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX)))
}
