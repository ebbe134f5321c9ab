//! Reading and writing parts of strings.

use std::ops::Range;

use super::bytes::Bytes;
use crate::error::Error;
use crate::format::{MAX_GAP_BYTES, MAX_STRING_BYTES, ValueChange, Verb};
use crate::ops::exec::{Op, Step};
use crate::state::DbKey;

impl Op<'_> {
    pub fn string_len(&mut self, key: &DbKey) -> Step<usize> {
        Ok(self.find_string(key)?.map_or(0, <[u8]>::len))
    }

    /// The bytes from `start` to `end` inclusive. A negative index counts from the end.
    pub fn get_substring(&mut self, key: &DbKey, start: i64, end: i64) -> Step<Bytes> {
        let string = self.get_string(key)?.unwrap_or(Bytes::copied(b""));
        let range = clamped(start, end, string.len());
        // If a short part shared the string, the next write would have to copy all of it.
        Ok(if range.len() == string.len() { string } else { Bytes::copied(&string[range]) })
    }

    /// Writes at `offset`, or else at the end, and returns the new length. If that would be over
    /// `max_len`, it returns `None` and changes nothing.
    pub fn write_substring(
        &mut self,
        key: &DbKey,
        offset: Option<usize>,
        bytes: &[u8],
        max_len: usize,
    ) -> Step<Option<usize>> {
        let len = self.string_len(key)?;
        let (verb, offset) = match offset {
            Some(_) if bytes.is_empty() => return Ok(Some(len)),
            Some(offset) => (Verb::Setrange, offset),
            None => (Verb::Append, len),
        };
        let end = offset.saturating_add(bytes.len());
        if end > max_len.min(MAX_STRING_BYTES) {
            return Ok(None);
        }
        if offset > len + MAX_GAP_BYTES && !self.is_applier() {
            let limit = "offset is out of range: the limit is 1048576 bytes past the string's end";
            return Err(Error::InvalidArgument(limit).into());
        }
        self.admit_growth(key.name.len() + bytes.len())?;
        // One effect can leave only so large a gap, so that of a mirror's source takes several.
        for offset in (len..offset).step_by(MAX_GAP_BYTES).skip(1) {
            self.emit_change(key, verb, ValueChange::WriteString { offset, bytes: &[0] })?;
        }
        self.emit_change(key, verb, ValueChange::WriteString { offset, bytes })?;
        self.count_unlogged(offset.saturating_sub(len));
        self.count_changes(1);
        Ok(Some(len.max(end)))
    }
}

/// Redis moves an end that lies before the string to its first byte, unless both indexes are
/// negative and in the wrong order.
fn clamped(start: i64, end: i64, len: usize) -> Range<usize> {
    if end < start && start < 0 {
        return 0..0;
    }
    let place = |index: i64| {
        let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
        if index < 0 { len.saturating_sub(distance) } else { distance.min(len) }
    };
    let end = len.min(place(end) + 1);
    place(start).min(end)..end
}
