//! The list of strings and collections.

use minijinja::{Value, context};
use thalweg::Name;

use super::picker::{CURSORS, controls};
use super::value_search::{Direction, Place, Search};
use super::{PAGE_ROWS, value_summary};
use crate::console::address::Address;
use crate::console::problem::{Answer, Part, Problem};
use crate::console::visit::Visit;

/// A longer key might not fit in a request's headers once it is encoded.
const MAX_LINKED_BYTES: usize = 8 << 10;

pub fn values(visit: &Visit) -> Answer {
    let sees_all = visit.viewer.sees_every_value();
    let picker = controls(visit, sees_all, |info| info.keys - info.streams)?;
    visit.render("values", context! { picker, page => Part::from(page(visit)) })
}

fn page(visit: &Visit) -> Result<Value, Problem> {
    let search = Search::new(visit)?;
    let (mut from, mut before) = (place(visit, "from")?, place(visit, "before")?);
    let mut found = None;
    if let Some(place) = &before {
        // Keys come and go under a cursor, which must not leave a short first page.
        let earlier = search.page(Some(&place.key), Direction::Backwards)?;
        found = Some(earlier).filter(|it| it.rest.is_some() || it.rows.len() == PAGE_ROWS);
        from = None;
    }
    let found = match found {
        Some(mut found) => {
            found.rows.reverse();
            from = found.rest.take();
            found
        }
        None => {
            let mut found = search.page(from.as_ref().map(|it| &it.key), Direction::Forwards)?;
            before = found.rest.take();
            found
        }
    };
    let rows = found.rows.iter().map(|(key, summary)| {
        let href = (key.len() <= MAX_LINKED_BYTES).then(|| visit.link("/value").with("key", key));
        context! { href, ..value_summary::describe(visit, key, summary) }
    });
    Ok(context! {
        rows => Vec::from_iter(rows),
        is_cut => found.is_cut,
        back => from.map(|place| link(visit, "before", place)),
        next => before.map(|place| link(visit, "from", place)),
    })
}

/// The place that the address gives under this name, as a key or as a bookmark. A page holds what
/// lies between the places `from` and `before`, and an address gives at most one of the two.
fn place(visit: &Visit, name: &str) -> Result<Option<Place>, Problem> {
    let query = &visit.address.query;
    let Some(token) = query.get(&format!("{name}-mark")) else {
        return Ok(query.get(name).map(|key| Place { key: Name::new(key), is_public: true }));
    };
    let key = visit.bookmarks.get(token).ok_or_else(|| {
        Problem::not_found("This place in the list has been forgotten. Press Find to start again.")
    })?;
    Ok(Some(Place { key, is_public: false }))
}

fn link(visit: &Visit, name: &str, Place { key, is_public }: Place) -> Address {
    let list = visit.here().without(&CURSORS);
    if is_public && key.len() <= MAX_LINKED_BYTES {
        list.with(name, key)
    } else {
        list.with(&format!("{name}-mark"), visit.bookmarks.add(key))
    }
}
