//! One page of the streams that match a pattern and that the viewer may see.

use std::net::Ipv4Addr;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use minijinja::{Value, context};
use thalweg::{Database, DatabaseInfo, Name, Store, Stream, glob};

use super::PAGE_ROWS;
use crate::console::address::Address;
use crate::console::problem::{Part, Problem};
use crate::console::text::typed_pattern;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// Keys are fetched this many at a time, so that a long search never holds the store for long.
const KEYS_PER_FETCH: usize = 512;
const MAX_PATTERN_BYTES: usize = 256;
/// The parameters that hold a place in a list of streams or of values.
pub(super) const CURSORS: [&str; 5] = ["after", "before", "from", "before-mark", "from-mark"];

/// The picker's controls and its page, with a row for each stream as `describe` gives it.
pub(super) fn picker(visit: &Visit, describe: impl Fn(&Stream) -> Value) -> Result<Value, Problem> {
    let controls = controls(visit, visit.viewer.views_everything(), |info| info.streams)?;
    let info = visit.database()?.info().ok().filter(|_| visit.viewer.sees_every_value());
    Ok(context! {
        values => info.map(|info| info.keys - info.streams),
        values_href => visit.address.only(&["db", "match"]).at("/values"),
        page => Part::from(page(visit, describe)),
        ..controls
    })
}

/// The part of the address that outlasts a change of stream.
pub(super) fn state(visit: &Visit) -> Address {
    visit.address.only(&["db", "match", "after", "before"])
}

/// The menu of databases, each with its `count`, and the search box. A count would tell of keys
/// that the viewer may not see, so there are none unless the viewer `sees_all` that it counts.
pub(super) fn controls(
    visit: &Visit,
    sees_all: bool,
    count: fn(DatabaseInfo) -> u64,
) -> Result<Value, Problem> {
    let (store, here) = (&visit.store, visit.here());
    let databases = (0..Store::DATABASES).map(|index| {
        let database = store.database(index).ok().filter(|_| sees_all);
        context! {
            index,
            href => here.only(&["match"]).with("db", index.to_string()),
            count => database.and_then(|it| it.info().ok()).map(count),
        }
    });
    Ok(context! {
        database => visit.database_index()?,
        databases => Vec::from_iter(databases),
        pattern => here.query.text("match").unwrap_or_default(),
        path => here.path(),
        keep => here.without(&["match"]).without(&CURSORS).folded(),
        sees_all,
        client => client_command(visit)?,
    })
}

/// The first key past all those that start with `prefix`, if there is one.
pub(super) fn end_of(prefix: &[u8]) -> Option<Name> {
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
    Some(Name::new([&prefix[..last], &[prefix[last] + 1]].concat()))
}

