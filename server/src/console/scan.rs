//! A bounded walk through a stream's entries, and the account of how far it got.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use minijinja::{Value, context};
use thalweg::{Entry, Error, Id, SearchOptions, Stream};

use super::format::ShownId;
use super::problem::Problem;

/// The store bounds each of its searches, in entries and in bytes. A request makes at most this many.
const MAX_SEARCHES: usize = 32;

type Range = (Bound<Id>, Bound<Id>);

pub(super) struct Scan<'a> {
    stream: &'a Stream,
    start: Id,
    is_backwards: bool,
}

/// How far a [`Scan`] got.
#[derive(Default)]
pub(super) struct Reach {
    /// The first ID that it did not look at, unless it reached the end.
    stopped_at: Option<Id>,
    /// Where to go on. That is past the damage, if damage stopped it.
    pub next: Option<Id>,
    /// Whether it ran out of searches, while its caller still had room.
    is_cut: bool,
    damage: Option<String>,
}

impl<'a> Scan<'a> {
    pub fn forwards(stream: &'a Stream, start: Id) -> Self {
        Self { stream, start, is_backwards: false }
    }

    pub fn backwards(stream: &'a Stream, start: Id) -> Self {
        Self { stream, start, is_backwards: true }
    }

    /// Offers each entry that matches `options` to `take`, until that answers that it has no room.
    pub fn run(
        &self,
        options: SearchOptions,
        mut take: impl FnMut(&Entry) -> bool,
    ) -> Result<Reach, Problem> {
        let options = if self.is_backwards { options.reverse() } else { options };
        let (mut from, mut end) = (self.start, Reach::default());
        for _ in 0..MAX_SEARCHES {
            let page = match self.stream.search(self.between(from, end.stopped_at), &options) {
                Ok(page) => page,
                // The matches before the damage must not be lost, so this part is searched again.
                Err(error) => {
                    end = self.up_to_damage(error)?;
                    continue;
                }
            };
            if let Some(left_over) = page.entries.iter().find(|entry| !take(entry)) {
                return Ok(Reach::at(left_over.id()));
            }
            match page.next {
                Some(next) => from = next,
                None => return Ok(end),
            }
        }
        Ok(Reach { is_cut: true, ..Reach::at(from) })
    }

    /// The end of a scan that has met `error`, if that is damage whose extent is known.
    fn up_to_damage(&self, error: Error) -> Result<Reach, Problem> {
        let ids = match &error {
            Error::Damaged(damage) => damage.ids.clone(),
            _ => None,
        };
        let problem = Problem::from(error);
        let Some((first, last)) = ids.map(|ids| ids.into_inner()) else {
            return Err(problem);
        };
        let (near, next) =
            if self.is_backwards { (last, first.previous()) } else { (first, last.next()) };
        Ok(Reach { stopped_at: Some(near), next, is_cut: false, damage: Some(problem.message) })
    }

    /// The IDs from `from` up to, but not including, `until`.
    fn between(&self, from: Id, until: Option<Id>) -> Range {
        let (from, until) = (Included(from), until.map_or(Unbounded, Excluded));
        if self.is_backwards { (until, from) } else { (from, until) }
    }

    /// What a page says of the scan. Damage at the end of a range leaves its count out.
    pub fn account(&self, reach: &Reach) -> Value {
        let count = |from, until| self.stream.count(self.between(from, until)).ok();
        context! {
            examined => count(self.start, reach.stopped_at),
            left => reach.next.and_then(|next| count(next, None)),
            total => self.stream.len().ok(),
            stopped_at => reach.stopped_at.map(ShownId::from),
            is_cut => reach.is_cut,
            damage => reach.damage,
        }
    }
}

impl Reach {
    fn at(id: Id) -> Self {
        Self { stopped_at: Some(id), next: Some(id), ..Self::default() }
    }
}
