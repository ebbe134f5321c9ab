//! The source's bytes, as the thread that applies them waits for them.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::error::LinkError;
use super::handshake::MAX_LINE_BYTES;
use super::link::Link;
use crate::state::Server;

/// How soon a store without room is tried again.
const STALL_TIME: Duration = Duration::from_millis(250);

/// Says when the work for one store must end.
#[derive(Clone)]
pub struct Watch {
    pub server: Arc<Server>,
    pub store_changes: u64,
}

impl Watch {
    /// Whether the store has gone, or is about to.
    pub fn is_over(&self) -> bool {
        self.server.following.store_changes() != self.store_changes
            || self.server.shutdown.is_requested()
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_over() || self.server.following.has_orders()
    }

    /// Reports that the store cannot be written, and waits a little, unless that is of no use.
    pub fn stall(&self, error: thalweg::Error) -> Result<(), LinkError> {
        use thalweg::Error::{Damaged, DiskFull, Io};
        if !matches!(error, DiskFull | Io { .. } | Damaged(_)) {
            return Err(error.into());
        }
        if self.server.following.link().problem.replace(error.to_string()).is_none() {
            tracing::error!("following is paused: {error}");
        }
        thread::sleep(STALL_TIME);
        if self.is_over() { Err(LinkError::Interrupted) } else { Ok(()) }
    }

    pub fn end_stall(&self) {
        if self.server.following.link().problem.take().is_some() {
            tracing::info!("following goes on");
        }
    }
}

pub struct Input {
    pub link: Link,
    watch: Watch,
    piece: Vec<u8>,
    /// How much of that piece has been consumed, and how much of all.
    start: usize,
    pub consumed: u64,
    /// Why nothing more will come. Reads that meet the end give no more detail than that.
    end: Option<LinkError>,
}

impl Input {
    pub fn new(link: Link, watch: Watch) -> Self {
        Self { link, watch, piece: Vec::new(), start: 0, consumed: 0, end: None }
    }

    /// The bytes that have arrived, if any.
    pub fn available(&mut self) -> io::Result<&[u8]> {
        if self.start == self.piece.len() {
            (self.piece, self.start) = (self.link.spool.take()?.unwrap_or_default(), 0);
        }
        Ok(&self.piece[self.start..])
    }

    /// Waits for bytes. There are none once the link has ended and all has been consumed.
    fn wait(&mut self) -> io::Result<()> {
        loop {
            if self.watch.is_interrupted() {
                self.link.hang_up();
            }
            // This comes first, so that nothing can be spooled between the two looks.
            self.end = self.end.take().or_else(|| self.link.take_end());
            if !self.available()?.is_empty() || self.end.is_some() {
                return Ok(());
            }
            thread::park();
        }
    }

    /// Whether a read has met the end.
    pub fn has_run_out(&self) -> bool {
        self.end.is_some() && self.piece.is_empty()
    }

    /// Why the bytes have run out.
    pub fn take_end(&mut self) -> LinkError {
        self.end.take().unwrap_or(LinkError::Closed)
    }

    /// The next line that is not empty. A master sends empty ones while it writes a snapshot.
    pub fn line(&mut self) -> Result<Vec<u8>, LinkError> {
        loop {
            let mut line = Vec::new();
            self.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)?;
            match line.trim_ascii_end() {
                _ if line.len() == MAX_LINE_BYTES => return Err(LinkError::NotRedis),
                _ if !line.ends_with(b"\n") => return Err(self.take_end()),
                [] => {}
                text => return Ok(text.to_vec()),
            }
        }
    }
}

impl BufRead for Input {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.piece.len() {
            self.wait()?;
        }
        Ok(&self.piece[self.start..])
    }

    #[inline]
    fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.consumed += bytes as u64;
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}
