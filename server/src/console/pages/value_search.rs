//! A bounded search for the values that match a pattern and that the viewer may see.

use std::ops::Bound::{Excluded, Included, Unbounded};

use thalweg::collections::KeySummary;
use thalweg::{Database, Name, glob};

use super::PAGE_ROWS;
use super::picker::{end_of, pattern};
use crate::console::problem::Problem;
use crate::console::viewer::Viewer;
use crate::console::visit::Visit;

/// A search stops once it has examined this many keys, by the pattern and the viewer's rights.
/// A long key counts once more for each [`KEY_BYTES`].
const MAX_EXAMINED: usize = 100_000;
const KEY_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forwards,
    Backwards,
}

/// The place just before a key, whether or not that key exists.
#[derive(Clone)]
pub(super) struct Place {
    pub key: Name,
    /// Whether the viewer may be shown the key.
    pub is_public: bool,
}

#[derive(Default)]
pub(super) struct Found {
    /// In the direction of the search.
    pub rows: Vec<(Name, KeySummary)>,
    /// Where the search would go on, unless it reached the end.
    pub rest: Option<Place>,
    /// Whether it stopped at its limit, before the page was full.
    pub is_cut: bool,
}

pub(super) struct Search<'a> {
    viewer: &'a Viewer<'a>,
    database: Database,
    pattern: Vec<u8>,
    /// Every match starts with just one of these, so no other key is examined. They are in order.
    prefixes: Vec<Name>,
}

impl<'a> Search<'a> {
    pub fn new(visit: &'a Visit) -> Result<Self, Problem> {
        let pattern = pattern(visit)?;
        let [viewed, readable] = visit.viewer.value_globs().map(|globs| prefixes(&globs));
        let allowed = overlap(&viewed, &readable);
        if allowed.is_empty() {
            return Err(Problem::forbidden(
                "You may not see any value. That takes the “view” right on its key, and ACL rules \
                 that let you read it.",
            ));
        }
        let prefixes = overlap(&allowed, &[glob::prefix(&pattern)]);
        let prefixes = prefixes.into_iter().map(Name::new).collect();
        Ok(Self { viewer: &visit.viewer, database: visit.database()?, pattern, prefixes })
    }

    /// One page from the place before `start`, or from the end of the list.
    pub fn page(&self, start: Option<&Name>, direction: Direction) -> thalweg::Result<Found> {
        let is_forwards = direction == Direction::Forwards;
        let mut prefixes = Vec::from_iter(&self.prefixes);
        if !is_forwards {
            prefixes.reverse();
        }
        let listing = self.database.value_listing()?;
        let (mut found, mut examined) = (Found::default(), 0);
        for prefix in prefixes {
            let (mut low, mut high) = (prefix.clone(), end_of(prefix));
            match direction {
                Direction::Forwards => low = start.cloned().into_iter().fold(low, Name::max),
                Direction::Backwards => high = start.cloned().into_iter().chain(high).min(),
            }
            let range = (Included(&low), high.as_ref().map_or(Unbounded, Excluded));
            for (name, summary) in listing.range(range, !is_forwards) {
                let name = Name::new(name);
                let summary = Some(summary).filter(|it| self.accepts(&name, it));
                let is_full = found.rows.len() == PAGE_ROWS;
                if is_full && summary.is_some() {
                    let key = if is_forwards { name } else { found.rows[PAGE_ROWS - 1].0.clone() };
                    found.rest = Some(Place { key, is_public: true });
                    return Ok(found);
                }
                if examined >= MAX_EXAMINED {
                    let key = if is_forwards { name } else { successor(&name) };
                    let rest = Some(Place { key, is_public: false });
                    return Ok(Found { rest, is_cut: !is_full, ..found });
                }
                examined += 1 + name.len() / KEY_BYTES;
                found.rows.extend(summary.map(|it| (name, it)));
            }
        }
        Ok(found)
    }

    fn accepts(&self, key: &Name, summary: &KeySummary) -> bool {
        glob::matches(&self.pattern, key) && self.viewer.sees_value(key, summary.key_type)
    }
}

/// The next possible key in byte order.
fn successor(key: &Name) -> Name {
    Name::new([key, &[0][..]].concat())
}

/// The literal starts of `globs`, in order, less those that start with another.
fn prefixes<'a>(globs: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut prefixes = Vec::from_iter(globs.iter().map(|it| glob::prefix(it)));
    prefixes.sort_unstable();
    prefixes.dedup_by(|later, earlier| later.starts_with(earlier));
    prefixes
}

/// The prefixes of the keys that have one from each list. All three are as [`prefixes`] gives.
fn overlap<'a>(one: &[&'a [u8]], other: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let pairs = one.iter().flat_map(|one| other.iter().map(move |other| (*one, *other)));
    let nested = pairs.filter(|(one, other)| one.starts_with(other) || other.starts_with(one));
    nested.map(|(one, other)| one.max(other)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_keeps_to_the_prefixes_that_both_lists_allow() {
        let of =
            |globs: &'static str| prefixes(&Vec::from_iter(globs.split(' ').map(str::as_bytes)));
        assert_eq!(of("b:1 a* b:? ab*"), of("a b:"));
        assert_eq!(overlap(&of("a* cd* e*"), &of("c* ab* aa* f*")), of("aa ab cd"));
        assert_eq!(overlap(&of("*:eu"), &of("b* a*")), of("a b"));
    }
}