/// The start of a shell command that reaches this daemon's chosen database.
fn client_command(visit: &Visit) -> Result<String, Problem> {
    let config = visit.config;
    let mut words = vec!["redis-cli".to_owned()];
    let is_local =
        config.bind.has_wildcard() || config.bind.ips().any(|ip| ip == Ipv4Addr::LOCALHOST);
    let host = config.bind.ips().next().filter(|_| !is_local);
    let host = host.map(|ip| format!("-h {ip} ")).unwrap_or_default();
    words.extend(match (config.port, &config.unixsocket, config.tls.port) {
        (Some(port), ..) => Some(format!("{host}-p {port}")),
        (_, Some(path), _) => Some(format!("-s {}", quoted(&path.to_string_lossy()))),
        (.., port) => port.map(|port| format!("{host}-p {port} --tls")),
    });
    let database = visit.database_index()?;
    words.extend((database > 0).then(|| format!("-n {database}")));
    words.extend((!visit.server.users.are_open()).then(|| "--askpass".to_owned()));
    Ok(words.join(" "))
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn page(visit: &Visit, describe: impl Fn(&Stream) -> Value) -> Result<Value, Problem> {
    if visit.viewer.views_nothing() {
        return Err(Problem::forbidden("You do not have the “view” right on any stream."));
    }
    let search = Search::new(visit)?;
    let cursor = |name| visit.address.query.get(name).map(Name::new);
    let mut keys = match (cursor("after"), cursor("before")) {
        (Some(after), _) => search.after(Some(after), PAGE_ROWS)?,
        (None, Some(before)) => search.before(Some(before), PAGE_ROWS)?,
        (None, None) => search.after(None, PAGE_ROWS)?,
    };
    // Streams come and go under a cursor, which must not strand anyone on an empty page.
    if keys.is_empty() && cursor("after").is_some() {
        keys = search.before(None, PAGE_ROWS)?;
    } else if keys.len() < PAGE_ROWS && cursor("before").is_some() {
        keys = search.after(None, PAGE_ROWS)?;
    }
    let here = visit.here().without(&["after", "before"]);
    let (mut back, mut next) = (None, None);
    if let Some((first, last)) = keys.first().zip(keys.last()) {
        back = search.before(Some(first.clone()), 1)?.pop().map(|_| here.with("before", first));
        next = search.after(Some(last.clone()), 1)?.pop().map(|_| here.with("after", last));
    }
    let rows = keys.iter().map(|key| describe(&search.database.stream(key)));
    Ok(context! { rows => Vec::from_iter(rows), back, next })
}

/// The pattern that the address gives; `*` if there is none.
pub(super) fn pattern(visit: &Visit) -> Result<Vec<u8>, Problem> {
    match visit.address.query.get("match").unwrap_or_default().trim_ascii() {
        [] => Ok(b"*".to_vec()),
        pattern if pattern.len() <= MAX_PATTERN_BYTES => Ok(typed_pattern(pattern)),
        _ => Err(Problem::invalid("A pattern can have at most 256 bytes.")),
    }
}

struct Search<'a> {
    visit: &'a Visit<'a>,
    database: Database,
    pattern: Vec<u8>,
    /// The keys that start with the pattern's literal prefix: no other can match.
    start: Name,
    end: Option<Name>,
}

impl<'a> Search<'a> {
    fn new(visit: &'a Visit) -> Result<Self, Problem> {
        let pattern = pattern(visit)?;
        let prefix = glob::prefix(&pattern);
        Ok(Self {
            database: visit.database()?,
            start: Name::new(prefix),
            end: end_of(prefix),
            visit,
            pattern,
        })
    }

    fn accepts(&self, key: &Name) -> bool {
        glob::matches(&self.pattern, key) && self.visit.viewer.may(Right::View, key)
    }

    /// The first `count` matches after `cursor`.
    fn after(&self, mut cursor: Option<Name>, count: usize) -> thalweg::Result<Vec<Name>> {
        let mut found = Vec::new();
        while found.len() < count {
            let from = cursor.filter(|cursor| *cursor >= self.start);
            let from = from.map_or_else(|| Included(self.start.clone()), Excluded);
            let mut keys = self.database.first_streams((from, Unbounded), KEYS_PER_FETCH)?;
            keys.retain(|key| key.starts_with(&self.start));
            let Some(last) = keys.last() else { break };
            cursor = Some(last.clone());
            found.extend(keys.into_iter().filter(|key| self.accepts(key)));
        }
        found.truncate(count);
        Ok(found)
    }

    /// The last `count` matches before `cursor`, in byte order.
    fn before(&self, mut cursor: Option<Name>, count: usize) -> thalweg::Result<Vec<Name>> {
        let mut found = Vec::new();
        while found.len() < count {
            let until = cursor.into_iter().chain(self.end.clone()).min();
            let until: Bound<Name> = until.map_or(Unbounded, Excluded);
            let mut keys = self.database.last_streams((Unbounded, until), KEYS_PER_FETCH)?;
            keys.retain(|key| key.starts_with(&self.start));
            let Some(first) = keys.first() else { break };
            cursor = Some(first.clone());
            found.extend(keys.into_iter().rev().filter(|key| self.accepts(key)));
        }
        found.truncate(count);
        found.reverse();
        Ok(found)
    }
}
