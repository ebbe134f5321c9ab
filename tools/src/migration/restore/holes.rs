//! Finds the entries that an `ACKED` trim has removed behind a stream's first.
//!
//! Deletes leave holes too, and those must stay. But a delete raises the stream's highest deleted
//! ID and a trim does not, so whatever is missing above that ID was trimmed.

use thalweg::{Id, Name};

use super::keys::Restoration;
use crate::migration::Result;
use crate::migration::model::Outline;
use crate::migration::sides::Span;

#[derive(Clone, Copy)]
pub struct Holes {
    pub first: Id,
    pub last: Id,
    pub count: u64,
}

impl Restoration<'_> {
    /// The inner error says why they cannot be filled.
    pub(super) fn find_holes(
        &mut self,
        key: &Name,
        old: &Outline,
        current: &Outline,
    ) -> Result<std::result::Result<Option<Holes>, &'static str>> {
        let stream = self.backup.stream(key);
        let Some((first, last)) = current.first.zip(old.last) else { return Ok(Ok(None)) };
        let from = first.id.max(current.counters.max_deleted).next().filter(|it| *it <= last.id);
        let Some(from) = from else { return Ok(Ok(None)) };
        let added = current.counters.entries_added.saturating_sub(old.counters.entries_added);
        if stream.count(first.id..)?.saturating_add(added) == current.length {
            return Ok(Ok(None));
        }

        let (mut holes, mut has_others) = (None::<Holes>, false);
        let mut note = |id| {
            let holes = holes.get_or_insert(Holes { first: id, last: id, count: 0 });
            (holes.last, holes.count) = (id, holes.count + 1);
        };
        let mut kept = stream.range(from..)?.map(|it| it.map(|entry| entry.id())).peekable();
        let span = Span::new(key, (from, last.id), current.entry_bytes());
        self.destination.entries(&[span], &mut |_, page| {
            for (id, _) in page.iter() {
                while let Some(missing) = kept.next_if(|it| !matches!(it, Ok(it) if *it >= id)) {
                    note(missing?);
                }
                has_others |= kept.next_if(|it| matches!(it, Ok(it) if *it == id)).is_none();
            }
            Ok(())
        })?;
        kept.try_for_each(|missing| missing.map(&mut note))?;

        // What clients have deleted during the search looks like holes too.
        let found = self.destination.describe(std::slice::from_ref(key))?;
        let now = found.first().and_then(|it| it.stream());
        let deleted = now.map_or(Id::MAX, |it| it.counters.max_deleted);
        Ok(match holes.filter(|it| it.last > deleted) {
            Some(_) if has_others => Err("the stream has old entries that the backup lacks"),
            Some(it) if it.first <= deleted => Err("a client is deleting the stream's entries"),
            holes => Ok(holes),
        })
    }
}
