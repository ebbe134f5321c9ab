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

/// Redis's commands in those categories that Thalweg lacks: field expiry, functions, and those
/// for clusters.
const UNSUPPORTED: &str = "hexpire hexpireat hexpiretime hpersist hpexpire hpexpireat \
    hpexpiretime hpttl httl fcall fcall_ro migrate restore-asking trimslots";

/// So many commands from each template.
fn samples(count: usize) -> Vec<Vec<String>> {
    let (mut rng, mut ask) = (StdRng::seed_from_u64(0), |_: &str| Value::Nil);
    let mut samples = Vec::new();
    for family in FAMILIES.into_iter().chain([&GENERIC]) {
        let mut grammar = Grammar::new(&mut rng, &mut ask, family, "key");
        for (_, template) in family.templates {
            samples.extend((0..count).map(|_| script::split(&grammar.expand(template))));
        }
    }
    samples
}

/// The words that are generated for each command, which is named as in `COMMAND LIST`.
fn generated() -> BTreeMap<String, BTreeSet<String>> {
    let mut generated = BTreeMap::<_, BTreeSet<_>>::new();
    for command in samples(300) {
        let words = if command[0] == "SCRIPT" { 2 } else { 1 };
        generated.entry(command[..words].join("|").to_lowercase()).or_default().extend(command);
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
    // Payloads are binary and differ between servers. `rdb` exchanges them with Redis instead.
    names.retain(|name| !generated.contains_key(name) && !["dump", "restore"].contains(&&**name));
    assert!(names.is_empty(), "families.rs has no template for {names:?}");
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_option_that_redis_documents_is_generated() {
    let redis = Redis::start(&[]);
    let mut client = redis.client().resp3();
    for (name, words) in generated() {
        let documented = tokens(&client.ok(&format!("COMMAND DOCS {name}")));
        let mut missing = Vec::from_iter(documented.difference(&words));
        if ["hgetex", "hsetex"].contains(&&*name) {
            // Thalweg refuses these, because fields cannot expire.
            missing.retain(|word| !["EX", "PX", "EXAT", "PXAT"].contains(&word.as_str()));
        }
        assert!(missing.is_empty(), "{name} is never generated with {missing:?}");
    }
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_daemon_has_every_command_that_redis_has_in_the_families() {
    let (daemon, redis) = (Daemon::start(&[]), Redis::start(&[]));
    let [ours, theirs] = [daemon.client(), redis.client()]
        .map(|mut client| BTreeSet::from_iter(names_in_table(&mut client)));
    let missing = BTreeSet::from_iter(theirs.difference(&ours).map(String::as_str));
    assert_eq!(missing, UNSUPPORTED.split(' ').collect());
}

/// These are what the ACL checks.
#[test]
#[ignore = "needs redis-server 8.8"]
fn commands_name_the_keys_and_the_access_that_they_do_in_redis() {
    let (daemon, redis) = (Daemon::start(&[]), Redis::start(&[]));
    let (mut ours, mut theirs) = (daemon.client(), redis.client());
    let mut differences = BTreeMap::new();
    for command in samples(40) {
        let question = [&["COMMAND".into(), "GETKEYSANDFLAGS".into()], &command[..]].concat();
        let (ours, theirs) = (ours.call(&question), theirs.call(&question));
        if ours != theirs {
            let difference = format!("{}: {ours}, not {theirs}", script::abridge(&command));
            differences.insert(command[0].clone(), difference);
        }
    }
    assert!(differences.is_empty(), "{}", Vec::from_iter(differences.into_values()).join("\n"));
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
