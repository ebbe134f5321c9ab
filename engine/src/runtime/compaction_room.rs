//! The free space that compaction needs: it must copy a segment's live entries before it can unlink
//! the segment.
//!
//! Appends leave that much free, but another program may take it. So on a disk that is getting
//! full it is held in a file. On a roomy disk it is not, since it adds up to an eighth to a store.

use std::sync::atomic::Ordering::Relaxed;

use super::core::Core;
use crate::compaction::Job;

/// The room is held once the disk has less free than this many segments of the largest size, and
/// until it has twice that.
const LOW_SEGMENTS: u64 = 16;

impl Core {
    /// The free space, less what the next checkpoint cannot do without.
    pub(super) fn room_to_compact(&self) -> u64 {
        let admission = &self.services.admission;
        let unstored = admission.unstored_bytes(&self.shared.lock().state, self.log());
        let needed = unstored + self.config.sizes.log_file / 64;
        admission.free_bytes.load(Relaxed).saturating_sub(needed)
    }

    /// Gives up reserves if the job fits only with those, since the job frees more than it takes.
    pub(super) fn find_room_for(&self, job: &Job) -> bool {
        let reserves = &self.log().ring.reserves;
        let shortfall = || {
            self.measure_free_space();
            job.live_bytes.saturating_sub(self.room_to_compact())
        };
        // The checkpoint that adopts the result needs the other half.
        let borrowed = reserves.checkpoint_bytes() / 2;
        if (1..=reserves.compaction_bytes() + borrowed).contains(&shortfall()) {
            reserves.release_for_compaction();
        }
        if (1..=borrowed).contains(&shortfall()) {
            reserves.release_for_checkpoint();
        }
        shortfall() == 0
    }

    /// Sizes the reserve for half of the largest segment. The caller has the compactor's lock, or
    /// this could take back the room that a job has just been given.
    pub(super) fn hold_room_to_compact(&self) {
        let (reserves, admission) = (&self.log().ring.reserves, &self.services.admission);
        let (wanted, spare) = {
            let state = &self.shared.lock().state;
            let largest = state.files.largest_segment.min(state.totals.segments);
            (largest / 2, admission.spare_bytes(state, self.log()))
        };
        let (held, low) =
            (reserves.compaction_bytes(), LOW_SEGMENTS * self.config.sizes.segment_max);
        let free = admission.free_bytes.load(Relaxed).saturating_add(held);
        let affordable = wanted.min(held + spare.saturating_sub(admission.disk_margin()));
        if free > 2 * low || held > 2 * wanted {
            reserves.release_for_compaction();
        } else if free < low && affordable > held.max(reserves.checkpoint_bytes() / 2) {
            reserves.hold_for_compaction(affordable);
        }
        if reserves.compaction_bytes() != held {
            self.measure_free_space();
        }
    }
}
