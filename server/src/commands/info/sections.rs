//! The sections of INFO that count clients, commands and keys.

use std::time::{Duration, Instant};

use thalweg::mirror::Phase;

use super::report::InfoReport;
use crate::acl::Reason;
use crate::process::clock::unix_time;
use crate::protocol::error::CommandResult;
use crate::state::{SaveKind, Topic, expired_keys};

pub fn clients(report: &mut InfoReport<'_>) -> CommandResult {
    let (clients, store) = (&report.ctx.server.clients, report.store);
    let [mut connected, mut blocked, mut timed] = [0; 3];
    let [mut subscribed, mut watching, mut postponed] = [0; 3];
    clients.for_each(|client| {
        connected += 1;
        let until = client.blocked_until();
        blocked += usize::from(until.is_some());
        timed += usize::from(until.flatten().is_some());
        let profile = client.profile();
        subscribed += usize::from(profile.is_subscribed());
        watching += usize::from(profile.watched > 0);
        postponed += usize::from(profile.is_postponed);
    });
    report.field("connected_clients", connected);
    report.field("maxclients", clients.limit());
    // The engine knows of a reader a moment before CLIENT UNBLOCK can find it.
    report.field("blocked_clients", store.waiting_readers.min(blocked as u64) + postponed as u64);
    report.field("pubsub_clients", subscribed);
    report.field("watching_clients", watching);
    report.field("clients_in_timeout_table", timed);
    report.field("total_blocking_keys", store.awaited_keys);
    report.field("total_blocking_keys_on_nokey", store.group_awaited_keys);
    Ok(())
}

/// Checkpoints stand for RDB saves, and the commit log for the AOF.
pub fn persistence(report: &mut InfoReport<'_>) -> CommandResult {
    let (saves, store) = (report.ctx.server.saves.status(), report.store);
    let (save, rewrite) = (saves[SaveKind::Save], saves[SaveKind::Rewrite]);
    let status = |is_failing| if is_failing { "err" } else { "ok" };
    let seconds = |time: Option<Duration>| time.map_or(-1, |time| time.as_secs() as i64);
    let so_far = |since: Option<Instant>| seconds(since.map(|since| since.elapsed()));
    report.field("loading", u8::from(report.ctx.store.mirror_phase() == Some(Phase::Loading)));
    report.field("async_loading", u8::from(report.ctx.client.route.lacks_store));
    report.field("rdb_changes_since_last_save", store.changes.saturating_sub(saves.saved_changes));
    report.field("rdb_bgsave_in_progress", u8::from(save.running_since.is_some()));
    report.field("rdb_last_save_time", unix_time(saves.saved_at).as_secs());
    report.field("rdb_last_bgsave_status", status(save.has_failed || store.checkpoint_failing));
    report.field("rdb_last_bgsave_time_sec", seconds(save.last_took));
    report.field("rdb_current_bgsave_time_sec", so_far(save.running_since));
    report.field("rdb_saves", save.completed);
    report.field("aof_enabled", 1);
    report.field("aof_rewrite_in_progress", u8::from(rewrite.running_since.is_some()));
    report.field("aof_rewrite_scheduled", u8::from(rewrite.is_scheduled));
    report.field("aof_last_rewrite_time_sec", seconds(rewrite.last_took));
    report.field("aof_current_rewrite_time_sec", so_far(rewrite.running_since));
    report.field("aof_last_bgrewrite_status", status(rewrite.has_failed));
    report.field("aof_rewrites", rewrite.completed);
    report.field("aof_last_write_status", status(store.disk_full));
    Ok(())
}

pub fn stats(report: &mut InfoReport<'_>) -> CommandResult {
    let (stats, pubsub) = (&report.ctx.server.stats, &report.ctx.server.pubsub);
    let expired = expired_keys(report.store).saturating_sub(stats.expired_before_reset.get());
    let slow_clients = stats.write_timeouts.get()
        + pubsub.dropped.get()
        + report.ctx.server.monitors.dropped.get();
    report.field("total_connections_received", stats.connections.get());
    report.field("total_commands_processed", stats.total_commands());
    report.field("instantaneous_ops_per_sec", stats.commands_last_second.get());
    report.field("total_net_input_bytes", stats.received_bytes.get());
    report.field("total_net_output_bytes", stats.sent_bytes.get());
    report.field("rejected_connections", stats.rejected_connections.get());
    report.field("expired_keys", expired);
    report.field("evicted_keys", 0);
    report.field("evicted_scripts", report.ctx.server.scripts.cache.usage().evictions);
    report.field("pubsub_channels", pubsub.count(Topic::Channel));
    report.field("pubsub_patterns", pubsub.count(Topic::Pattern));
    report.field("pubsubshard_channels", pubsub.count(Topic::ShardChannel));
    report.field("total_error_replies", stats.errors().values().sum::<u64>());
    report.field("client_query_buffer_limit_disconnections", stats.input_overflows.get());
    report.field("client_output_buffer_limit_disconnections", slow_clients);
    let log = &report.ctx.server.users.log;
    report.field("acl_access_denied_auth", log.total(Reason::Auth));
    report.field("acl_access_denied_cmd", log.total(Reason::Command));
    report.field("acl_access_denied_key", log.total(Reason::Key));
    report.field("acl_access_denied_channel", log.total(Reason::Channel));
    Ok(())
}

pub fn commandstats(report: &mut InfoReport<'_>) -> CommandResult {
    for row in report.ctx.table.all() {
        let stats = report.ctx.server.stats.command(row.id);
        let (calls, micros) = (stats.calls.count(), stats.calls.total().as_micros());
        let (rejected, failed) = (stats.rejected_calls.get(), stats.failed_calls.get());
        if calls + rejected > 0 {
            let mean = micros as f64 / calls.max(1) as f64;
            let counts = format_args!(
                "calls={calls},usec={micros},usec_per_call={mean:.2},\
                 rejected_calls={rejected},failed_calls={failed}"
            );
            report.field(format_args!("cmdstat_{}", row.name), counts);
        }
    }
    Ok(())
}

pub fn errorstats(report: &mut InfoReport<'_>) -> CommandResult {
    for (code, count) in report.ctx.server.stats.errors() {
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
    Ok(())
}

pub fn cluster(report: &mut InfoReport<'_>) -> CommandResult {
    report.field("cluster_enabled", 0);
    Ok(())
}

pub fn keyspace(report: &mut InfoReport<'_>) -> CommandResult {
    if report.ctx.client.route.lacks_store {
        return Ok(());
    }
    for (index, database) in report.ctx.databases.iter().enumerate() {
        let info = database.info()?;
        let (keys, expires, ttl) = (info.keys, info.expiring, info.mean_time_to_live.as_millis());
        if keys > 0 {
            let counts = format_args!("keys={keys},expires={expires},avg_ttl={ttl},subexpiry=0");
            report.field(format_args!("db{index}"), counts);
        }
    }
    Ok(())
}
