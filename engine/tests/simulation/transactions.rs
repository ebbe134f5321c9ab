//! Transactions in trouble: cut short by a panic, or run while no checkpoint succeeds.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use thalweg::{Error, NewId};

use crate::Chance;
use crate::op::{Append, Fields, Key, Op, StreamOp};
use crate::process::Process;
use crate::world::trace;

/// More than the effects of three appends of 100 bytes, with any trouble that they meet.
const TRANSACTION_BYTES: u64 = 2048;

impl Process {
    /// The history gets nothing of the transaction, so no recovery may show any of it.
    pub fn panic_in_transaction(&mut self) {
        trace!(self.world, "a panic in the transaction");
        let (before, (session, model)) = (self.sequence(), self.transaction.take().unwrap());
        let unwound = catch_unwind(AssertUnwindSafe(move || {
            let _session = session;
            // Unlike `panic!`, this prints nothing.
            resume_unwind(Box::new(()))
        }));
        assert!(unwound.is_err());
        assert_eq!(self.sequence(), before, "a panic made a commit");
        match self.store.session().stream("unused").exists() {
            Err(Error::Failed(_)) => {
                self.has_panicked = true;
                self.world.tally.panics += 1;
            }
            // It had no effect to commit, but may have seen a consumer.
            outcome => {
                outcome.unwrap();
                self.model = model;
                self.check_everything();
            }
        }
    }

    /// Appends in transactions until they are refused. The log must keep to its limit.
    pub fn transact_without_checkpoints(&mut self) {
        self.readers.dismiss_all();
        let (file, limit) = self.world.log_sizes;
        // Besides one transaction, the first file may be partly released and the last unused.
        let most = self.store.stats().log_bytes + limit + 2 * file + TRANSACTION_BYTES;
        self.world.disk.machine().faults.fails_checkpoints = true;
        for seed in 0..100 {
            self.begin(true);
            if self.transaction.is_none() {
                break;
            }
            let append = Append {
                fields: Fields { seed, bytes: 100 },
                id: NewId::Auto,
                existing_only: false,
                trim: None,
                idempotency: None,
                appended_at: None,
            };
            let before = self.sequence();
            for _ in 0..self.world.random.pick(&[1, 3]) {
                let op = Op::Stream(Key(0, "a"), StreamOp::Append(append.clone()));
                self.run_in_transaction(&op, true);
            }
            self.end_transaction(true);
            let stats = self.store.stats();
            assert!(stats.log_bytes <= most, "the log has grown to {} bytes", stats.log_bytes);
            if self.sequence() == before || self.is_over() {
                self.world.tally.transactions_without_room += u64::from(stats.checkpoint_failing);
                break;
            }
        }
        self.world.disk.machine().faults.fails_checkpoints = false;
    }
}
