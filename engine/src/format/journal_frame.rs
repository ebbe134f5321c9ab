//! The frame around a journal's records. The manifest, a segment's label and its
//! index use it too.

use super::codec::{Decoded, Decoder, Malformed, Put};
use super::file::FileHeader;

pub(crate) const JOURNAL_FRAME_BYTES: u64 = 12;

/// The length and checksum that precede a payload.
#[derive(Debug, Clone, Copy)]
pub(crate) struct JournalFrame {
    pub payload_len: u64,
    checksum: u32,
}

impl JournalFrame {
    /// The bytes that precede `payload`, for a frame at `offset` of `file`.
    pub fn encode(file: &FileHeader, offset: u64, payload: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_u64(payload.len() as u64);
        out.put_u32(file.checksum(offset, [&out, payload]));
        out
    }

    /// A whole frame: the header, then `payload`.
    pub(super) fn wrap(file: &FileHeader, offset: u64, payload: &[u8]) -> Vec<u8> {
        [&Self::encode(file, offset, payload), payload].concat()
    }

    pub fn decode(bytes: &[u8]) -> Decoded<Self> {
        let mut input = Decoder::new(bytes);
        Ok(Self { payload_len: input.u64()?, checksum: input.u32()? })
    }

    pub fn check(&self, file: &FileHeader, offset: u64, payload: &[u8]) -> Decoded<()> {
        if file.checksum(offset, [&self.payload_len.to_le_bytes(), payload]) != self.checksum {
            return Err(Malformed("a record fails its checksum"));
        }
        Ok(())
    }

    /// The checked payload of the frame that starts `bytes`.
    pub(super) fn payload<'a>(
        file: &FileHeader,
        offset: u64,
        bytes: &'a [u8],
    ) -> Decoded<&'a [u8]> {
        let mut input = Decoder::new(bytes);
        let frame = Self::decode(input.take(JOURNAL_FRAME_BYTES)?)?;
        let payload = input.take(frame.payload_len)?;
        frame.check(file, offset, payload).map(|()| payload)
    }
}
