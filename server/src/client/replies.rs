//! CLIENT REPLY: which of a connection's replies are sent.
//!
//! A muted request runs like any other, and its reply is then dropped. The connection still waits
//! for its commits before it reads more, so it cannot run ahead of the disk.

use crate::protocol::reply::{BUFFER_BYTES, Reply, ReplyPosition};
use crate::resp::Encoder;

/// What happens to the replies of the requests after the current one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyMode {
    #[default]
    On,
    Off,
    SkipNext,
}

#[derive(Default)]
pub struct Replies {
    pub mode: ReplyMode,
    /// Whether the current request's reply is dropped.
    pub is_muted: bool,
    /// What the current request must send although it is muted.
    pushes: Encoder,
    /// How much has been dropped since this last had the connection wait for its commits.
    dropped_bytes: usize,
}

impl Replies {
    #[inline]
    pub fn are_all_sent(&self) -> bool {
        !self.is_muted && self.mode == ReplyMode::On
    }

    /// Where a handler writes a push, which is never muted.
    pub fn for_pushes<'a>(&'a mut self, reply: &'a mut Reply) -> &'a mut Encoder {
        if !self.is_muted {
            return reply;
        }
        self.pushes.set_protocol(reply.protocol());
        &mut self.pushes
    }

    /// Takes back what a request has written since `start`, unless it has turned replies on.
    #[cold]
    pub fn drop_reply(&mut self, reply: &mut Reply, start: ReplyPosition) {
        if self.is_muted {
            let written_bytes = reply.memory_bytes();
            reply.rewind(start);
            self.dropped_bytes += written_bytes - reply.memory_bytes();
            reply.raw(std::mem::take(&mut self.pushes).as_bytes());
        }
    }

    /// Call between requests. Says whether the dropped replies would have filled the buffer, so
    /// that the connection must wait for its commits as if it had to send them.
    #[cold]
    pub fn advance(&mut self) -> bool {
        self.is_muted = self.mode != ReplyMode::On;
        if self.mode == ReplyMode::SkipNext {
            self.mode = ReplyMode::On;
        }
        let is_full = self.dropped_bytes >= BUFFER_BYTES;
        if is_full {
            self.dropped_bytes = 0;
        }
        is_full
    }

    /// What RESET does. As in Redis, its own reply is sent after OFF, but not after SKIP.
    pub fn reset(&mut self) {
        self.is_muted &= self.mode != ReplyMode::Off;
        self.mode = ReplyMode::On;
    }
}
