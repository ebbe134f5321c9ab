//! A connection's receive buffer.

use std::io::{self, Read};

use anyhow::Result;

use super::scanner::{Reply, Scanner};

/// Small, because thousands of connections may be open.
const FIRST_BYTES: usize = 4 << 10;
const USUAL_MOST_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    scanner: Scanner,
}

impl Inbox {
    /// Reads once, and says whether the socket may hold more.
    pub fn fill(&mut self, mut socket: impl Read) -> io::Result<bool> {
        let was_full = self.end == self.bytes.len();
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.bytes.len() || was_full && self.bytes.len() < USUAL_MOST_BYTES {
            self.bytes.resize((self.bytes.len() * 2).max(FIRST_BYTES), 0);
        }
        match socket.read(&mut self.bytes[self.end..])? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server hung up")),
            read => {
                self.end += read;
                Ok(self.end == self.bytes.len())
            }
        }
    }

    /// Scans on, and says whether [`Self::reply`] is now a whole new reply.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        let mut input = &self.bytes[self.start..self.end];
        let complete = self.scanner.scan(&mut input)?;
        self.start = self.end - input.len();
        Ok(complete)
    }

    /// The same, and adds the bytes that it scanned to `copy`.
    pub fn advance_copying(&mut self, copy: &mut Vec<u8>) -> Result<bool> {
        let from = self.start;
        let complete = self.advance()?;
        copy.extend_from_slice(&self.bytes[from..self.start]);
        Ok(complete)
    }

    pub fn reply(&self) -> &Reply {
        &self.scanner.reply
    }

    pub fn keep_texts(&mut self, keep: bool) {
        self.scanner.keeps_texts = keep;
    }
}
