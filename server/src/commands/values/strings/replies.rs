//! Strings in replies. Those that do not fit in the buffer are copied only as they are sent.

use std::vec;

use thalweg::collections::Bytes;

use crate::protocol::error::CommandResult;
use crate::protocol::reply::{BUFFER_BYTES, LongReply, Reply, SHORT_BYTES};
use crate::resp::Encoder;

/// A string that is longer than this is encoded in pieces.
const PIECE_BYTES: usize = 64 << 10;

/// A bulk string, or a null.
#[inline]
pub fn value(reply: &mut Reply, value: Option<Bytes>) -> CommandResult {
    let len = value.as_ref().map_or(0, |it| it.len());
    if len <= SHORT_BYTES || reply.len() + len <= BUFFER_BYTES {
        reply.bulk_or_null(value.as_deref());
        return Ok(());
    }
    reply.long(Values { values: vec![value].into_iter(), written: 0 })
}

/// An array of them.
pub fn values(reply: &mut Reply, values: Vec<Option<Bytes>>) -> CommandResult {
    reply.array(values.len());
    reply.long(Values { values: values.into_iter(), written: 0 })
}

struct Values {
    values: vec::IntoIter<Option<Bytes>>,
    /// How much of the first has been encoded.
    written: usize,
}

impl LongReply for Values {
    fn is_resident(&self) -> bool {
        true
    }

    fn memory_bytes(&self) -> usize {
        let bytes =
            |value: &Option<Bytes>| value.as_ref().map_or(size_of_val(value), Bytes::memory_bytes);
        self.values.as_slice().iter().map(bytes).sum()
    }

    fn verify(&mut self) -> CommandResult {
        Ok(())
    }

    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
        match self.values.as_slice().first() {
            None => return Ok(false),
            Some(None) => out.null(),
            Some(Some(value)) => {
                let end = value.len().min(self.written + PIECE_BYTES);
                out.bulk_piece(value, self.written..end);
                if end < value.len() {
                    self.written = end;
                    return Ok(true);
                }
            }
        }
        self.values.next();
        self.written = 0;
        Ok(true)
    }
}
