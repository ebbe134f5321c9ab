//! The writes of a pipeline, under one hold of the state lock.

use crate::api::{Database, Session};
use crate::ops::Run;

impl Database {
    /// Empties `run`, so that it takes writes to this database.
    pub fn begin_run(&self, run: &mut Run) {
        run.reset(self.index);
    }
}

impl Session {
    /// Makes the run's writes in order, each as the call that it stands for would. It never waits
    /// for anything but the lock: it ends before a write that would, and if the store has stopped
    /// there are no outcomes at all. Make the first write without one by its own call, which then
    /// waits or gives the error.
    pub fn write_run(&self, run: &mut Run) {
        run.forget_outcomes();
        if self.session.run(|op| op.write_run(run)).is_err() {
            run.forget_outcomes();
        }
    }
}
