//! How much work a background job may do in one *turn*, which is one bounded hold of the state
//! lock.

/// Work is counted, not timed, so that a simulation repeats exactly.
/// The unit is the handling of one pending row, about 20 ns.
#[derive(Debug)]
pub(crate) struct Budget(u64);

impl Budget {
    /// The cost of visiting an object, which is mostly CPU cache misses.
    pub const OBJECT: u64 = 32;
    /// The cost of any other record.
    pub const RECORD: u64 = 8;

    /// The cost of copying this many bytes into a record.
    pub fn of_bytes(bytes: u64) -> u64 {
        bytes / 32
    }

    pub fn new(units: u64) -> Self {
        Self(units)
    }

    pub fn unlimited() -> Self {
        Self(u64::MAX)
    }

    pub fn add(&mut self, units: u64) {
        self.0 = self.0.saturating_add(units);
    }

    pub fn spend(&mut self, units: u64) {
        self.0 = self.0.saturating_sub(units);
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }

    /// Spends `units` and returns true, unless the budget is already used up. The last step may
    /// overspend, which guarantees that every turn makes progress.
    pub fn try_spend(&mut self, units: u64) -> bool {
        let has_any = !self.is_spent();
        self.spend(units);
        has_any
    }

    /// Pays for as many as it can of `count` steps that cost `units` each, and returns how
    /// many.
    pub fn spend_on(&mut self, count: usize, units: u64) -> usize {
        let count = (count as u64).min(self.0.div_ceil(units));
        self.spend(count.saturating_mul(units));
        count as usize
    }
}
