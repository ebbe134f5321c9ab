//! A connection's unsent replies: encoded bytes, with gaps. A gap stands for values that are too
//! many to hold in memory, or that must be read from disk. They are encoded only when the socket is
//! ready for them.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use super::error::CommandResult;
use crate::resp::{Encoder, Protocol};

/// How much is encoded ahead of the socket. Past this, a long reply is
/// streamed and a pipeline pauses until the client has read.
pub const BUFFER_BYTES: usize = 1 << 20;
/// A value of up to this length takes less memory in the buffer than in a gap.
pub const SHORT_BYTES: usize = 200;

/// A run of values, such as a range's entries, that is encoded on demand.
pub trait LongReply: Send + 'static {
    /// Whether the rest can be written without touching the disk.
    fn is_resident(&self) -> bool;

    /// The heap memory that it holds until it is written.
    fn memory_bytes(&self) -> usize;

    /// Checks the remaining values for corruption. This runs before any of the reply is sent, so
    /// that the client can still get an ordinary error.
    fn verify(&mut self) -> CommandResult;

    /// Writes the next value, or a few. Returns false, having written nothing, at the end.
    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool>;
}

/// The part of a long reply that was not written in place.
struct Gap {
    /// Where it belongs among the encoded bytes.
    offset: usize,
    protocol: Protocol,
    /// The memory of this gap and all those before it.
    total_bytes: usize,
    source: Box<dyn LongReply>,
}

impl Gap {
    /// Encodes values until `out` holds `bytes`, and says whether any may be
    /// left. May read the disk.
    fn fill(&mut self, out: &mut Encoder, bytes: usize) -> CommandResult<bool> {
        out.set_protocol(self.protocol);
        fill(&mut *self.source, out, bytes)
    }
}

