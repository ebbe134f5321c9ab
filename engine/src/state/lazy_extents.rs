//! A stream's [`Extents`], which stay packed until something reads the stream.
//!
//! A store may have millions of small streams that are mostly appended to. Packed, such a stream
//! takes a quarter of the memory, and an append follows one pointer rather than three.

use std::cell::OnceCell;
use std::mem;
use std::ops::{Deref, DerefMut, Range};

use super::extents::{Extent, ExtentBytes, Extents};
use super::packed_extents::PackedExtents;
use super::rows::Row;
use crate::format::PackedFields;
use crate::types::Id;

/// Any use of it as [`Extents`] unpacks it. The methods here need not, so work that goes through
/// every stream should keep to them.
#[derive(Debug, Default)]
pub(crate) struct LazyExtents {
    /// Once this is set, `packed` is out of date, and the next change frees it.
    unpacked: OnceCell<Box<Extents>>,
    packed: PackedExtents,
}

impl Deref for LazyExtents {
    type Target = Extents;

    #[inline]
    fn deref(&self) -> &Extents {
        self.unpacked.get_or_init(|| Box::new(self.packed.unpack()))
    }
}

impl DerefMut for LazyExtents {
    #[inline]
    fn deref_mut(&mut self) -> &mut Extents {
        if self.unpacked.get().is_none() || !self.packed.is_empty() {
            self.discard_packed();
        }
        self.unpacked.get_mut().expect("it has been unpacked")
    }
}

impl LazyExtents {
    #[cold]
    fn discard_packed(&mut self) {
        let packed = mem::take(&mut self.packed);
        self.unpacked.get_or_init(|| Box::new(packed.unpack()));
    }

    #[inline]
    pub fn packed(&self) -> Option<&PackedExtents> {
        self.unpacked.get().is_none().then_some(&self.packed)
    }

    #[inline]
    fn packed_mut(&mut self) -> Option<&mut PackedExtents> {
        self.unpacked.get().is_none().then_some(&mut self.packed)
    }

    pub fn count(&self) -> usize {
        self.packed().map_or_else(|| self.list().len(), PackedExtents::count)
    }

    #[inline]
    pub fn bytes(&self) -> ExtentBytes {
        self.packed().map_or_else(|| (**self).bytes(), PackedExtents::bytes)
    }

    /// The ID that the first extent starts with.
    pub fn first_id(&self) -> Option<Id> {
        match self.packed() {
            Some(packed) => packed.first_span().map(|it| it.first_id),
            None => self.list().front().map(|it| it.span.first_id),
        }
    }

    /// The extents that are in files, from the first that reaches past `ordinal`.
    pub fn stored_from(&self, ordinal: u64) -> impl Iterator<Item = Extent> {
        let packed = self.packed().into_iter().flat_map(|it| it.stored().oldest_first());
        let unpacked = self.unpacked.get().into_iter().flat_map(move |it| it.from(ordinal));
        (packed.filter(move |it| it.span.end > ordinal))
            .chain(unpacked.filter(|it| !it.is_in_memory()).cloned())
    }

    pub fn close(&mut self) {
        if !self.packed_mut().is_some_and(PackedExtents::close) {
            (**self).close();
        }
    }

    #[inline]
    pub fn append(
        &mut self,
        ordinal: u64,
        id: Id,
        second: u64,
        fields: PackedFields,
        block_bytes: usize,
    ) {
        let row = Row { ordinal, id, second, fields };
        if !self.packed_mut().is_some_and(|it| it.open.push(row, block_bytes)) {
            (**self).append(ordinal, id, second, fields, block_bytes);
        }
    }

    pub fn remove_within(&mut self, dead: Range<u64>, removed: impl FnMut(Extent)) {
        let outlives = |it: &PackedExtents| it.first_span().is_none_or(|it| it.end > dead.end);
        if !(dead.is_empty() || self.packed().is_some_and(outlives)) {
            (**self).remove_within(dead, removed);
        }
    }

    /// As [`Extents::replace`], but `removed` may not hear of extents in memory. A checkpoint
    /// ends with this, so it is also where a stream that was read is packed again.
    pub fn replace(&mut self, extent: Extent, mut removed: impl FnMut(Extent)) {
        if !self.packed_mut().is_some_and(|it| it.replace(&extent, &mut removed)) {
            (**self).replace(extent, removed);
            self.pack_if_small();
        }
    }

    pub fn set_thins_tails(&mut self, thins: bool) {
        self.thins_tails = thins;
        self.pack_if_small();
    }

    fn pack_if_small(&mut self) {
        if let Some(packed) = PackedExtents::of(self) {
            *self = Self { unpacked: OnceCell::new(), packed };
        }
    }
}

#[cfg(test)]
mod tests;
