//! The store's strings and collections.

use std::time::{Duration, SystemTime};

use thalweg::collections::{End, Interval, Operator, Pop, ScoreCondition, Strings};
use thalweg::{Database, ExpireIf, Result};

fn words(text: &str) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    text.split(' ').map(str::as_bytes)
}

/// Writes nearly every kind of effect on a value. It can be done again and again.
pub fn fill(database: &Database) -> Result<()> {
    database.string("text").set("12")?;
    database.string("text").increment(1)?;
    Strings::of(database).write(b"text", Some(4), b"tail", usize::MAX)?;
    database.hash("hash").set([("a", "1"), ("b", "2")])?;
    database.hash("hash").delete(["b"])?;
    database.set(b"set").add(words("1 2 a"))?;
    let scores = Vec::from_iter(words("a b c").zip([1.0, -0.5, f64::INFINITY]));
    database.sorted_set(b"scores").add(&scores, ScoreCondition::default())?;
    database.sorted_set(b"scores").remove_range(&Interval::Ranks(0, 0))?;
    database.list(b"list").push(End::Back, words("a x b x c"))?;
    database.list(b"list").remove(b"x", End::Front, usize::MAX)?;
    database.list(b"list").set(1, b"new")?;
    let later = SystemTime::UNIX_EPOCH + Duration::from_secs(9);
    database.key("set").expire_at(later, ExpireIf::Always)?;
    database.key("list").copy_to(0, b"copy", true)?;
    database.key("copy").rename("moved")
}

/// Reads and changes the key as each type of value. At most one of them is the right one.
pub fn use_value(database: &Database, key: &[u8]) {
    let _ = database.key(key).summary();
    let _ = database.string(key).increment(1);
    let _ = Strings::of(database).write(key, None, b"more", 1 << 20);
    let _ = (database.hash(key).get_all(), database.hash(key).increment("a", 1));
    let _ = database.list(key).range(0, -1).map(|it| it.iter().count());
    let _ = database.list(key).insert(End::Front, b"new", b"newer");
    let _ = database.pop([key], Pop::List { end: End::Back, count: 2 });
    let _ = database.set(b"union").store(Operator::Union, [key, b"set"].into_iter());
    let _ = database.set(key).remove(words("1 a"));
    let _ = database.sorted_set(key).add(&[(b"a", 0.0)], ScoreCondition::default());
    let _ = database.pop([key], Pop::SortedSet { end: End::Front, count: 2 });
    let _ = database.key(key).copy_to(1, key, true);
}