fn fill<S>(source: &mut S, out: &mut Encoder, bytes: usize) -> CommandResult<bool>
where
    S: LongReply + ?Sized,
{
    while out.len() < bytes {
        if !source.write_next(out)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A position in a [`Reply`], to go back to if a command fails.
#[derive(Clone, Copy, Debug)]
pub struct ReplyPosition {
    bytes: usize,
    gaps: usize,
}

/// What handlers write to. It has every method of [`Encoder`].
#[derive(Default)]
pub struct Reply {
    encoder: Encoder,
    gaps: Vec<Gap>,
    /// How many of the gaps are known to be free of damage.
    verified: usize,
}

impl Reply {
    /// Adds the values of `source`; the caller writes any header first.
    ///
    /// Values that are few and in memory are encoded at once. Otherwise they become a gap, which is
    /// verified before the command counts as done and encoded as it is sent.
    pub fn long(&mut self, mut source: impl LongReply) -> CommandResult {
        if !source.is_resident() || fill(&mut source, &mut self.encoder, BUFFER_BYTES)? {
            self.push_gap(Box::new(source));
        }
        Ok(())
    }

    fn push_gap(&mut self, source: Box<dyn LongReply>) {
        let own_bytes = size_of::<Gap>() + size_of_val(&*source) + source.memory_bytes();
        self.gaps.push(Gap {
            offset: self.encoder.len(),
            protocol: self.encoder.protocol(),
            total_bytes: self.gap_bytes() + own_bytes,
            source,
        });
    }

    fn gap_bytes(&self) -> usize {
        self.gaps.last().map_or(0, |gap| gap.total_bytes)
    }

    /// The encoded bytes, and what the gaps hold.
    pub fn memory_bytes(&self) -> usize {
        self.encoder.len() + self.gap_bytes()
    }

    /// The reply to a HELP subcommand, which adds its own entry to `lines`.
    pub fn help(&mut self, command: &str, lines: &[&str]) {
        self.array(lines.len() + 3);
        self.status(format!("{command} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
        for line in lines.iter().chain(&["HELP", "    Print this help."]) {
            self.status(line);
        }
    }

    pub fn position(&self) -> ReplyPosition {
        ReplyPosition { bytes: self.encoder.len(), gaps: self.gaps.len() }
    }

    pub fn rewind(&mut self, position: ReplyPosition) {
        self.encoder.truncate(position.bytes);
        self.gaps.truncate(position.gaps);
        self.verified = self.verified.min(position.gaps);
    }

    #[inline]
    pub fn is_verified(&self) -> bool {
        self.gaps.len() == self.verified
    }

    /// Makes sure that the last command's gaps can be filled, by encoding what
    /// fits in the buffer and checking the rest. May read the disk.
    pub fn verify(&mut self) -> CommandResult {
        let gaps = self.gaps.split_off(self.verified);
        let start = gaps.first().map_or(self.len(), |gap| gap.offset);
        let between_gaps = self.encoder.split_off(start);
        let mut copied = 0;
        for mut gap in gaps {
            self.encoder.raw(&between_gaps[copied..gap.offset - start]);
            copied = gap.offset - start;
            if gap.fill(&mut self.encoder, BUFFER_BYTES)? {
                gap.source.verify()?;
                self.push_gap(gap.source);
            }
        }
        self.encoder.raw(&between_gaps[copied..]);
        self.verified = self.gaps.len();
        Ok(())
    }

    /// Whether this should be sent before another command runs.
    pub fn is_full(&self) -> bool {
        self.encoder.len() >= BUFFER_BYTES || !self.gaps.is_empty()
    }

    /// Takes everything from the first gap on, and leaves the bytes before it.
    pub fn split_at_gap(&mut self) -> Option<Remainder> {
        let start = self.gaps.first()?.offset;
        let bytes = self.encoder.split_off(start);
        self.verified = 0;
        Some(Remainder { bytes, start, written: 0, gaps: std::mem::take(&mut self.gaps).into() })
    }
}

/// The end of a [`Reply`] with gaps, which is encoded a chunk at a time as it is sent.
pub struct Remainder {
    bytes: Vec<u8>,
    /// Where the bytes began in the reply, which the gaps' offsets count from.
    start: usize,
    /// How many of the bytes have been passed on.
    written: usize,
    gaps: VecDeque<Gap>,
}

impl Remainder {
    /// Adds to `out` until it holds `bytes`, and says whether more may be left. May read the disk.
    pub fn fill(&mut self, out: &mut Encoder, bytes: usize) -> CommandResult<bool> {
        while out.len() < bytes {
            let next_gap =
                self.gaps.front().map_or(self.bytes.len(), |gap| gap.offset - self.start);
            if self.written < next_gap {
                let part = (next_gap - self.written).min(bytes - out.len());
                out.raw(&self.bytes[self.written..][..part]);
                self.written += part;
            } else if let Some(gap) = self.gaps.front_mut() {
                if !gap.fill(out, bytes)? {
                    self.gaps.pop_front();
                }
            } else {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Deref for Reply {
    type Target = Encoder;

    fn deref(&self) -> &Encoder {
        &self.encoder
    }
}

impl DerefMut for Reply {
    fn deref_mut(&mut self) -> &mut Encoder {
        &mut self.encoder
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::protocol::error::CommandError;

    /// Integers that are on disk, and perhaps damaged there.
    struct Stored {
        values: Range<i64>,
        damaged: bool,
    }

    impl LongReply for Stored {
        fn is_resident(&self) -> bool {
            false
        }

        fn memory_bytes(&self) -> usize {
            0
        }

        fn verify(&mut self) -> CommandResult {
            if self.damaged {
                return Err(CommandError::new("ERR damaged"));
            }
            Ok(())
        }

        fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool> {
            Ok(self.values.next().map(|value| out.integer(value)).is_some())
        }
    }

    fn sound(values: Range<i64>) -> Stored {
        let damaged = false;
        Stored { values, damaged }
    }

    #[test]
    fn short_gaps_close_in_order() {
        let mut reply = Reply::default();
        reply.integer(0);
        reply.long(sound(1..3)).unwrap();
        reply.integer(3);
        reply.long(sound(4..5)).unwrap();
        reply.integer(5);
        assert!(!reply.is_verified());
        reply.verify().unwrap();
        assert_eq!(reply.as_bytes(), b":0\r\n:1\r\n:2\r\n:3\r\n:4\r\n:5\r\n");
        assert!(reply.split_at_gap().is_none());
    }

    #[test]
    fn a_long_gap_stays_open_past_the_buffer() {
        let mut reply = Reply::default();
        reply.long(sound(0..200_000)).unwrap();
        reply.ok();
        reply.long(sound(7..8)).unwrap();
        reply.integer(8);
        reply.verify().unwrap();
        assert!(reply.is_verified() && reply.len() < BUFFER_BYTES + 32);
        let mut remainder = reply.split_at_gap().unwrap();
        for chunk_end in (BUFFER_BYTES..).step_by(3) {
            if !remainder.fill(&mut reply, chunk_end).unwrap() {
                break;
            }
        }
        let numbers: String = (0..200_000).map(|value| format!(":{value}\r\n")).collect();
        assert!(reply.as_bytes() == format!("{numbers}+OK\r\n:7\r\n:8\r\n").as_bytes());
    }

    #[test]
    fn damage_past_the_buffer_fails_only_its_command() {
        let mut reply = Reply::default();
        reply.ok();
        let (position, values, damaged) = (reply.position(), 0..i64::MAX, true);
        reply.long(Stored { values, damaged }).unwrap();
        assert!(reply.verify().is_err());
        reply.rewind(position);
        assert!(reply.is_verified() && !reply.is_full());
        assert_eq!(reply.as_bytes(), b"+OK\r\n");
    }
}
