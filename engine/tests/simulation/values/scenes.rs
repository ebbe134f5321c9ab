//! Steps that bring about what random operations seldom do.

use thalweg::collections::End;

use super::{Expiry, Text, VALUE_KEYS, ValueOp};
use crate::Chance;
use crate::op::{Key, Op};
use crate::process::Process;

impl Process {
    /// Starts a compaction of the value journal that one checkpoint cannot finish, so that later
    /// steps change the values, and crash, while their copy is half written.
    pub fn outdate_value_journal(mut self) -> Self {
        let (log_file, disk) = (self.world.log_sizes.0, self.world.disk.clone());
        let (numbers, text) = (0..log_file as u32 / 3, Text { seed: 0, len: None });
        let ballast = match self.world.random.pick(&[0, 1, 2, 3]) {
            0 => ValueOp::PutFields(numbers, text),
            1 => ValueOp::Push(End::Back, numbers),
            2 => ValueOp::AddMembers(numbers),
            _ => ValueOp::PutScores(numbers, 1),
        };
        let [kept, dead, ..] = VALUE_KEYS;
        // With faults, a process would seldom live through so many writes.
        disk.without_faults(|| {
            self.run_deferred(0, &Op::Remove(0, vec![kept]), true);
            self.run_deferred(0, &Op::Value(Key(0, kept), ballast), true);
            let len = (2 * self.store.stats().value_bytes + log_file).min(60 * log_file);
            let text = Text { seed: 0, len: Some(len as usize) };
            let set = ValueOp::Set { text, expiry: Expiry::Never, replaces: true };
            self.run_deferred(0, &Op::Value(Key(0, dead), set), true);
            self.run_deferred(0, &Op::Remove(0, vec![dead]), true);
        });
        if self.is_over() { self } else { self.checkpoint() }
    }

    /// Gives some elements to the key that a pop waits for.
    pub fn feed_pop(&mut self, key: Key, pop: &ValueOp) {
        let numbers = 0..self.world.random.pick(&[1, 2, 8]);
        let op = match pop {
            ValueOp::PopScored(..) => ValueOp::PutScores(numbers, 7),
            _ => ValueOp::Push(End::Front, numbers),
        };
        self.run_deferred(0, &Op::Value(key, op), true);
    }
}
