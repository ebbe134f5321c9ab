//! Where Redis leaves the order of a reply undefined.
//!
//! Its small hashes and sets have a stable order, which programs come to rely on, so that is
//! compared. Its hash tables have a random one.

use std::collections::BTreeSet;

use thalweg_tests::Value;

use super::oracle::Oracle;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Stable,
    /// Also for every command of a transaction or script, since Redis cannot be asked meanwhile.
    Undefined,
}

/// The order of the reply that Redis would give to `command` now.
pub fn of(command: &[String], oracle: &mut Oracle) -> Order {
    let (keys, first) = (&command[1..], &command[1..command.len().min(2)]);
    let mut all_are = |keys: &[String], encodings: &[&str]| {
        keys.iter().all(|key| match oracle.call(&["OBJECT", "ENCODING", key]) {
            Value::Bulk(encoding) => encodings.iter().any(|it| it.as_bytes() == encoding),
            _ => true,
        })
    };
    let is_stable = match command[0].to_ascii_uppercase().as_str() {
        "KEYS" | "SCAN" => false,
        "HGETALL" | "HKEYS" | "HVALS" | "HSCAN" | "SMEMBERS" | "SSCAN" | "ZSCAN" => {
            all_are(first, &["listpack", "intset"])
        }
        "SINTER" => all_are(keys, &["listpack", "intset"]),
        "SDIFF" => all_are(keys, &["intset"]),
        "SUNION" => {
            all_are(keys, &["intset"])
                && matches!(oracle.call(command), Value::Array(union) if union.len() <= 512)
        }
        "SORT" | "SORT_RO" => !sort_is_undefined(command, || !all_are(first, ORDERED)),
        _ => true,
    };
    if is_stable { Order::Stable } else { Order::Undefined }
}

const ORDERED: &[&str] = &["listpack", "intset", "quicklist", "skiplist"];

/// SORT does not break ties between weights that it compares as text, and `BY` a constant keeps
/// the order of its source.
pub fn sort_is_undefined(command: &[String], source_is_unordered: impl FnOnce() -> bool) -> bool {
    let by = command.windows(2).filter(|pair| pair[0].eq_ignore_ascii_case("BY"));
    let (patterns, constants): (Vec<_>, Vec<_>) = by.partition(|pair| pair[1].contains('*'));
    let as_text = command.iter().any(|word| word.eq_ignore_ascii_case("ALPHA"));
    (!patterns.is_empty() && as_text) || (!constants.is_empty() && source_is_unordered())
}

/// Whether SORT's source has elements that differ only from a NUL on, which Redis takes as equal.
pub fn ties_at_a_nul(command: &[String], oracle: &mut Oracle) -> bool {
    let Value::Array(elements) = oracle.call(&["SORT_RO", &command[1], "BY", "nosort"]) else {
        return false;
    };
    let elements = BTreeSet::from_iter(elements.iter().map(Value::bytes));
    let starts = elements.iter().map(|element| element.split(|byte| *byte == 0).next());
    BTreeSet::from_iter(starts).len() < elements.len()
}

/// Whether the command, or one that it passes to a script, may build a small set in any order.
pub fn scrambles_a_set(command: &[String]) -> bool {
    mentions(command, &["SPOP", "SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"])
}

/// The same for the order of `keymiss` and `expired` events. SORT looks keys up as its source
/// iterates, and a sweep may reach the keys that MSETEX gave a time in the past before a read does.
pub fn scrambles_lookups(command: &[String]) -> bool {
    mentions(command, &["SORT", "SORT_RO", "MSETEX"])
}

/// Redis finds the keys that SWAPDB makes ready by walking a hash table.
pub fn wakes_readers_in_any_order(command: &[String]) -> bool {
    mentions(command, &["SWAPDB"])
}

