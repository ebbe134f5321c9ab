//! A small stream's extents, in the least memory: the stored ones as the records that the catalog
//! has for them, and the new entries as [`Rows`].
//!
//! This form does only what a stream that is not read needs: appends, and a checkpoint's steps.
//! Each change may be refused, and the caller then makes it to the unpacked [`Extents`].

use std::sync::Arc;

use super::extent_records::ExtentRecords;
use super::extents::{Extent, ExtentBytes, Extents, Place};
use super::rows::{ClosedRows, Row, Rows};
use crate::format::Span;

/// These two limits keep unpacking within some tens of microseconds. The first allows about a
/// hundred extents.
const MAX_RECORD_BYTES: usize = 4 << 10;
const MAX_CLOSED_ROWS: usize = 8;
/// Extents are packed again only within these limits, since a checkpoint's turn may do that for
/// thousands of streams.
const REPACKED_EXTENTS: usize = 8;
const REPACKED_MEMORY_BYTES: u64 = 1 << 10;
/// No rows fill a block of this size.
const ANY_BLOCK_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct PackedExtents {
    /// The entries that follow all the others, and that appends add to.
    pub(super) open: Rows,
    closed: Option<Arc<ClosedRows>>,
    records: ExtentRecords,
    segment_bytes: u64,
    tail_bytes: u32,
    raw_tail_bytes: u32,
}

impl PackedExtents {
    /// The packed form of `extents`, if they are few and small. Their new entries are closed,
    /// because a checkpoint may be writing them.
    pub(super) fn of(extents: &Extents) -> Option<Self> {
        let list = extents.list();
        let is_small =
            list.len() <= REPACKED_EXTENTS && extents.bytes().memory <= REPACKED_MEMORY_BYTES;
        if !is_small || extents.thins_tails {
            return None;
        }
        let mut packed = Self::default();
        let fits = list.iter().all(|extent| match &extent.place {
            Place::Stored(_) => packed.closed.is_none() && packed.replace(extent, &mut drop),
            Place::Memory(block) => {
                let is_added =
                    block.ordinals().zip(block.ids()).enumerate().all(|(at, (ordinal, &id))| {
                        let (second, fields) = (block.second(at), block.fields(at));
                        packed.open.push(Row { ordinal, id, second, fields }, ANY_BLOCK_BYTES)
                    });
                is_added && packed.open.ordinals() == extent.span.ordinals() && packed.close()
            }
        });
        fits.then_some(packed)
    }

    pub(super) fn unpack(&self) -> Extents {
        let mut extents = Extents::default();
        self.records.oldest_first().for_each(|extent| extents.replace(extent, drop));
        for rows in self.closed.iter().flat_map(|it| it.oldest_first()).chain([&self.open]) {
            extents.close();
            for Row { ordinal, id, second, fields } in rows.iter() {
                extents.append(ordinal, id, second, fields, ANY_BLOCK_BYTES);
            }
        }
        extents
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.is_none() && self.records.byte_len() == 0
    }

    /// The new entries that a checkpoint is to write.
    pub fn closed(&self) -> Option<&Arc<ClosedRows>> {
        self.closed.as_ref()
    }

    fn rows(&self) -> impl Iterator<Item = &Rows> {
        let open = Some(&self.open).filter(|it| !it.is_empty());
        open.into_iter().chain(self.closed.iter().flat_map(|it| it.newest_first()))
    }

    pub fn stored(&self) -> &ExtentRecords {
        &self.records
    }

    pub(super) fn count(&self) -> usize {
        self.records.count() + self.rows().count()
    }

    pub(super) fn bytes(&self) -> ExtentBytes {
        ExtentBytes {
            segments: self.segment_bytes,
            tails: self.tail_bytes.into(),
            tails_raw: self.raw_tail_bytes.into(),
            memory: self.rows().map(Rows::raw_bytes).sum(),
        }
    }

    pub(super) fn first_span(&self) -> Option<Span> {
        let stored = self.records.oldest().map(|it| it.span);
        stored.or_else(|| self.rows().last()?.span())
    }

    #[must_use]
    pub(super) fn close(&mut self) -> bool {
        if self.rows().count() > MAX_CLOSED_ROWS {
            return false;
        }
        if !self.open.is_empty() {
            let (rows, earlier) = (self.open.take(), self.closed.take());
            self.closed = Some(Arc::new(ClosedRows { rows, earlier }));
        }
        true
    }

    /// As [`Extents::replace`], for a stored extent that replaces all the closed rows or none.
    #[must_use]
    pub(super) fn replace(&mut self, new: &Extent, removed: &mut impl FnMut(Extent)) -> bool {
        let (&Place::Stored(location), span) = (&new.place, new.span) else { return false };
        let replaced =
            self.closed.as_ref().map(|it| it.ordinals()).filter(|it| it.start < span.end);
        if replaced.as_ref().is_some_and(|it| it.start < span.first || it.end > span.end)
            || (!self.open.is_empty() && self.open.ordinals().start < span.end)
            || self.records.byte_len() > MAX_RECORD_BYTES
        {
            return false;
        }
        let added = new.bytes();
        let tail_bytes = u32::try_from(u64::from(self.tail_bytes) + added.tails);
        let raw_tail_bytes = u32::try_from(u64::from(self.raw_tail_bytes) + added.tails_raw);
        let (Ok(mut tail_bytes), Ok(mut raw_tail_bytes)) = (tail_bytes, raw_tail_bytes) else {
            return false;
        };
        let mut segment_bytes = self.segment_bytes.wrapping_add(added.segments);
        self.records.replace(span, location, |old| {
            let bytes = old.bytes();
            segment_bytes = segment_bytes.wrapping_sub(bytes.segments);
            tail_bytes -= bytes.tails as u32;
            raw_tail_bytes -= bytes.tails_raw as u32;
            removed(old);
        });
        (self.segment_bytes, self.tail_bytes, self.raw_tail_bytes) =
            (segment_bytes, tail_bytes, raw_tail_bytes);
        self.closed.take_if(|_| replaced.is_some());
        self.open.expect_like(new);
        true
    }
}
