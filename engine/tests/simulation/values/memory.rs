//! The limit on the values' memory. The model knows no sizes, so it goes by the store's own
//! figure, and checks that the limit refuses what it must and nothing else.

use thalweg::Error;

use super::ValueOp;
use crate::execute::{Failure, Outcome};
use crate::op::Op;
use crate::process::Process;

impl Process {
    pub fn is_over_memory_limit(&self) -> bool {
        self.settings.max_value_bytes.is_some_and(|limit| self.store.stats().value_bytes > limit)
    }

    /// Says whether `op` was refused for lack of memory, in which case it has changed nothing.
    pub fn check_memory_limit(&mut self, op: &Op, outcome: &Outcome, in_transaction: bool) -> bool {
        let steps = if let Op::Batch(steps) = op { steps } else { std::slice::from_ref(op) };
        let has = |is_so: fn(&ValueOp) -> bool| {
            steps.iter().any(|step| matches!(step, Op::Value(_, op) if is_so(op)))
        };
        let is_refused = matches!(outcome, Err(Failure::Fault(Error::OutOfMemory)));
        if is_refused {
            let is_fair = self.is_over_memory_limit() && has(|op| !op.needs_no_memory());
            assert!(is_fair || self.is_over(), "{op:?} lacks no memory");
            self.world.tally.refusals_for_memory += 1;
        } else if self.was_over_memory_limit && !in_transaction && !self.owes_expiry {
            assert!(outcome.is_err() || !has(ValueOp::grows), "{op:?} went past the limit");
        }
        is_refused
    }
}
