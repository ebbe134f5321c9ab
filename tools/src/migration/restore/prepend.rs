//! Puts back the entries that a trim has removed from a stream that has moved on since.

use thalweg::rdb::{Counters, Page};
use thalweg::{Entry, Id, Name};

use super::keys::Restoration;
use super::outcome::Fate;
use crate::migration::Result;
use crate::migration::model::{Content, Held, Mark, Outline};
use crate::migration::sides::{Span, Step};
use crate::output::counted;

/// The last commit copies the stream's own entries while every client waits. Beyond this many, or
/// about these bytes, they are copied beforehand.
const ENTRIES_AT_THE_END: u64 = 100_000;
const BYTES_AT_THE_END: u64 = 16 << 20;
/// The most that is read at once for that.
const STEP_ENTRIES: usize = 4096;
const STEP_BYTES: usize = 1 << 20;

impl Restoration<'_> {
    /// `old` is the backup's stream, and `current` the destination's. Also returns how many entries
    /// came back.
    pub(super) fn prepend(
        &mut self,
        key: &Name,
        old: &Outline,
        current: &Outline,
    ) -> Result<(Fate, u64)> {
        let stream = self.backup.stream(key);
        let mark = |entry: Entry| Mark::of(entry.id(), entry.fields());
        let conflict = |reason: &str| Ok((Fate::Conflict(reason.into()), 0));
        if old.last.is_some_and(|it| it.id > current.counters.last_id) {
            return conflict("the backup's stream is newer, or is another one");
        }
        if let Some(first) = current.first
            && stream.get(first.id)?.is_some_and(|it| mark(it).hash != first.hash)
        {
            return conflict("the backup has another entry under the ID of the stream's first");
        }
        let bound = current.first.map_or(Id::MAX, |it| it.id.previous().unwrap_or(Id::MIN));
        let Some(last) = stream.last(..=bound, 1)?.next().transpose()?.map(mark) else {
            return Ok((Fate::Skipped, 0));
        };
        let length = stream.count(..=bound)?;
        let counters = Counters { last_id: last.id, entries_added: length, ..Counters::default() };
        let trimmed =
            Outline { length, counters, first: old.first, last: Some(last), ..Outline::default() };
        let trimmed = Held { expires_at: None, content: Content::Stream(trimmed.into()) };

        let mut problem = self.build(&[(key, &trimmed)])?.pop().flatten();
        if problem.is_none() {
            problem = self.copy_ahead(key, current)?;
        }
        if problem.is_none() {
            problem = self.destination.prepend(key, length, self.persists)?;
        }
        if let Some(problem) = problem {
            return Ok((Fate::Failed(problem), 0));
        }
        self.results.warnings.extend(doubts(key, old, current));
        self.check_retention(key, length + current.length)?;
        Ok((Fate::Prepended, length))
    }

    /// If the stream is long, appends its entries to its draft until few are left. Returns why
    /// that failed, if it did.
    fn copy_ahead(&mut self, key: &Name, current: &Outline) -> Result<Option<String>> {
        let mut entry_bytes = current.entry_bytes().max(1);
        let is_long =
            current.length > ENTRIES_AT_THE_END.min(BYTES_AT_THE_END / entry_bytes as u64);
        let mut next = current.first.map(|it| it.id).filter(|_| is_long);
        while let Some(first) = next {
            let limit = (STEP_BYTES / entry_bytes).clamp(1, STEP_ENTRIES);
            let span =
                Span { limit: limit as u64, ..Span::new(key, (first, Id::MAX), entry_bytes) };
            let mut pages: Vec<Page> = Vec::new();
            self.destination.entries(&[span], &mut |_, page| {
                pages.push(page.clone());
                Ok(())
            })?;
            pages.iter().try_for_each(|page| self.destination.apply(key, Step::Append(page)))?;
            if let Some(reason) = self.destination.refusals()?.remove(key) {
                return Ok(Some(reason));
            }
            let read: usize = pages.iter().map(Page::len).sum();
            entry_bytes = (pages.iter().map(Page::bytes).sum::<usize>() / read.max(1)).max(1);
            // A short step has reached the end. What clients add from here on is little.
            next =
                pages.last().and_then(Page::last_id).and_then(Id::next).filter(|_| read == limit);
        }
        Ok(None)
    }
}

/// How the stream may still differ from what it was before the trim.
fn doubts(key: &Name, old: &Outline, current: &Outline) -> Vec<String> {
    let mut doubts = Vec::new();
    let added = current.counters.entries_added.saturating_sub(old.counters.entries_added);
    let lost = added.saturating_sub(current.length);
    if lost > 0 && current.first.is_none_or(|it| it.id > old.counters.last_id) {
        doubts.push(format!(
            "{key:?} has a gap after {}: the backup lacks {} added later and since removed.",
            old.counters.last_id,
            counted(lost, "entry that was", "entries that were")
        ));
    }
    if current.counters.max_deleted > old.counters.max_deleted {
        doubts.push(format!(
            "Entries of {key:?} have been deleted one by one since the backup. Those older than \
             its first entry are back too; later ones stay deleted."
        ));
    }
    doubts
}
