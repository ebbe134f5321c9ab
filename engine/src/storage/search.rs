//! One page of a search by field. It works on a view, without the state lock.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::entries::{Entries, Located};
use super::entry::Entry;
use super::scan::beyond;
use crate::error::{Error, Result};
use crate::format::{Filter, Selection};
use crate::types::{Id, SearchOptions};

/// Each condition may take a pass over every block.
const MAX_CONDITIONS: usize = 64;
/// A call reads no further block once it has gone through this much, before compression.
const SCANNED_BYTES: usize = 16 << 20;
/// A page ends with the match that takes it past this size.
const PAGE_BYTES: usize = 1 << 20;

/// What one call of [`Stream::search`](crate::Stream::search) found.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SearchPage {
    /// The matches, in the order of the search. There may be none although more follow.
    pub entries: Vec<Entry>,
    /// Where to go on from, or `None` at the end of the range. It is the next call's lowest ID, or
    /// in reverse its highest, and has not been searched yet.
    pub next: Option<Id>,
    /// How many entries the call looked at.
    pub scanned: u64,
}

/// A search whose options have been checked.
pub(crate) struct Search<'a> {
    pub filter: Filter<'a>,
    pub reverse: bool,
    count: usize,
}

impl<'a> Search<'a> {
    pub fn new(options: &'a SearchOptions) -> Result<Self> {
        if options.fields.len() > MAX_CONDITIONS {
            return Err(Error::InvalidArgument("a search has at most 64 conditions"));
        } else if options.count == Some(0) {
            return Err(Error::InvalidArgument("a search's count must be at least 1"));
        }
        let (filter, count) = (Filter::new(&options.fields), options.count.unwrap_or(usize::MAX));
        Ok(Self { filter, reverse: options.reverse, count })
    }

    /// Searches as much of `view` as one call may. `has_more` says that the range goes on past it.
    pub fn page(&self, view: &Entries, has_more: bool) -> Result<SearchPage> {
        let (mut rest, mut entries) = (0..u64::MAX, Vec::new());
        let (mut scanned_bytes, mut page_bytes) = (0, 0);
        view.scan(&self.filter, self.reverse, |block| {
            for (ordinal, entry) in in_order(block.selection, self.reverse) {
                let alone = ordinal..ordinal + 1;
                if rest.contains(&ordinal) && view.first_within(&alone, false).is_some() {
                    page_bytes += size_of::<Id>() + entry.packed_bytes();
                    entries.push(entry);
                    if entries.len() == self.count || page_bytes >= PAGE_BYTES {
                        rest = beyond(&rest, alone, self.reverse);
                        return Break(());
                    }
                }
            }
            rest = beyond(&rest, block.ordinals, self.reverse);
            scanned_bytes += block.bytes;
            if scanned_bytes < SCANNED_BYTES { Continue(()) } else { Break(()) }
        })?;

        let passed = if self.reverse { rest.end..u64::MAX } else { 0..rest.start };
        let scanned = view.count_within(&passed);
        let is_over = !has_more && scanned == view.len() as u64;
        let next = match view.first_within(&passed, !self.reverse) {
            Some(last) if !is_over => self.id_beyond(view, last)?,
            _ => None,
        };
        Ok(SearchPage { entries, next, scanned })
    }

    /// The ID next to that of a live entry. The bounds of its block would not do, because they may
    /// be those of a dead entry whose ID XSETID has since let newer entries fall below.
    fn id_beyond(&self, view: &Entries, ordinal: u64) -> Result<Option<Id>> {
        let block = match view.locate(ordinal)? {
            Located::Memory(block) => block,
            Located::Stored(block, store) => Arc::new(store.block_without_fields(&block)?),
        };
        let id = Entry::new(block, ordinal).id();
        Ok(if self.reverse { id.previous() } else { id.next() })
    }
}

/// The selected entries with their ordinals, in the order of a search.
pub(crate) fn in_order(selection: Selection, reverse: bool) -> impl Iterator<Item = (u64, Entry)> {
    let Selection { ordinals, entries } = selection;
    let (entries, count) = (Arc::new(entries), ordinals.len());
    (0..count).map(move |step| {
        let index = if reverse { count - 1 - step } else { step };
        (ordinals[index], Entry::new(entries.clone(), index as u64))
    })
}
