//! The bytes that a stream takes, and the quota on them.

use crate::error::{Error, Result};
use crate::format::Span;
use crate::ops::exec::Op;
use crate::state::{DbKey, Extent, FileUse, Stream};

impl Op<'_> {
    /// Fails if the stream is at its quota.
    #[inline]
    pub(in crate::ops) fn check_quota(&self, stream: &Stream) -> Result<(), Error> {
        match stream.limit(|it| it.quota) {
            Some(quota)
                if stream.extents.bytes().stored() >= quota
                    && charged_bytes(stream) >= quota
                    && !self.is_applier() =>
            {
                Err(Error::QuotaReached { key: stream.header.name.clone(), quota })
            }
            _ => Ok(()),
        }
    }

    /// Fails if the key's stream would be at its quota with `added` more bytes. `stream` is
    /// `None` if the stream has yet to be created.
    pub(super) fn check_quota_after(
        &self,
        key: &DbKey,
        stream: Option<&Stream>,
        added: u64,
    ) -> Result<()> {
        let quota = match stream {
            Some(stream) => stream.limit(|it| it.quota),
            None => self.state.quota_of_new_stream(key),
        };
        let is_reached = |quota: &u64| {
            let room = quota.saturating_sub(added);
            stream.map_or(room == 0, |it| {
                it.extents.bytes().stored() >= room && charged_bytes(it) >= room
            })
        };
        match quota.filter(is_reached) {
            Some(quota) => Err(Error::QuotaReached { key: key.name.clone(), quota }),
            None => Ok(()),
        }
    }
}

/// `amount * part / whole`, rounded down.
pub(in crate::ops) fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// Estimates the bytes of an extent's dead entries, as if all its entries had the same size.
fn dead_share(stream: &Stream, extent: &Extent) -> u64 {
    let dead = extent.entries().saturating_sub(stream.count(extent.span.ordinals()));
    share(extent.bytes().stored(), dead, extent.entries())
}

/// Estimates the bytes that an extent would have without its dead entries.
pub(in crate::ops) fn live_share(stream: &Stream, extent: &Extent, files: &FileUse) -> u64 {
    match extent.own_file(stream.number()).and_then(|file| files.measures.get(&file)) {
        Some(it) => share(it.live_bytes, stream.count(extent.span.ordinals()), it.live_entries),
        None => extent.bytes().stored() - dead_share(stream, extent),
    }
}

/// Estimates the bytes of a stream's live entries. Unlike the stored size, this falls with
/// every trim and delete, even one that frees no file.
pub(in crate::ops) fn live_bytes(stream: &Stream, files: &FileUse) -> u64 {
    let extents = stream.extents.list().iter().take(mixed_extents(stream));
    let dead: u64 = extents.map(|it| it.bytes().stored() - live_share(stream, it, files)).sum();
    stream.extents.bytes().stored() - dead
}

/// The bytes that count towards a quota: all that is stored, but for two kinds of dead entries
/// that no compaction will free. Those are the ones before the head, and the ones that are not yet
/// in a segment. If they counted, no trim or delete might ever make room.
pub(in crate::ops) fn charged_bytes(stream: &Stream) -> u64 {
    let list = stream.extents.list();
    let trimmed = list.front().filter(|it| it.is_segment()).map_or(0, |first| {
        let Span { first: start, end, .. } = first.span;
        let before_head = stream.counters.head.saturating_sub(start);
        share(first.bytes().stored(), before_head, end - start).min(dead_share(stream, first))
    });
    let mixed = list.iter().take(mixed_extents(stream));
    let loose = mixed.rev().take_while(|it| !it.is_segment()).map(|it| dead_share(stream, it));
    stream.extents.bytes().stored() - trimmed - loose.sum::<u64>()
}

/// How many extents, from the first, can hold dead entries.
fn mixed_extents(stream: &Stream) -> usize {
    if stream.tombstones.count() == 0 { 1 } else { usize::MAX }
}
