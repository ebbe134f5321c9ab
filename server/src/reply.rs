//! A connection's unsent replies: encoded bytes, with gaps where a reply is
//! too long to hold or needs the disk.

use std::ops::{Deref, DerefMut};

use crate::error::CommandResult;
use crate::resp::{Encoder, Protocol};

/// How much is encoded ahead of the socket. Past this, a long reply is
/// streamed and a pipeline pauses until the client has read.
pub const BUFFER_BYTES: usize = 1 << 20;

/// A run of values, such as a range's entries, that is encoded on demand.
pub trait LongReply: Send + 'static {
    /// Whether the rest can be written without touching the disk.
    fn is_resident(&self) -> bool;

    /// Finds any damage in the rest, while it can still be an ordinary error.
    fn verify(&mut self) -> CommandResult;

    /// Writes the next value. Returns false, having written nothing, at the end.
    fn write_next(&mut self, out: &mut Encoder) -> CommandResult<bool>;
}

/// The part of a long reply that was not written in place.
pub struct Gap {
    /// Where it belongs among the encoded bytes.
    pub offset: usize,
    pub protocol: Protocol,
    source: Box<dyn LongReply>,
}

impl Gap {
    /// Encodes values until `out` holds `bytes`, and says whether any may be
    /// left. May read the disk.
    pub fn fill(&mut self, out: &mut Encoder, bytes: usize) -> CommandResult<bool> {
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
pub struct Mark {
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
    /// A short, resident run is encoded at once. Any other is verified before
    /// the command counts as done, and streamed when its turn comes.
    pub fn long(&mut self, mut source: impl LongReply) -> CommandResult {
        if !source.is_resident() || fill(&mut source, &mut self.encoder, BUFFER_BYTES)? {
            self.gaps.push(Gap {
                offset: self.encoder.len(),
                protocol: self.encoder.protocol(),
                source: Box::new(source),
            });
        }
        Ok(())
    }

    /// The reply to a HELP subcommand, which adds its own entry to `lines`.
    pub fn help(&mut self, command: &str, lines: &[&str]) {
        self.array(lines.len() + 3);
        self.status(format!("{command} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
        for line in lines.iter().chain(&["HELP", "    Print this help."]) {
            self.status(line);
        }
    }

    pub fn mark(&self) -> Mark {
        Mark { bytes: self.encoder.len(), gaps: self.gaps.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.encoder.truncate(mark.bytes);
        self.gaps.truncate(mark.gaps);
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
        let between_gaps = self.as_bytes()[start..].to_vec();
        self.encoder.truncate(start);
        let mut copied = 0;
        for mut gap in gaps {
            self.encoder.raw(&between_gaps[copied..gap.offset - start]);
            copied = gap.offset - start;
            if gap.fill(&mut self.encoder, BUFFER_BYTES)? {
                gap.source.verify()?;
                gap.offset = self.encoder.len();
                self.gaps.push(gap);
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

    pub fn take_gaps(&mut self) -> Vec<Gap> {
        self.verified = 0;
        std::mem::take(&mut self.gaps)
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
    use crate::error::CommandError;

    /// Integers that are on disk, and perhaps damaged there.
    struct Stored {
        values: Range<i64>,
        damaged: bool,
    }

    impl LongReply for Stored {
        fn is_resident(&self) -> bool {
            false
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
        assert!(reply.take_gaps().is_empty());
    }

    #[test]
    fn a_long_gap_stays_open_past_the_buffer() {
        let mut reply = Reply::default();
        reply.long(sound(0..i64::MAX)).unwrap();
        reply.ok();
        reply.verify().unwrap();
        assert!(reply.is_verified() && reply.len() < BUFFER_BYTES + 32);
        let offset = reply.take_gaps()[0].offset;
        assert_eq!(&reply.as_bytes()[offset..], b"+OK\r\n");
    }

    #[test]
    fn damage_past_the_buffer_fails_only_its_command() {
        let mut reply = Reply::default();
        reply.ok();
        let (mark, values, damaged) = (reply.mark(), 0..i64::MAX, true);
        reply.long(Stored { values, damaged }).unwrap();
        assert!(reply.verify().is_err());
        reply.rewind(mark);
        assert!(reply.is_verified() && !reply.is_full());
        assert_eq!(reply.as_bytes(), b"+OK\r\n");
    }
}
