//! The manual is enough to read strings and collections: from the log, from the value journal,
//! and from a journal that has been compacted.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use thalweg::collections::{End, Interval, Pop, ScoreCondition, Strings};
use thalweg::{ExpireIf, Options, Result, SetOptions, Store};

use crate::machine::ManualClock;
use crate::reader::{Coverage, read_values};
use crate::{MANUAL, documented_effects};

const LEFT: [&str; 9] = [
    "0 counter: 2 until 9000",
    "0 hash: a=3",
    "0 list: b new d",
    "0 renamed: moved",
    "0 scores: b@-1.5 d@inf",
    "0 set: a c until 7000",
    "0 text: ab\\x00\\x00cd",
    "1 copy: a c until 7000",
    "4 swapped: here",
];

fn words(text: &str) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    text.split(' ').map(str::as_bytes)
}

/// Writes each kind of effect on a value.
fn record_each(store: &Store, clock: &ManualClock) -> Result<()> {
    let database = store.database(0)?;
    let lasting = |ms| SetOptions::new().expire_after(Duration::from_millis(ms));
    database.string("counter").set_with(&lasting(8000), "1")?;
    database.string("counter").increment(1)?;
    database.string("text").set("ab")?;
    Strings::of(&database).write(b"text", Some(4), b"cd", usize::MAX)?;

    database.hash("hash").set([("a", "1"), ("b", "2"), ("a", "3")])?;
    database.hash("hash").delete(["b"])?;
    database.set(b"set").add(words("a b c"))?;
    database.set(b"set").remove(words("b"))?;
    database.key("set").expire_at(UNIX_EPOCH + Duration::from_secs(7), ExpireIf::Always)?;
    database.key("set").copy_to(1, b"copy", false)?;

    let scores = Vec::from_iter(words("a b c d").zip([-2.0, -1.5, 0.0, f64::INFINITY]));
    database.sorted_set(b"scores").add(&scores, ScoreCondition::default())?;
    database.sorted_set(b"scores").remove_range(&Interval::Ranks(0, 0))?;
    database.sorted_set(b"scores").remove(words("c"))?;
    database.list(b"list").push(End::Back, words("x c x x d"))?;
    database.list(b"list").push(End::Front, words("b"))?;
    database.list(b"list").remove(b"x", End::Front, usize::MAX)?;
    database.list(b"list").set(1, b"new")?;
    database.list(b"emptied").push(End::Back, words("a"))?;
    database.pop(words("emptied"), Pop::List { end: End::Back, count: 1 })?;

    for (key, text) in [("deleted", ""), ("renamed", "replaced"), ("moving", "moved")] {
        database.string(key).set(text)?;
    }
    database.string("deleted").remove()?;
    database.key("moving").rename("renamed")?;
    database.string("expired").set_with(&lasting(1), "")?;
    clock.advance(2);
    assert!(!database.key("expired").exists()?);

    store.database(2)?.string("cleared").set("")?;
    store.database(2)?.clear()?;
    store.database(3)?.string("swapped").set("here")?;
    store.database(3)?.swap(4)
}

#[test]
fn the_manual_describes_every_effect_on_a_value() {
    let (root, clock) = (tempfile::tempdir().unwrap(), Arc::new(ManualClock::at(1000)));
    let options = Options::new().clock(clock.clone()).without_threads().log_file_bytes(1 << 20);
    let store = options.open(&root).unwrap();
    record_each(&store, &clock).unwrap();

    let mut coverage = Coverage::default();
    assert_eq!(read_values(root.path(), &mut coverage).lines(), LEFT);
    store.checkpoint().unwrap();
    assert_eq!(read_values(root.path(), &mut coverage).lines(), LEFT);
    let documented = documented_effects("Effects on values\n");
    assert_eq!(Vec::from_iter(documented.difference(&coverage.0)), [""; 0]);

    store.string("ballast").set(vec![0; 4 << 20]).unwrap();
    store.string("ballast").remove().unwrap();
    store.checkpoint().unwrap();
    let mut coverage = Coverage::default();
    assert_eq!(read_values(root.path(), &mut coverage).lines(), LEFT);
    coverage.0.retain(|it| it.ends_with(" in V"));
    let of_a_copy = [100, 101, 103, 106, 95, 96, 99].map(|tag| format!("effect {tag} in V"));
    assert_eq!(Vec::from_iter(coverage.0), of_a_copy);
}

#[test]
fn the_manual_lists_every_verb() {
    let known = include_str!("../../src/format/verb.rs").lines().filter_map(|line| {
        let (code, rest) = line.trim().split_once(" => ")?;
        Some(format!("{} `{}`", code.parse::<u8>().ok()?, rest.split('"').nth(1)?))
    });
    let section = MANUAL.split("\n## ").find(|it| it.starts_with("Verbs\n")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_suffix(" |")?.rsplit("| ").next());
    let documented = rows.skip(1).flat_map(|verbs| verbs.split(", "));
    assert_eq!(Vec::from_iter(known), Vec::from_iter(documented));
}
