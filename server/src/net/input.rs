//! Bytes that have arrived and are not yet executed.

use std::io;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt};

/// A connection's buffers over this size are freed as soon as they are empty.
pub(super) const BUSY_BUFFER_BYTES: usize = 4 << 20;
const SMALLEST_READ_BYTES: usize = 4 << 10;
const LARGEST_READ_BYTES: usize = 256 << 10;

pub struct Input {
    bytes: Vec<u8>,
    /// How many of them have been executed.
    consumed: usize,
    /// The room to offer the next read; it grows while reads fill it.
    read_bytes: usize,
    /// Whether bytes have arrived that the decoder has not seen.
    pub is_fresh: bool,
    /// Whether the client has closed its side.
    pub has_ended: bool,
}

impl Input {
    pub fn new() -> Self {
        Self {
            bytes: Vec::new(),
            consumed: 0,
            read_bytes: SMALLEST_READ_BYTES,
            is_fresh: false,
            has_ended: false,
        }
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.compact();
        self.bytes.extend_from_slice(bytes);
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Makes the next read as small as the first, so that an unauthenticated client cannot grow the
    /// buffer.
    pub fn read_little(&mut self) {
        self.read_bytes = SMALLEST_READ_BYTES;
    }

    /// Frees all the memory that unread bytes do not need.
    pub fn shrink(&mut self) {
        self.compact();
        self.read_little();
        self.bytes.shrink_to(SMALLEST_READ_BYTES);
    }

    /// Reads once, and returns how many bytes came.
    pub fn poll_read(
        &mut self,
        socket: &mut (impl AsyncRead + Unpin),
        context: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        // Compact only when it moves no more bytes than were consumed. Otherwise a long backlog
        // would be copied over and over, at quadratic cost.
        if self.consumed >= self.unread().len() {
            self.compact();
        }
        if self.bytes.try_reserve(self.read_bytes).is_err() {
            return Poll::Ready(Err(io::ErrorKind::OutOfMemory.into()));
        }
        let received = ready!(pin!(socket.read_buf(&mut self.bytes)).poll(context))?;
        if received >= self.read_bytes {
            self.read_bytes = (4 * self.read_bytes).min(LARGEST_READ_BYTES);
        }
        self.is_fresh |= received > 0;
        self.has_ended = received == 0;
        Poll::Ready(Ok(received))
    }

    fn compact(&mut self) {
        self.bytes.drain(..self.consumed);
        self.consumed = 0;
    }
}
