//! Puts back the entries that a trim has removed from a stream that has moved on since.

use thalweg::rdb::{Counters, Page};
use thalweg::{Entry, Id, Name};

use super::holes::Holes;
use super::keys::Restoration;
use super::outcome::Fate;
use crate::migration::Result;
use crate::migration::model::{Content, Held, Mark, Outline};
use crate::migration::sides::{Side, Span, Step};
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
        let last = stream.last(..=bound, 1)?.next().transpose()?.map(mark);
        let holes = match self.find_holes(key, old, current)? {
            Ok(holes) => holes,
            Err(problem) => return Ok((Fate::Failed(problem.into()), 0)),
        };
        let length = stream.count(..=bound)?;
        let gained = length + holes.map_or(0, |it| it.count);
        if gained == 0 {
            self.results.warnings.extend(doubts(key, old, current, 0));
            return Ok((Fate::Skipped, 0));
        }
        let last_id = last.map_or(Id::MIN, |it| it.id);
        let counters = Counters { last_id, entries_added: length, ..Counters::default() };
        let trimmed =
            Outline { length, counters, first: last.and(old.first), last, ..Outline::default() };
        let trimmed = Held { expires_at: None, content: Content::Stream(trimmed.into()) };

        let mut problem = self.build(&[(key, &trimmed)])?.pop().flatten();
        if problem.is_none() {
            problem = self.continue_draft(key, current, holes)?;
        }
        if problem.is_none() {
            problem = self.destination.prepend(key, gained, self.persists)?;
        }
        if let Some(problem) = problem {
            return Ok((Fate::Failed(problem), 0));
        }
        self.results.warnings.extend(doubts(key, old, current, gained));
        self.check_retention(key, gained + current.length)?;
        Ok((Fate::Prepended, gained))
    }

    /// Takes the draft past the last hole, and if the stream is long, on until few entries are
    /// left. Returns why that failed, if it did.
    fn continue_draft(
        &mut self,
        key: &Name,
        current: &Outline,
        holes: Option<Holes>,
    ) -> Result<Option<String>> {
        let (entry_bytes, mut next) = (current.entry_bytes().max(1), current.first.map(|it| it.id));
        if let Some((holes, first)) = holes.zip(next) {
            let kept = (first, holes.first.previous().unwrap_or(Id::MIN));
            if let problem @ Some(_) = self.copy_own(key, kept, entry_bytes)? {
                return Ok(problem);
            }
            let span = Span::new(key, (holes.first, holes.last), entry_bytes);
            let destination = &mut *self.destination;
            self.backup.entries(&[span], &mut |_, it| destination.apply(key, Step::Append(it)))?;
            next = holes.last.next();
        }
        let is_long =
            current.length > ENTRIES_AT_THE_END.min(BYTES_AT_THE_END / entry_bytes as u64);
        match next.filter(|_| is_long) {
            Some(first) => self.copy_own(key, (first, Id::MAX), entry_bytes),
            None => Ok(self.destination.refusals()?.remove(key)),
        }
    }

    /// Appends the stream's own entries in a range to its draft. Returns why that failed, if it did.
    fn copy_own(
        &mut self,
        key: &Name,
        (first, last): (Id, Id),
        mut entry_bytes: usize,
    ) -> Result<Option<String>> {
        let mut next = Some(first);
        while let Some(first) = next.filter(|it| *it <= last) {
            let limit = (STEP_BYTES / entry_bytes).clamp(1, STEP_ENTRIES);
            let span = Span { limit: limit as u64, ..Span::new(key, (first, last), entry_bytes) };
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
fn doubts(key: &Name, old: &Outline, current: &Outline, gained: u64) -> Vec<String> {
    let mut doubts = Vec::new();
    let added = current.counters.entries_added.saturating_sub(old.counters.entries_added);
    let lost = match current.first.map(|it| it.id).filter(|it| *it <= old.counters.last_id) {
        None => added.saturating_sub(current.length),
        Some(first) if current.counters.max_deleted < first => {
            old.length.saturating_add(added).saturating_sub(current.length + gained)
        }
        // Deleted entries cannot be told from trimmed ones.
        Some(_) => 0,
    };
    if lost > 0 {
        doubts.push(format!(
            "{key:?} has a gap after {}: the backup lacks {} added later and since removed.",
            old.counters.last_id,
            counted(lost, "entry that was", "entries that were")
        ));
    }
    if current.counters.max_deleted > old.counters.max_deleted {
        doubts.push(format!(
            "Entries of {key:?} have been deleted one by one since the backup. What was missing \
             before its first entry is back, and what is missing from there to {} is not.",
            current.counters.max_deleted
        ));
    }
    doubts
}
