//! Steps of the wall clock, in both directions, while the store runs.

use thalweg::Store;

use crate::Chance;
use crate::disk::Phase;
use crate::process::Process;

const YEAR: i64 = 365 * 86_400_000;
/// The engine takes a smaller step for drift. No run lasts until it believes a larger one ahead.
const TOLERANCE: i64 = 1000;

impl Process {
    pub fn step_clock(&mut self) {
        let lead = self.model.clock_lead.cast_signed();
        let is_put_right = lead > 0 && !self.world.random.one_in(3);
        let by = match self.world.random.pick(&[-1, -30, -3000, -100_000, 5000, YEAR, YEAR, YEAR]) {
            _ if is_put_right => -lead,
            by if self.model.now.cast_signed() + by < 100_000 => -by,
            by => by,
        };
        self.readers.dismiss_group_readers();
        if by < 0 {
            // Expiries are made durable first. Otherwise a stream may rightly come back.
            self.keep_house();
            if self.is_over() || self.owes_expiry || !self.make_durable(Phase::Sync, Store::sync) {
                return;
            }
            self.world.clock_stepped_back |= by != -YEAR;
            self.world.tally.clock_steps_back += 1;
        } else {
            self.world.tally.clock_steps_ahead += 1;
        }
        self.world.clock.step(by);
        self.model.clock_lead = if lead + by > TOLERANCE { (lead + by).cast_unsigned() } else { 0 };
        self.follow_clock();
        if by.abs() > TOLERANCE || (lead > 0 && self.model.clock_lead == 0) {
            self.model.restart_idle_times();
        }
        self.keep_house();
    }
}
