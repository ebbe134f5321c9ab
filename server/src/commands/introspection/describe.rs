//! A row of the table, in the shapes of COMMAND INFO and COMMAND DOCS.

use super::syntax::{self, Argument, Shape};
use crate::commands::table::{CommandRow, Table};
use crate::protocol::spec::{Category, Flag, KeyPosition, KeySpec};
use crate::resp::Encoder;

pub fn info(out: &mut Encoder, table: &Table, row: &CommandRow) {
    out.array(10);
    out.bulk(row.name);
    out.integer(row.arity.into());
    let flags = Flag::ALL.iter().filter(|&&flag| row.has(flag));
    status_set(out, flags.map(|flag| flag.name()));
    key_range(row.keys).into_iter().for_each(|at| out.integer(at));
    let categories = Category::ALL.iter().filter(|&&category| row.is_in(category));
    status_set(out, categories.map(|category| format!("@{}", category.name())));
    out.set(row.tips.len());
    row.tips.iter().for_each(|tip| out.bulk(tip));
    out.set(row.keys.len());
    row.keys.iter().for_each(|spec| key_spec(out, spec));
    match row.subcommands {
        0 => out.set(0),
        len => out.array(len),
    }
    table.subcommands(row).iter().for_each(|row| info(out, table, row));
}

pub fn key_flags(out: &mut Encoder, spec: &KeySpec) {
    status_set(out, spec.flags.iter().map(|flag| flag.name()));
}

fn status_set(out: &mut Encoder, names: impl Iterator<Item = impl AsRef<[u8]>> + Clone) {
    out.set(names.clone().count());
    names.for_each(|name| out.status(name));
}

/// The first key, the last key and the step, for clients older than key specs.
fn key_range(keys: &[KeySpec]) -> [i64; 3] {
    use KeyPosition::{At, BeforeLast, From, Two};
    let position = |spec: &KeySpec| spec.position;
    match (keys.first().map(position), keys.last().map(position)) {
        (Some(At(first)), Some(At(last))) => [first as i64, last as i64, 1],
        (Some(At(first)), Some(From(_))) => [first as i64, -1, 1],
        (Some(At(first)), _) => [first as i64, first as i64, 1],
        (Some(Two(first)), _) => [first as i64, first as i64 + 1, 1],
        (Some(From(first)), _) => [first as i64, -1, keys[0].step as i64],
        (Some(BeforeLast(first)), _) => [first as i64, -2, 1],
        _ => [0, 0, 0],
    }
}

fn key_spec(out: &mut Encoder, spec: &KeySpec) {
    out.map(3 + usize::from(spec.notes.is_some()));
    if let Some(notes) = spec.notes {
        pair(out, "notes", notes);
    }
    out.bulk("flags");
    key_flags(out, spec);
    match spec.position {
        KeyPosition::At(index)
        | KeyPosition::Two(index)
        | KeyPosition::From(index)
        | KeyPosition::BeforeLast(index)
        | KeyPosition::Counted(index) => {
            method(out, "begin_search", "index", 1);
            number(out, "index", index as i64);
        }
        KeyPosition::AfterStreams(start) => keyword_search(out, "STREAMS", start),
        KeyPosition::OptionValue(option, start) => keyword_search(out, option, start),
        KeyPosition::SortDestination | KeyPosition::Unknown => {
            method(out, "begin_search", "unknown", 0);
        }
    }
    match spec.position {
        KeyPosition::At(_) | KeyPosition::OptionValue(..) => range_of_keys(out, spec, 0, 0),
        KeyPosition::Two(_) => range_of_keys(out, spec, 1, 0),
        KeyPosition::From(_) => range_of_keys(out, spec, -1, 0),
        KeyPosition::BeforeLast(_) => range_of_keys(out, spec, -2, 0),
        KeyPosition::SortDestination | KeyPosition::Unknown => {
            method(out, "find_keys", "unknown", 0);
        }
        KeyPosition::AfterStreams(_) => range_of_keys(out, spec, -1, 2),
        KeyPosition::Counted(_) => {
            method(out, "find_keys", "keynum", 3);
            number(out, "keynumidx", 0);
            number(out, "firstkey", 1);
            number(out, "keystep", spec.step as i64);
        }
    }
}

fn range_of_keys(out: &mut Encoder, spec: &KeySpec, last_key: i64, limit: i64) {
    method(out, "find_keys", "range", 3);
    number(out, "lastkey", last_key);
    number(out, "keystep", spec.step as i64);
    number(out, "limit", limit);
}

fn keyword_search(out: &mut Encoder, keyword: &str, start: usize) {
    method(out, "begin_search", "keyword", 2);
    pair(out, "keyword", keyword);
    number(out, "startfrom", start as i64);
}

fn method(out: &mut Encoder, step: &str, kind: &str, parameters: usize) {
    out.bulk(step);
    out.map(2);
    pair(out, "type", kind);
    out.bulk("spec");
    out.map(parameters);
}

pub fn docs<'a>(
    out: &mut Encoder,
    table: &Table,
    rows: impl ExactSizeIterator<Item = &'a CommandRow>,
) {
    out.map(rows.len());
    for row in rows {
        let (arguments, subcommands) = (syntax::parse(row.syntax), table.subcommands(row));
        out.bulk(row.name);
        out.map(3 + usize::from(!arguments.is_empty()) + usize::from(!subcommands.is_empty()));
        pair(out, "summary", row.summary);
        pair(out, "since", row.since);
        pair(out, "group", row.group);
        if !arguments.is_empty() {
            argument_list(out, &arguments, row);
        }
        if !subcommands.is_empty() {
            out.bulk("subcommands");
            docs(out, table, subcommands.iter());
        }
    }
}

fn argument_list(out: &mut Encoder, arguments: &[Argument], row: &CommandRow) {
    out.bulk("arguments");
    out.array(arguments.len());
    for argument in arguments {
        let name = argument.name();
        let (kind, parts) = match &argument.shape {
            Shape::Value("key" | "newkey") if !row.keys.is_empty() => ("key", None),
            Shape::Value(_) => ("string", None),
            Shape::Nothing => ("pure-token", None),
            Shape::OneOf(parts) => ("oneof", Some(parts)),
            Shape::Block(parts) => ("block", Some(parts)),
        };
        let flags = [(argument.is_optional, "optional"), (argument.is_repeated, "multiple")];
        let flags = flags.iter().filter(|flag| flag.0).map(|flag| flag.1);
        let has_flags = flags.clone().next().is_some();
        let extras = [kind == "key", argument.token.is_some(), has_flags];
        out.map(3 + extras.iter().filter(|&&is_there| is_there).count());
        pair(out, "name", &name);
        pair(out, "type", kind);
        if parts.is_none() {
            pair(out, "display_text", &name);
        }
        if kind == "key" {
            number(out, "key_spec_index", (name == "newkey").into());
        }
        if let Some(token) = argument.token {
            pair(out, "token", token);
        }
        if has_flags {
            out.bulk("flags");
            status_set(out, flags);
        }
        if let Some(parts) = parts {
            argument_list(out, parts, row);
        }
    }
}

fn pair(out: &mut Encoder, name: &str, value: &str) {
    out.bulk(name);
    out.bulk(value);
}

fn number(out: &mut Encoder, name: &str, value: i64) {
    out.bulk(name);
    out.integer(value);
}
