//! A frame of the commit log: a batch of commits, or the part of one that fits a file.

use super::codec::{Decoded, Decoder, Put};
use super::file::FileHeader;

pub(crate) const LOG_FRAME_BYTES: u64 = 32;

const FIRST: u32 = 1 << 30;
const LAST: u32 = 1 << 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LogFrame<'a> {
    /// The frame's byte position in the log as a whole, which keeps rising as files are reused.
    /// It distinguishes a current frame from one left by an earlier use of the same file.
    pub position: u64,
    /// How far the log had been synced when the frame was written.
    pub synced: u64,
    /// A number that rises each time the store is opened. It distinguishes new frames from
    /// those that an earlier run left beyond a torn write.
    pub epoch: u64,
    pub starts_batch: bool,
    pub ends_batch: bool,
    pub payload: &'a [u8],
}

impl<'a> LogFrame<'a> {
    /// Frames start at multiples of this, so that a scan can find them after damage.
    pub const ALIGNMENT: u64 = 8;
    /// The largest payload of one frame. It bounds the buffer in which frames are assembled.
    pub const MAX_PAYLOAD: u64 = 1 << 20;

    /// A frame of a whole batch. The ring splits it if it does not fit.
    pub fn of_batch(payload: &'a [u8], position: u64, synced: u64, epoch: u64) -> Self {
        Self { position, synced, epoch, starts_batch: true, ends_batch: true, payload }
    }

    /// The payload length that a frame's first [`LOG_FRAME_BYTES`] state, unchecked.
    pub fn stated_len(head: &[u8]) -> Option<u64> {
        let word = Decoder::new(head.get(24..)?).u32().ok()?;
        Some(u64::from(word & (FIRST - 1)))
    }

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

    /// Decodes the frame at the start of `bytes` if it is valid, at whatever position it
    /// states.
    #[cfg(feature = "unstable")]
    pub fn recognize(file: &FileHeader, bytes: &'a [u8]) -> Option<Self> {
        // An unused file is mostly zeros, and no frame has epoch 0, so this rejects most
        // offsets without a checksum.
        if bytes.get(16..24)? == [0; 8] {
            return None;
        }
        let mut input = Decoder::new(bytes);
        let position = super::codec::bounded(input.u64().ok()?).ok()?;
        let is_plausible =
            position.is_multiple_of(Self::ALIGNMENT) && input.u64().ok()? <= position;
        is_plausible.then(|| Self::decode(file, position, bytes))?
    }

    /// Decodes the frame at the start of `bytes`, if it passes its checksum as a frame written
    /// at `position`. The position that is stored in the frame is not compared here:
    /// [`claims`](Self::claims) does that.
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
