//! Where earlier trims of acknowledged entries got to, so that the next need not scan from the
//! start.

use std::collections::BTreeSet;

use crate::types::Id;

/// Every live entry below `floor` is either still pending or listed in `freed`.
#[derive(Debug, Default)]
pub(crate) struct AckedScan {
    pub floor: Id,
    /// Each was pending when a trim passed it, so this never outgrows what the groups had pending.
    pub freed: BTreeSet<Id>,
}

/// How far one trim gets.
#[derive(Debug, Clone, Copy)]
pub(crate) struct AckedProgress {
    pub floor: Id,
    /// How many of the lowest freed IDs it has dealt with.
    pub settled: usize,
}

impl AckedScan {
    /// Notes that a group no longer has these IDs pending.
    pub(super) fn note_freed(&mut self, ids: impl Iterator<Item = Id>) {
        self.freed.extend(ids.filter(|id| *id < self.floor));
    }

    pub(super) fn advance(&mut self, progress: AckedProgress) {
        self.floor = progress.floor;
        (0..progress.settled).for_each(|_| _ = self.freed.pop_first());
    }

    /// Forgets what it knows from `id` on, because new entries may be given those IDs.
    pub(super) fn rewind(&mut self, id: Id) {
        self.floor = self.floor.min(id);
        self.freed.split_off(&self.floor);
    }
}
