//! The fixture's strings and collections, which have a database to themselves.

use std::time::{Duration, SystemTime};

use thalweg::collections::{Direction, End, Interval, Members, Pop, RangeQuery, ScoreCondition};
use thalweg::{ExpireIf, KeyType, Name, Result, Store};

const DATABASE: usize = 3;

/// Changes a value of each type, in ways that show if a round is lost or applied twice.
pub fn change(store: &Store, round: u64, salt: u64) -> Result<()> {
    let word = format!("{round}:{salt}");
    let words = || [word.as_bytes(), b"shared"].into_iter();
    store.transaction(|session| {
        let database = session.database(DATABASE)?;
        database.string("counter").increment(1)?;
        database.hash("hash").set([(&word, "value")])?;
        database.list(b"list").push(End::Back, words())?;
        database.pop([&b"list"[..]], Pop::List { end: End::Front, count: 1 })?;
        database.set(b"set").add(words())?;
        let scored = Vec::from_iter(words().map(|it| (it, round as f64)));
        database.sorted_set(b"scores").add(&scored, ScoreCondition::default())?;
        let at = SystemTime::UNIX_EPOCH + Duration::from_secs((1 << 40) + round);
        database.key("set").expire_at(at, ExpireIf::Always)?;
        database.key("list").copy_to(DATABASE, word.as_bytes(), false).map(drop)
    })
}

/// A line for each value, with all that it holds.
pub fn describe(store: &Store) -> Result<Vec<String>> {
    let database = store.database(DATABASE)?;
    let describe = |key: Name| {
        let summary = database.key(&key).summary()?.unwrap();
        let contents = match summary.key_type {
            KeyType::String => format!("{:?}", database.string(&key).get()?),
            KeyType::Hash => format!("{:?}", database.hash(&key).get_all()?),
            KeyType::List => {
                format!("{:?}", Vec::from_iter(database.list(&key).range(0, -1)?.iter()))
            }
            KeyType::Set => members(database.set(&key).members()?),
            _ => members(database.sorted_set(&key).range(&RangeQuery {
                interval: Interval::Ranks(0, -1),
                direction: Direction::Ascending,
                offset: 0,
                count: usize::MAX,
            })?),
        };
        Ok(format!("{key} {contents} {:?}", summary.expires_at))
    };
    database.first_keys(.., 100)?.into_iter().map(describe).collect()
}

fn members(mut members: Members) -> String {
    let mut text = String::new();
    while members.visit_some(|member, score| text += &format!("{member:?} {score} ")) {}
    text
}
