//! The format's lengths, strings and times, from a source of bytes that cannot be trusted.

use std::io::{BufRead, ErrorKind};

use crc::{Digest, Table};

use super::error::{Parsed, Problem, Unsupported};
use super::layout::{CRC, prefix};
use super::lzf;
use crate::types::{Id, Name};

/// Redis keeps its nodes below this, and no longer string could be stored.
const MAX_STRING_BYTES: u64 = 1 << 30;

pub(super) struct Input<R> {
    source: R,
    pub offset: u64,
    digest: Digest<'static, u64, Table<16>>,
    /// How many more bytes all strings together may expand to.
    room: u64,
    /// While this is set, every string is passed over and reads as empty. So the code that decodes
    /// a value can also skip it, or the rest of it, without using memory.
    pub is_skipping: bool,
    /// Why the rest of the current value is being skipped, unless it was never wanted.
    pub refusal: Option<Unsupported>,
    compressed: Vec<u8>,
}

impl<R: BufRead> Input<R> {
    pub fn new(source: R, room: u64) -> Self {
        let (digest, compressed) = (CRC.digest(), Vec::new());
        Self { source, offset: 0, digest, room, is_skipping: false, refusal: None, compressed }
    }

    /// The checksum of all that has been read.
    pub fn checksum(&self) -> u64 {
        self.digest.clone().finalize()
    }

    /// Gives up on the current value. It must still be read to its end.
    pub fn refuse(&mut self, reason: Unsupported) {
        self.refusal.get_or_insert(reason);
        self.is_skipping = true;
    }

    /// Hands `len` bytes to `sink` as they arrive, so that a false length allocates nothing.
    pub fn pass(&mut self, mut len: u64, mut sink: impl FnMut(&[u8])) -> Parsed<()> {
        while len > 0 {
            let arrived = match self.source.fill_buf() {
                Ok([]) => return Err(Problem::Truncated),
                Ok(arrived) => &arrived[..len.min(arrived.len() as u64) as usize],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            };
            self.digest.update(arrived);
            sink(arrived);
            let taken = arrived.len();
            self.source.consume(taken);
            self.offset += taken as u64;
            len -= taken as u64;
        }
        Ok(())
    }

    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (mut array, mut filled) = ([0; N], 0);
        self.pass(N as u64, |bytes| {
            array[filled..][..bytes.len()].copy_from_slice(bytes);
            filled += bytes.len();
        })?;
        Ok(array)
    }

    pub fn u8(&mut self) -> Parsed<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A time in milliseconds. `None` if it is negative, as -1 stands for never.
    pub fn time(&mut self) -> Parsed<Option<u64>> {
        Ok(i64::from_le_bytes(self.array()?).try_into().ok())
    }

    /// A length, a count, or any other number that the format encodes as one.
    pub fn number(&mut self) -> Parsed<u64> {
        let first = self.u8()?;
        self.number_from(first)
    }

    fn number_from(&mut self, first: u8) -> Parsed<u64> {
        Ok(match first {
            0x00..=0x3f => first.into(),
            0x40..=0x7f => u16::from_be_bytes([first & 0x3f, self.u8()?]).into(),
            prefix::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Problem::Malformed("a length has an unknown encoding")),
        })
    }

    /// An ID as two numbers.
    pub fn id(&mut self) -> Parsed<Id> {
        Ok(Id::new(self.number()?, self.number()?))
    }

    /// An ID as sixteen bytes.
    pub fn raw_id(&mut self) -> Parsed<Id> {
        self.array().map(id_of)
    }

    /// Replaces `out` with the next string.
    pub fn string(&mut self, out: &mut Vec<u8>) -> Parsed<()> {
        out.clear();
        let number: i32 = match self.u8()? {
            prefix::INTEGER_8 => i8::from_le_bytes(self.array()?).into(),
            prefix::INTEGER_16 => i16::from_le_bytes(self.array()?).into(),
            prefix::INTEGER_32 => i32::from_le_bytes(self.array()?),
            prefix::COMPRESSED => return self.compressed_string(out),
            first => {
                let len = self.number_from(first)?;
                if !self.wants(len)? {
                    return self.pass(len, |_| {});
                }
                return self.pass(len, |bytes| out.extend_from_slice(bytes));
            }
        };
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        Ok(())
    }

    fn compressed_string(&mut self, out: &mut Vec<u8>) -> Parsed<()> {
        let (stored, len) = (self.number()?, self.number()?);
        if !self.wants(len.max(stored))? {
            return self.pass(stored, |_| {});
        }
        let mut compressed = std::mem::take(&mut self.compressed);
        compressed.clear();
        self.pass(stored, |bytes| compressed.extend_from_slice(bytes))?;
        lzf::expand(&compressed, len as usize, out)?;
        self.compressed = compressed;
        Ok(())
    }

    /// Whether a string of `len` bytes is to be kept.
    fn wants(&mut self, len: u64) -> Parsed<bool> {
        if !self.is_skipping && len > MAX_STRING_BYTES {
            self.refuse(Unsupported::Limit("it has a string of over 1 GiB".into()));
        }
        if !self.is_skipping {
            self.room = self.room.checked_sub(len).ok_or(Problem::TooLarge)?;
        }
        Ok(!self.is_skipping)
    }

    pub fn name(&mut self) -> Parsed<Name> {
        let mut bytes = Vec::new();
        self.string(&mut bytes).map(|()| Name::new(bytes))
    }

    /// Passes over the next string, even if others are kept.
    pub fn skip_string(&mut self) -> Parsed<()> {
        let was_skipping = std::mem::replace(&mut self.is_skipping, true);
        let skipped = self.string(&mut Vec::new());
        self.is_skipping = was_skipping;
        skipped
    }
}

pub(super) fn id_of(bytes: [u8; 16]) -> Id {
    let wide = u128::from_be_bytes(bytes);
    Id::new((wide >> 64) as u64, wide as u64)
}
