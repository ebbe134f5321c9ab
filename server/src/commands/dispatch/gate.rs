//! The gate, which lets network threads through one at a time where that is quicker or is needed
//! for order.
//!
//! The engine runs one transaction at a time, and most last microseconds. Waiting here for one to
//! end is far cheaper than `WouldBlock` and a trip to the pool. Only network threads hold the gate,
//! and never across a wait, so it delays no one by more than sharing a thread would.

use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::{Executor, Progress, Stage};
use crate::commands::table::CommandRow;
use crate::resp::Args;

static GATE: Mutex<()> = Mutex::new(());

impl Executor {
    /// A monitor's lines and `keymiss` events are made after their command has left the engine, so
    /// while anyone wants them, every command needs the gate to keep them in order.
    #[inline]
    pub(super) fn needs_gate(&self, row: &CommandRow) -> bool {
        matches!(row.name, "exec" | "eval" | "evalsha" | "eval_ro" | "evalsha_ro")
            || self.server.monitors.are_watching()
            || self.client.settings.notifies_misses
    }

    pub(super) fn enter_gate(&mut self) -> Option<MutexGuard<'static, ()>> {
        if !self.client.on_network_thread {
            return None;
        }
        GATE.try_lock().or_else(|| {
            let gate = GATE.lock();
            // The wait is no part of the command's time.
            self.clock = Instant::now();
            Some(gate)
        })
    }

    /// Call before moving a command that would block to the pool. It may only have met a key of the
    /// transaction that another network thread is running.
    #[cold]
    pub(super) fn retry_behind_gate(&mut self, args: Args<'_>) -> Progress {
        let may_help = GATE.is_locked();
        match self.unfinished.take_if(|call| may_help && matches!(call.stage, Stage::Run)) {
            Some(call) => {
                let _gate = self.enter_gate();
                self.advance(call, args)
            }
            None => Progress::NeedsThread,
        }
    }
}
