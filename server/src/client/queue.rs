//! The commands between MULTI and EXEC.

use std::sync::Arc;

use crate::resp::{Args, OwnedArgs};

/// Commands that wait for EXEC.
#[derive(Default)]
pub struct Transaction {
    pub queue: Queue,
    /// Whether a command was refused, so that EXEC must fail.
    pub is_aborted: bool,
}

impl Transaction {
    pub fn abort(&mut self) {
        *self = Self { is_aborted: true, ..Self::default() };
    }
}

/// The commands' arguments lie end to end, so that queueing one seldom allocates.
#[derive(Default)]
pub struct Queue {
    args: OwnedArgs,
    commands: Vec<Slot>,
    memory_bytes: usize,
}

struct Slot {
    id: usize,
    first_arg: usize,
    args: usize,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Queued<'a> {
    /// The command's number in the table.
    pub id: usize,
    pub args: Args<'a>,
    /// The sum of the arguments' lengths.
    pub bytes: usize,
}

impl Queue {
    /// Adds a command, unless the queue would then take more than `limit_bytes`.
    #[inline]
    #[must_use]
    pub fn push(&mut self, id: usize, args: Args<'_>, limit_bytes: usize) -> bool {
        let bytes = args.total_bytes();
        let memory_bytes = self.memory_bytes + OwnedArgs::overhead_bytes(args.len()) + bytes;
        if memory_bytes > limit_bytes {
            return false;
        }
        self.commands.push(Slot { id, first_arg: self.args.args().len(), args: args.len(), bytes });
        self.args.extend(args);
        self.memory_bytes = memory_bytes;
        true
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Queued<'_>> + Clone {
        self.iter_from(0)
    }

    #[inline]
    pub fn iter_from(&self, index: usize) -> impl Iterator<Item = Queued<'_>> + Clone {
        let all = self.args.args();
        self.commands.get(index..).unwrap_or_default().iter().map(move |slot| Queued {
            id: slot.id,
            args: all.skip(slot.first_arg).take(slot.args),
            bytes: slot.bytes,
        })
    }
}

/// The queue that EXEC is running.
pub struct Execution {
    /// Shared, so that a command's arguments can be lent while it changes the client.
    pub queue: Arc<Queue>,
    /// The index of the first command that is not done.
    pub next: usize,
}

impl From<Queue> for Execution {
    fn from(queue: Queue) -> Self {
        Self { queue: Arc::new(queue), next: 0 }
    }
}
