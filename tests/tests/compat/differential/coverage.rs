//! The templates leave out no command of the daemon's table, and none of its options in Redis.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;
use thalweg_tests::{Client, Daemon, Redis, Value};

use super::families::{FAMILIES, GENERIC};
use super::grammar::Grammar;
use crate::script;

const CATEGORIES: [&str; 7] =
    ["string", "hash", "list", "set", "sortedset", "keyspace", "scripting"];

/// These describe or control the server itself, so their replies are each server's own.
const LEFT_OUT: [&str; 5] = ["object|", "function|", "script|help", "script|kill", "script|debug"];

/// The words that are generated for each command, which is named as in `COMMAND LIST`.
fn generated() -> BTreeMap<String, BTreeSet<String>> {
    let (mut rng, mut ask) = (StdRng::seed_from_u64(0), |_: &str| Value::Nil);
    let mut generated = BTreeMap::<_, BTreeSet<_>>::new();
    for family in FAMILIES.into_iter().chain([&GENERIC]) {
        let mut grammar = Grammar::new(&mut rng, &mut ask, family, "key");
        for (_, template) in family.templates.iter().flat_map(|template| [template; 300]) {
            let command = script::split(&grammar.expand(template));
            let words = if command[0] == "SCRIPT" { 2 } else { 1 };
            generated.entry(command[..words].join("|").to_lowercase()).or_default().extend(command);
        }
    }
    generated
}

fn names_in_table(client: &mut Client) -> Vec<String> {
    let lists = CATEGORIES.map(|name| client.ok(&format!("COMMAND LIST FILTERBY ACLCAT {name}")));
    let names = lists.iter().flat_map(Value::items).map(|name| name.text().to_owned());
    names.filter(|name| !LEFT_OUT.iter().any(|prefix| name.starts_with(prefix))).collect()
}

#[test]
fn every_command_of_the_families_is_generated() {
    let (daemon, generated) = (Daemon::start(&[]), generated());
    let mut names = names_in_table(&mut daemon.client());
    assert!(!names.is_empty());
    names.retain(|name| !generated.contains_key(name));
    assert!(names.is_empty(), "families.rs has no template for {names:?}");
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_option_that_redis_documents_is_generated() {
    let redis = Redis::start(&[]);
    let mut client = redis.client().resp3();
    for (name, words) in generated() {
        let documented = tokens(&client.ok(&format!("COMMAND DOCS {name}")));
        let missing = Vec::from_iter(documented.difference(&words));
        assert!(missing.is_empty(), "{name} is never generated with {missing:?}");
    }
}

fn tokens(docs: &Value) -> BTreeSet<String> {
    let in_field = |(name, value): &(Value, Value)| match name.text() {
        "token" => BTreeSet::from([value.text().to_owned()]),
        _ => tokens(value),
    };
    match docs {
        Value::Map(fields) => fields.iter().flat_map(in_field).collect(),
        Value::Array(items) => items.iter().flat_map(tokens).collect(),
        _ => BTreeSet::new(),
    }
}