/// The keys that the command, or one that it passes to a script, may store a result in. If that
/// changes a key's type, Redis leaves the pops that wait for the new type unserved.
pub fn destinations(command: &[String]) -> impl Iterator<Item = &String> {
    let stores = |pair: &&[String]| pair[0].to_ascii_uppercase().ends_with("STORE");
    command.windows(2).filter(stores).map(|pair| &pair[1])
}

fn mentions(command: &[String], names: &[&str]) -> bool {
    command.iter().any(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name)))
}

/// Where a command of the SCAN family has its cursor.
pub fn cursor_position(command: &[String]) -> Option<usize> {
    match command[0].to_ascii_uppercase().as_str() {
        "SCAN" => Some(1),
        "HSCAN" | "SSCAN" | "ZSCAN" => Some(2),
        _ => None,
    }
}

/// Sorts both replies, if the command is one whose order can be undefined.
pub fn normalise(command: &[String], ours: &mut Value, theirs: &mut Value) {
    let name = command[0].to_ascii_uppercase();
    match (name.as_str(), cursor_position(command)) {
        (_, Some(cursor)) => normalise_scan(command, cursor, ours, theirs),
        ("HGETALL", _) => [ours, theirs].into_iter().for_each(|reply| sort(reply, 2)),
        ("SORT" | "SORT_RO", _) if !sort_is_undefined(command, || true) && !has_a_nul(theirs) => {}
        ("KEYS" | "HKEYS" | "HVALS" | "SMEMBERS" | "SINTER" | "SUNION" | "SDIFF", _)
        | ("SORT" | "SORT_RO", _) => [ours, theirs].into_iter().for_each(|reply| sort(reply, 1)),
        _ => {}
    }
}

/// A transaction or a script can make [`ties_at_a_nul`] after Redis was asked about them.
fn has_a_nul(reply: &Value) -> bool {
    let in_item = |item: &Value| matches!(item, Value::Bulk(bytes) if bytes.contains(&0));
    matches!(reply, Value::Array(items) if items.iter().any(in_item))
}

fn normalise_scan(command: &[String], cursor: usize, ours: &mut Value, theirs: &mut Value) {
    let (Value::Array(ours), Value::Array(theirs)) = (ours, theirs) else { return };
    // Only a whole scan has a defined result.
    if command[cursor] != "0" || ours[0].text() != "0" || theirs[0].text() != "0" {
        return ours.clone_from(theirs);
    }
    let name = command[0].to_ascii_uppercase();
    let mut options = command[cursor + 1..].iter();
    let mut has_values = matches!(name.as_str(), "HSCAN" | "ZSCAN");
    while let Some(option) = options.next() {
        if option.eq_ignore_ascii_case("NOVALUES") {
            has_values = false;
        } else {
            options.next();
        }
    }
    for page in [ours, theirs] {
        // Redis writes the scores of a large sorted set with more digits here than anywhere else.
        if let ("ZSCAN", Value::Array(found)) = (name.as_str(), &mut page[1]) {
            for score in found.iter_mut().skip(1).step_by(2) {
                *score = Value::bulk(score.text().parse::<f64>().expect("a score").to_string());
            }
        }
        sort(&mut page[1], 1 + usize::from(has_values));
    }
}

/// Sorts a map, or the rows of `width` elements in an array or a set.
fn sort(reply: &mut Value, width: usize) {
    match reply {
        Value::Map(pairs) => pairs.sort(),
        Value::Array(items) | Value::Set(items) => {
            let mut rows = Vec::from_iter(items.chunks(width));
            rows.sort();
            *items = rows.concat();
        }
        _ => {}
    }
}

/// A script's reply with its maps and sets sorted: they have been through Lua's hash tables.
pub fn without_table_order(reply: &Value) -> Value {
    let mut reply = match reply {
        Value::Array(items) => {
            return Value::Array(items.iter().map(without_table_order).collect());
        }
        Value::Map(pairs) => {
            Value::Map(pairs.iter().map(|(k, v)| (k.clone(), without_table_order(v))).collect())
        }
        other => other.clone(),
    };
    sort(&mut reply, 1);
    reply
}
