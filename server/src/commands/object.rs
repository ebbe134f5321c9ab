//! OBJECT.
//!
//! Thalweg has one representation for each type. ENCODING names the one that Redis, with its
//! default settings, would choose for the same value if it were written in one go.

use thalweg::collections::{Contents, Element, Excerpt, Window};
use thalweg::{Key, KeyType};

use super::command::{Command, Handler};
use super::context::Context;
use super::idleness;
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::spec::Category::Keyspace;
use crate::protocol::spec::{Flag, KeyFlag, KeySpec};
use crate::resp::{Args, parse_integer};

/// The most that a key and its string can have together to be an `embstr`.
const EMBEDDED_BYTES: usize = 41;
/// The most that each field, value or member of a listpack can have.
const PACKED_ELEMENT_BYTES: usize = 64;
const PACKED_FIELDS: usize = 512;
const PACKED_MEMBERS: usize = 128;
const PACKED_INTEGERS: usize = 512;
/// A list's listpack has room for this much, of which each element takes two or three bytes more
/// than its length.
const PACKED_LIST_BYTES: usize = 8185;
/// The length of the longest 64-bit integer.
const INTEGER_BYTES: usize = 20;

const NO_FREQUENCY: &str = "ERR An LFU maxmemory policy is not selected, access frequency not \
    tracked. Please note that when switching between policies at runtime LRU and LFU data will \
    take some time to adjust.";

pub const COMMANDS: &[Command] =
    &[Command::container("object", OBJECT).docs("2.2.3", "", "Describes how a key is stored.")];

const OBJECT: &[Command] = &[
    row("object|encoding", encoding).docs(
        "2.2.3",
        "key",
        "Names the encoding that Redis would give the value.",
    ),
    row("object|freq", frequency).docs(
        "4.0.0",
        "key",
        "Fails if the key exists: how often it is used is not tracked.",
    ),
    row("object|idletime", idleness::idle_time).docs(
        "2.2.3",
        "key",
        "Gives the seconds since the key was used, counting from the first such request.",
    ),
    row("object|refcount", refcount).docs("2.2.3", "key", "Gives 1 if the key exists."),
    Command::help("object|help", "6.2.0").category(Keyspace),
];

const fn row(name: &'static str, handler: Handler) -> Command {
    const KEY: &[KeySpec] = &[KeySpec::at(2, &[KeyFlag::ReadOnly])];
    let command = Command::new(name, 3, handler).flags(&[Flag::ReadOnly]).category(Keyspace);
    command.keys(KEY).tips(&["nondeterministic_output"])
}

fn refcount(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    match ctx.key(args.at(2)).exists()? {
        true => ctx.reply.integer(1),
        false => ctx.reply.null(),
    }
    Ok(())
}

fn frequency(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if ctx.key(args.at(2)).exists()? {
        return Err(CommandError::new(NO_FREQUENCY));
    }
    ctx.reply.null();
    Ok(())
}

fn encoding(ctx: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let name = match deciding_excerpt(&ctx.key(args.at(2))) {
        Err(thalweg::Error::WrongType { .. }) => Some("stream"),
        excerpt => excerpt?.map(|excerpt| encoding_of(args.at(2), &excerpt)),
    };
    ctx.reply.bulk_or_null(name);
    Ok(())
}

/// All the elements of a value that may be packed, and none of any other.
fn deciding_excerpt(key: &Key) -> thalweg::Result<Option<Excerpt>> {
    let window =
        Window { start: 0, elements: 0, element_bytes: INTEGER_BYTES, string_bytes: INTEGER_BYTES };
    let Some(outline) = key.excerpt(window)? else { return Ok(None) };
    let elements = match outline.summary.key_type {
        KeyType::Hash => PACKED_FIELDS,
        KeyType::Set => PACKED_INTEGERS,
        KeyType::SortedSet => PACKED_MEMBERS,
        KeyType::List => PACKED_LIST_BYTES / 2,
        _ => return Ok(Some(outline)),
    };
    if outline.summary.len > elements as u64 {
        return Ok(Some(outline));
    }
    key.excerpt(Window { elements, ..window })
}

fn encoding_of(key: &[u8], Excerpt { summary, contents }: &Excerpt) -> &'static str {
    let len = summary.len as usize;
    let is_integer = |start: &[u8], len| start.len() == len && parse_integer(start).is_some();
    let elements = match contents {
        Contents::Bytes(start) if is_integer(start, len) => return "int",
        Contents::Bytes(_) if key.len() + len <= EMBEDDED_BYTES => return "embstr",
        Contents::Bytes(_) => return "raw",
        Contents::Elements(elements) => elements,
    };
    let all = |test: &dyn Fn(&Element) -> bool| elements.len() == len && elements.iter().all(test);
    let are_short =
        all(&|it| it.field.iter().chain([&it.value]).all(|part| part.len <= PACKED_ELEMENT_BYTES));
    let list_bytes = elements.iter().map(|it| it.value.len + if it.value.len < 64 { 2 } else { 3 });
    match summary.key_type {
        KeyType::Set if all(&|it| is_integer(&it.value.start, it.value.len)) => "intset",
        KeyType::Set if are_short && len <= PACKED_MEMBERS => "listpack",
        KeyType::Hash | KeyType::SortedSet if are_short => "listpack",
        KeyType::SortedSet => "skiplist",
        KeyType::List
            if elements.len() == len && list_bytes.sum::<usize>() <= PACKED_LIST_BYTES =>
        {
            "listpack"
        }
        KeyType::List => "quicklist",
        _ => "hashtable",
    }
}
