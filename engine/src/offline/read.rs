//! Reads a snapshot's entries. It skips damaged blocks, and follows entries that a running
//! daemon has moved to other files.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::blocks::overlap;
use super::finding::Finding;
use super::snapshot::Snapshot;
use super::view::StreamView;
use crate::error::Result;
use crate::format::{Filter, Span};
use crate::state::Extent;
use crate::storage::{Entry, Search, in_order};
use crate::types::{Id, SearchOptions};

/// Up to this many files are mapped before the first entry is read, so that they stay readable
/// if a daemon unlinks them. It must be less than the capacity of the cache of maps.
const HELD_FILES: usize = 512;

/// What reading a stream meets.
#[derive(Debug)]
pub enum Item {
    /// A live entry.
    Entry(Entry),
    /// Entries that cannot be read.
    Damage(Finding),
    /// This many entries were trimmed or deleted by a running daemon before the read reached
    /// them.
    Removed(u64),
}

impl StreamView<'_> {
    /// Passes the entries within `ids` to `visit`, until it returns false. Memory
    /// holds one block at a time.
    pub fn read(
        &self,
        ids: RangeInclusive<Id>,
        reverse: bool,
        mut visit: impl FnMut(Item) -> bool,
    ) -> Result<()> {
        Reading::new(ids, reverse, None, &mut visit).walk(*self, &self.stream.ordinals())
    }

    /// The same for all the entries at `ordinals`.
    pub(super) fn read_ordinals(
        &self,
        ordinals: &Range<u64>,
        mut visit: impl FnMut(Item) -> bool,
    ) -> Result<()> {
        Reading::new(Id::MIN..=Id::MAX, false, None, &mut visit).walk(*self, ordinals)
    }

    /// The same for the entries that a search with `options` finds, over all of its pages.
    pub fn search(
        &self,
        ids: RangeInclusive<Id>,
        options: &SearchOptions,
        mut visit: impl FnMut(Item) -> bool,
    ) -> Result<()> {
        let Search { filter, reverse, .. } = Search::new(options)?;
        Reading::new(ids, reverse, Some(&filter), &mut visit).walk(*self, &self.stream.ordinals())
    }
}

struct Reading<'a> {
    ids: RangeInclusive<Id>,
    reverse: bool,
    filter: Option<&'a Filter<'a>>,
    visit: &'a mut dyn FnMut(Item) -> bool,
    is_wanted: bool,
    /// A later snapshot, once a file has been found missing.
    newer: Option<Rc<Snapshot>>,
}

impl<'a> Reading<'a> {
    fn new(
        ids: RangeInclusive<Id>,
        reverse: bool,
        filter: Option<&'a Filter<'a>>,
        visit: &'a mut dyn FnMut(Item) -> bool,
    ) -> Self {
        Self { ids, reverse, filter, visit, is_wanted: true, newer: None }
    }

    fn emit_entry(&mut self, entry: Entry) {
        if self.ids.contains(&entry.id()) {
            self.emit(Item::Entry(entry));
        }
    }

    fn emit(&mut self, item: Item) {
        self.is_wanted = self.is_wanted && (self.visit)(item);
    }

    /// Those of `items` that may hold a wanted entry, in the order of reading.
    fn select<T>(
        &self,
        view: StreamView,
        ordinals: &Range<u64>,
        items: impl IntoIterator<Item = T>,
        span: impl Fn(&T) -> Span,
    ) -> Vec<T> {
        let is_needed = |span: Span| {
            span.first_id <= *self.ids.end()
                && span.last_id >= *self.ids.start()
                && view.stream.count(overlap(span.ordinals(), ordinals)) > 0
        };
        let mut items: Vec<T> = items.into_iter().filter(|it| is_needed(span(it))).collect();
        if self.reverse {
            items.reverse();
        }
        items
    }

    fn walk(&mut self, view: StreamView, ordinals: &Range<u64>) -> Result<()> {
        let blocks = &view.snapshot.blocks;
        let extents = self.select(view, ordinals, view.stream.extents.list(), |it| it.span);
        for extent in extents.iter().take(HELD_FILES) {
            // An error can be ignored here, because reading the extent will report it.
            let _ = blocks.hold(view.stream, extent);
        }
        for extent in extents {
            if self.is_wanted {
                self.read_extent(view, extent, &overlap(extent.span.ordinals(), ordinals))?;
            }
            blocks.release(view.stream, extent);
        }
        Ok(())
    }

    fn read_extent(
        &mut self,
        view: StreamView,
        extent: &Extent,
        ordinals: &Range<u64>,
    ) -> Result<()> {
        let blocks = &view.snapshot.blocks;
        let pieces = match blocks.pieces(view.stream, extent)? {
            Ok(pieces) => pieces,
            Err(missing) => return self.follow(view, missing, ordinals),
        };
        for piece in self.select(view, ordinals, pieces, |it| it.span()) {
            if !self.is_wanted {
                break;
            }
            let read = match self.filter {
                None => blocks.load(view.stream, &piece)?.map(|block| {
                    let runs = view.stream.live_runs(overlap(block.ordinals(), ordinals));
                    let mut live = runs.into_iter().flatten().filter(|it| block.holds(*it));
                    while let Some(ordinal) =
                        if self.reverse { live.next_back() } else { live.next() }
                    {
                        self.emit_entry(Entry::new(block.clone(), ordinal));
                    }
                }),
                Some(filter) => blocks.select(view.stream, &piece, filter)?.map(|selection| {
                    in_order(selection, self.reverse)
                        .filter(|it| ordinals.contains(&it.0) && view.stream.is_still_live(it.0))
                        .for_each(|(_, entry)| self.emit_entry(entry));
                }),
            };
            if let Err(finding) = read {
                self.emit(Item::Damage(finding));
            }
        }
        Ok(())
    }

    /// Handles a missing file, which a running daemon may have unlinked after moving, compacting or
    /// trimming its entries. Ordinals do not change when entries move, so the same range is read
    /// from a newer snapshot. It is damage only if that snapshot needs the file too.
    fn follow(&mut self, view: StreamView, missing: Finding, ordinals: &Range<u64>) -> Result<()> {
        let number = view.stream.number();
        let is_needed =
            |by: &Snapshot| missing.file_id.is_none_or(|file| by.needs(file, number, ordinals));
        let newer = match self.newer.take().filter(|it| !is_needed(it)) {
            Some(newer) => newer,
            None => Rc::new(view.snapshot.reload()?),
        };
        self.newer = Some(newer.clone());
        if is_needed(&newer) {
            self.emit(Item::Damage(missing));
            return Ok(());
        }
        let stream = newer.state.stream(number);
        let left = stream.map_or(0, |it| it.count(ordinals.clone()));
        let removed = view.stream.count(ordinals.clone()).saturating_sub(left);
        if removed > 0 {
            self.emit(Item::Removed(removed));
        }
        stream.map_or(Ok(()), |it| self.walk(newer.view(it), ordinals))
    }
}
