//! The limit on the memory that the replies of one EXEC take.
//!
//! No reply can leave before the transaction's commit, so all of them are in memory at once. The
//! limit must never split a transaction that writes: if a read were skipped and the trim after it
//! committed, the client would lose entries that it had not seen. Such a transaction is aborted
//! while it has changed nothing, and once it may have, it runs to its end.

use crate::protocol::error::CommandError;
use crate::protocol::reply::{Reply, ReplyPosition};
use crate::protocol::spec::{Flag, Spec};

pub struct ReplyLimit {
    bytes: usize,
    /// Where EXEC's reply starts, and the memory of the replies before it.
    start: ReplyPosition,
    earlier_bytes: usize,
    has_writes: bool,
}

/// What EXEC does with its next command.
pub enum Verdict {
    Run,
    /// Run it and all that follow, because the transaction can no longer be taken back.
    RunToEnd,
    /// Send this error in place of its reply. Only a transaction without writes gets this.
    Refuse(CommandError),
    /// Replace the whole reply, which starts at this position, with this error.
    Abort(ReplyPosition, CommandError),
}

impl ReplyLimit {
    /// Call this before any of EXEC's reply is written.
    pub fn new(bytes: usize, reply: &Reply, has_writes: bool) -> Self {
        Self { bytes, start: reply.position(), earlier_bytes: reply.memory_bytes(), has_writes }
    }

    #[inline]
    pub fn judge(&self, next: &Spec, reply: &Reply) -> Verdict {
        if !next.has_long_reply {
            // Commands such as SELECT and PUBLISH are not writes, but cannot be taken back either.
            let is_final = self.has_writes && !next.has(Flag::ReadOnly);
            return if is_final { Verdict::RunToEnd } else { Verdict::Run };
        }
        if reply.memory_bytes() <= self.earlier_bytes.saturating_add(self.bytes) {
            return Verdict::Run;
        }
        let error = CommandError::formatted(format!(
            "ERR transaction's replies too large: the limit is {} bytes \
             (max-transaction-reply-bytes)",
            self.bytes
        ));
        if self.has_writes {
            Verdict::Abort(self.start, error.aborting_exec())
        } else {
            Verdict::Refuse(error)
        }
    }
}
