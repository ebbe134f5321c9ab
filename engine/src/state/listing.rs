//! Lists the keys of a database, whose streams and values are kept apart.
//!
//! Values that have expired are left out. Any number of them can expire at once, so a listing
//! cannot wait for their removal. The same goes for streams.

use std::iter;
use std::ops::Bound;

use super::scan::page;
use super::store::State;
use super::values::Listing;
use crate::types::time::Millis;
use crate::types::{KeyType, Name};

/// Which keys a listing in byte order returns.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub range: (Bound<&'a Name>, Bound<&'a Name>),
    pub count: usize,
    pub from_end: bool,
}

impl State {
    pub fn stream_keys(&self, database: u8, listed: Listed, now: Millis) -> Vec<Name> {
        let streams = self.key_orders(database).range(listed.range);
        let streams =
            streams.filter(|name| self.is_stream_live(database, name, now)).map(Name::new);
        if !listed.from_end {
            return streams.take(listed.count).collect();
        }
        let mut names = Vec::from_iter(streams.rev().take(listed.count));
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
        let streams = self.key_orders(database).hashed_from(hash);
        let streams = streams.take_while(|_| is_wanted(KeyType::Stream));
        let streams = streams.map(|(hash, name)| {
            (hash, self.is_stream_live(database, name, now).then(|| Name::new(name)))
        });
        let values = self.values.table(database).hashed_from(hash);
        let values = values.take_while(|_| wanted != Some(KeyType::Stream));
        let values = values.map(|(hash, name, held)| {
            (hash, (held.is_live(now) && is_wanted(held.key_type())).then(|| Name::new(name)))
        });
        let (next, names) = page(merge(streams, values, |one, other| one.0 < other.0), count);
        (next, names.into_iter().flatten().collect())
    }

    fn is_stream_live(&self, database: u8, name: &[u8], now: Millis) -> bool {
        let expiry = || self.header(self.find_name(database, name)?).expires_at;
        self.next_expiry.is_none_or(|(at, _)| at >= now) || expiry().is_none_or(|at| at >= now)
    }
}

/// Completes what [`State::stream_keys`] returned with the keys of values. It needs no lock.
pub(crate) fn with_values(streams: Vec<Name>, values: &Listing, listed: Listed) -> Vec<Name> {
    let Listed { range, count, from_end } = listed;
    let values = values.select(Listing::bounds(range), from_end, count);
    let values = values.into_iter().map(|(key, _)| Name::new(key));
    if !from_end {
        return merge(streams.into_iter(), values, Name::lt).take(count).collect();
    }
    let mut names = Vec::from_iter(merge(streams.into_iter().rev(), values, Name::gt).take(count));
    names.reverse();
    names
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
