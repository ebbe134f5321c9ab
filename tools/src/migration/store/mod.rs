//! A store as a side of a move: its files as a source, and the open store as a target.

mod source;
mod target;

pub use source::StoreSource;
pub use target::StoreTarget;

use thalweg::Entry;
use thalweg::rdb::{Page, StreamState};
use thalweg::unstable::StreamView;

use super::Result;
use super::model::{Content, Mark, Outline};
use super::sides::PageVisitor;

const PAGE_BYTES: usize = 256 << 10;

fn content(
    state: StreamState,
    length: u64,
    ends: [Option<Entry>; 2],
    view: Option<&StreamView>,
) -> Content {
    let [first, last] = ends.map(|entry| entry.map(|it| Mark::of(it.id(), it.fields())));
    let idempotency = state.idempotency.as_ref();
    let mut outline = Outline {
        length,
        counters: state.counters,
        first,
        last,
        window: idempotency.map(|it| (it.seconds, it.keys_per_producer)),
        records: idempotency.map_or(0, |it| it.records.len() as u64),
        groups: state.groups,
        has_policies: view.is_some_and(StreamView::has_own_policies),
        has_redriven: view.is_some_and(StreamView::has_redriven_entries),
    };
    outline.sort();
    Content::Stream(outline.into())
}

/// Passes single entries on in pages.
struct Pager<'v> {
    page: Page,
    visit: PageVisitor<'v>,
}

impl Pager<'_> {
    fn push(&mut self, span: usize, entry: &Entry) -> Result<()> {
        self.page.push_entry(entry);
        if self.page.bytes() >= PAGE_BYTES { self.flush(span) } else { Ok(()) }
    }

    fn flush(&mut self, span: usize) -> Result<()> {
        if !self.page.is_empty() {
            (self.visit)(span, &self.page)?;
            self.page.clear();
        }
        Ok(())
    }
}
