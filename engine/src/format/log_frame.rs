//! A frame of the commit log: a batch of commits, or the part of one that fits a file.

use super::codec::{Decoded, Decoder, Put};
use super::file::FileHeader;

pub(crate) const LOG_FRAME_BYTES: u64 = 32;

const FIRST: u32 = 1 << 30;
const LAST: u32 = 1 << 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LogFrame<'a> {
    /// Where the frame lies in the endless log. It tells a frame from one that
    /// an earlier use of the same file left behind.
    pub position: u64,
    /// How far the log had been synced when the frame was written.
    pub synced: u64,
    /// Rises with each open, which tells a frame from one in a torn tail.
    pub epoch: u64,
    pub starts_batch: bool,
    pub ends_batch: bool,
    pub payload: &'a [u8],
}

impl<'a> LogFrame<'a> {
    /// Frames start at multiples of this, so that a scan can find them after damage.
    pub const ALIGNMENT: u64 = 8;
    /// Bounds the buffer in which frames are put together.
    pub const MAX_PAYLOAD: u64 = 1 << 20;

    /// The frame's size, padding included.
    pub fn stored_len(&self) -> u64 {
        LOG_FRAME_BYTES + (self.payload.len() as u64).next_multiple_of(Self::ALIGNMENT)
    }

    pub fn encode(&self, file: &FileHeader, out: &mut Vec<u8>) {
        let start = out.len();
        let flags =
            if self.starts_batch { FIRST } else { 0 } | if self.ends_batch { LAST } else { 0 };
        out.put_u64(self.position);
        out.put_u64(self.synced);
        out.put_u64(self.epoch);
        out.put_u32(self.payload.len() as u32 | flags);
        out.put_u32(file.checksum(self.position, [&out[start + 8..], self.payload]));
        out.extend_from_slice(self.payload);
        out.resize(start + self.stored_len() as usize, 0);
    }

    /// Whether `bytes` start with the number `position`, as a frame there does.
    #[inline]
    pub fn claims(position: u64, bytes: &[u8]) -> bool {
        bytes.starts_with(&position.to_le_bytes())
    }

    /// The sound frame that starts `bytes`, whatever its position.
    #[cfg(feature = "unstable")]
    pub fn recognize(file: &FileHeader, bytes: &'a [u8]) -> Option<Self> {
        // Zeros are most of an unused file, and no frame's epoch.
        if bytes.get(16..24)? == [0; 8] {
            return None;
        }
        let mut input = Decoder::new(bytes);
        let position = super::codec::bounded(input.u64().ok()?).ok()?;
        let is_plausible =
            position.is_multiple_of(Self::ALIGNMENT) && input.u64().ok()? <= position;
        is_plausible.then(|| Self::decode(file, position, bytes))?
    }

    /// The frame that starts `bytes`, if it passes its checksum as one written at
    /// `position`. Its own copy of that number is left to [`claims`](Self::claims).
    pub fn decode(file: &FileHeader, position: u64, bytes: &'a [u8]) -> Option<Self> {
        let mut input = Decoder::new(bytes.get(8..)?);
        let (synced, epoch) = (input.u64().ok()?, input.u64().ok()?);
        let (word, stored) = (input.u32().ok()?, input.u32().ok()?);
        let payload = input.take(u64::from(word & (FIRST - 1))).ok()?;
        let (starts_batch, ends_batch) = (word & FIRST != 0, word & LAST != 0);
        let is_sound = file.checksum(position, [&bytes[8..28], payload]) == stored;
        is_sound.then_some(Self { position, synced, epoch, starts_batch, ends_batch, payload })
    }
}

impl<'a> Decoder<'a> {
    /// The sequence number and the encoded effects of a batch's next commit.
    pub fn commit(&mut self) -> Decoded<(u64, &'a [u8])> {
        Ok((self.quantity()?, self.bytes()?))
    }
}
