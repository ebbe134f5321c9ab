//! Gathers a store's statistics.

use std::sync::atomic::Ordering::Relaxed;

use super::core::Core;
use crate::ops::Services;
use crate::types::Stats;

impl Core {
    pub fn stats(&self) -> Stats {
        let Services { log, blocks, admission, .. } = &self.services;
        let shared = self.shared.lock();
        let mut stats = Stats {
            streams: shared.state.object_count(),
            values: shared.state.values.len(),
            value_bytes: shared.state.values.bytes(),
            redriven_bytes: shared.state.redriven_bytes(),
            checkpoints: shared.checkpoints.timing,
            last_checkpoint: shared.checkpoints.last_completed,
            last_backup: shared.last_backup,
            checkpoint_failing: shared.checkpoints.is_failing,
            compacting: shared.compactions.is_running,
            compactions: shared.compactions.segments,
            compaction_written_bytes: shared.compactions.written_bytes,
            compaction_freed_bytes: shared.compactions.freed_bytes,
            journal_bytes: shared.checkpoints.journal_bytes,
            segment_bytes: shared.state.totals.segments,
            replay_bytes: log
                .written()
                .position
                .saturating_sub(admission.replay_from.load(Relaxed)),
            free_bytes: admission.free_bytes.load(Relaxed),
            disk_full: admission.is_disk_full(&shared.state, log),
            ..Stats::default()
        };
        shared.volatile.report(&mut stats);
        log.report(&mut stats);
        blocks.report(&mut stats);
        stats
    }
}
