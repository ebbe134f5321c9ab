//! The section of INFO that describes the store.

use super::report::InfoReport;
use crate::process::clock::unix_seconds;
use crate::protocol::error::CommandResult;

pub fn storage(report: &mut InfoReport<'_>) -> CommandResult {
    let store = report.store;
    report.field("read_only", u8::from(report.ctx.store.is_read_only()));
    report.field("streams", store.streams);
    report.field("values", store.values);
    report.field("commits", store.commits);
    report.field("commit_batches", store.batches);
    report.field("logged_bytes", store.logged_bytes);
    for (name, timing) in [("log_syncs", store.syncs), ("checkpoints", store.checkpoints)] {
        report.field(name, timing.count);
        report.field(format_args!("{name}_total_usec"), timing.total.as_micros());
        report.field(format_args!("{name}_longest_usec"), timing.longest.as_micros());
        report.field(format_args!("{name}_last_usec"), timing.last.as_micros());
    }
    report.field("pipeline_lock_usec", report.ctx.server.stats.run_lock_nanos.get() / 1000);
    report.field("log_sync_running_usec", store.sync_running_for.unwrap_or_default().as_micros());
    report.field("last_checkpoint_time", unix_seconds(store.last_checkpoint));
    report.field("checkpoint_failing", u8::from(store.checkpoint_failing));
    report.field("last_backup_time", unix_seconds(store.last_backup));
    report.field("scheduled_backup_failing", u8::from(report.ctx.server.backups.is_failing()));
    report.field("last_purge_time", unix_seconds(report.ctx.server.last_purge()));
    report.field("replay_bytes", store.replay_bytes);
    report.field("log_bytes", store.log_bytes);
    report.field("segment_bytes", store.segment_bytes);
    report.field("journal_bytes", store.journal_bytes);
    report.field("compacting", u8::from(store.compacting));
    report.field("compactions", store.compactions);
    report.field("compaction_written_bytes", store.compaction_written_bytes);
    report.field("compaction_freed_bytes", store.compaction_freed_bytes);
    report.field("disk_free_bytes", store.free_bytes);
    report.field("disk_full", u8::from(store.disk_full));
    report.field("cache_used_bytes", store.cache_bytes);
    report.field("cache_hits", store.cache_hits);
    report.field("cache_misses", store.cache_misses);
    report.field("dead_letters", store.dead_letters);
    report.field("dead_letters_held", store.dead_letters_held);
    report.field("redriven_bytes", store.redriven_bytes);
    scrubbing(report);
    Ok(())
}

fn scrubbing(report: &mut InfoReport<'_>) {
    let scrub = report.ctx.store.scrub_report();
    report.field("scrubbing", u8::from(scrub.running_since.is_some()));
    report.field("last_scrub_time", unix_seconds(scrub.last_completed));
    report.field("scrub_read_bytes", scrub.read_bytes);
    report.field("scrub_findings", scrub.found);
    report.field("scrub_damaged_files", scrub.damaged_files);
    for (number, damage) in scrub.damage.iter().enumerate() {
        // A line break in the folder's name must not start another field.
        let text = damage.to_string().replace(char::is_control, " ");
        report.field(format_args!("scrub_damage{number}"), text);
    }
}
