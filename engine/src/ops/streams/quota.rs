//! The bytes that a stream's live entries take, and the quota on them.

use crate::error::{Error, Result};
use crate::ops::exec::Op;
use crate::state::{DbKey, Extent, Stream};

impl Op<'_> {
    /// Fails if the stream is at its quota.
    #[inline]
    pub(in crate::ops) fn check_quota(&self, stream: &Stream) -> Result<(), Error> {
        match stream.limit(|it| it.quota) {
            Some(quota)
                if stream.extents.bytes().stored() >= quota
                    && live_bytes(stream) >= quota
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
                it.extents.bytes().stored() >= room && live_bytes(it) >= room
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

/// Estimates the bytes of an extent's live entries, assuming that all its entries have the same
/// size.
pub(in crate::ops) fn live_share(stream: &Stream, extent: &Extent) -> u64 {
    let span = extent.span;
    let (bytes, entries) = (extent.bytes().stored(), span.end - span.first);
    bytes - share(bytes, entries - stream.count(span.ordinals()), entries)
}

/// Estimates the bytes of a stream's live entries. Unlike the stored size, this falls with
/// every trim and delete, even one that frees no file.
pub(in crate::ops) fn live_bytes(stream: &Stream) -> u64 {
    // Without tombstones, only the first extent can hold dead entries.
    let mixed = if stream.tombstones.count() == 0 { 1 } else { usize::MAX };
    let extents = stream.extents.list().iter().take(mixed);
    let dead: u64 = extents.map(|it| it.bytes().stored() - live_share(stream, it)).sum();
    stream.extents.bytes().stored() - dead
}
