//! Operations that write each kind of effect on a value.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::collections::{End, Interval, Pop, ScoreCondition, Strings};
use thalweg::{ExpireIf, Result, SetOptions, Store};

use crate::formats::cast::DAY;
use crate::formats::machine::ManualClock;

fn words(text: &str) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    text.split(' ').map(str::as_bytes)
}

/// In the database `first` and the two after it.
pub fn record_each(store: &Store, first: usize, clock: &ManualClock) -> Result<()> {
    let database = store.database(first)?;
    let lasting = |ms| SetOptions::new().expire_after(Duration::from_millis(ms));
    database.string("counter").set_with(&lasting(1 << 40), "1")?;
    database.string("counter").increment(1)?;
    database.string("text").set("ab")?;
    Strings::of(&database).write(b"text", Some(4), b"cd", usize::MAX)?;

    database.hash("hash").set([("a", "1"), ("b", "2"), ("a", "3")])?;
    database.hash("hash").delete(["b"])?;
    database.set(b"set").add(words("a b c"))?;
    database.set(b"set").remove(words("b"))?;
    database.key("set").expire_at(UNIX_EPOCH + DAY * 30_000, ExpireIf::Always)?;
    database.key("set").copy_to(first, b"copy", false)?;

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

    store.database(first + 1)?.string("cleared").set("")?;
    store.database(first + 1)?.clear()?;
    store.database(first + 1)?.string("swapped").set("here")?;
    store.database(first + 1)?.swap(first + 2)
}
