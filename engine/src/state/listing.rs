//! Lists the keys of a database, whose streams and values are kept apart.
//!
//! Values that have expired are left out. Any number of them can expire at once, so a listing
//! cannot wait for their removal. So are streams, which only a follower in a replica set keeps
//! past their time.

use std::iter;
use std::ops::Bound;

use super::DbKey;
use super::scan::page;
use super::store::State;
use super::values::Held;
use crate::types::time::Millis;
use crate::types::{KeyType, Name};

/// Which keys a listing in byte order returns.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub range: (Bound<&'a Name>, Bound<&'a Name>),
    pub count: usize,
    pub from_end: bool,
    pub streams_only: bool,
}

impl State {
    pub fn keys(&self, database: u8, listed: Listed, now: Millis) -> Vec<Name> {
        let Listed { range, count, from_end, streams_only } = listed;
        let table = self.values.table(database);
        let has_expired = table.expired(now) > 0;
        let is_live =
            |name: &&[u8]| !has_expired || table.get(name).is_some_and(|it| is_live(it, now));
        let values = (!streams_only).then(|| table.names(range)).into_iter().flatten();
        let values = values.filter(is_live).map(Name::new);
        let streams = self.keyspace(database).range(range).cloned();
        let streams = streams.filter(|name| self.is_stream_live(database, name, now));
        if !from_end {
            return merge(streams, values, Name::lt).take(count).collect();
        }
        let mut names = Vec::from_iter(merge(streams.rev(), values.rev(), Name::gt).take(count));
        names.reverse();
        names
    }

    /// The next cursor, and those of about `count` keys from `cursor` on that are of the type
    /// `wanted`, or of any.
    pub fn scan(
        &self,
        database: u8,
        (cursor, count): (u64, usize),
        wanted: Option<KeyType>,
        now: Millis,
    ) -> (u64, Vec<Name>) {
        let Ok(hash) = u32::try_from(cursor) else {
            return (0, Vec::new());
        };
        let is_wanted = |key_type| wanted.is_none_or(|wanted| wanted == key_type);
        let streams = self.keyspace(database).hashed_from(hash);
        let streams = streams.take_while(|_| is_wanted(KeyType::Stream));
        let streams = streams.map(|(hash, name)| {
            (*hash, self.is_stream_live(database, name, now).then(|| name.clone()))
        });
        let values = self.values.table(database).hashed_from(hash);
        let values = values.take_while(|_| wanted != Some(KeyType::Stream));
        let values = values.map(|(hash, name, held)| {
            (hash, (is_live(held, now) && is_wanted(held.key_type())).then(|| Name::new(name)))
        });
        let (next, names) = page(merge(streams, values, |one, other| one.0 < other.0), count);
        (next, names.into_iter().flatten().collect())
    }

    fn is_stream_live(&self, database: u8, name: &Name, now: Millis) -> bool {
        let expiry = || self.header(self.find(&DbKey { database, name: name.clone() })?).expires_at;
        self.expiries.first().is_none_or(|(at, _)| *at >= now)
            || expiry().is_none_or(|at| at >= now)
    }
}

fn is_live(held: Held, now: Millis) -> bool {
    held.expires_at.is_none_or(|at| at >= now)
}

/// Merges two sorted iterators.
fn merge<T>(
    one: impl Iterator<Item = T>,
    other: impl Iterator<Item = T>,
    is_before: fn(&T, &T) -> bool,
) -> impl Iterator<Item = T> {
    let (mut one, mut other) = (one.peekable(), other.peekable());
    iter::from_fn(move || {
        one.next_if(|it| other.peek().is_none_or(|next| is_before(it, next)))
            .or_else(|| other.next())
    })
}
