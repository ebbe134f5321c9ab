//! `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Extension, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use thalweg::Stats;
use thalweg::collections::ScrubReport;

use super::exposition::{CONTENT_TYPE, Page, label};
use super::http_state::HttpState;
use super::stream_metrics::StreamMetrics;
use super::{credentials, following_metrics, health, replica_metrics};
use crate::acl::{Source, User, Users};
use crate::console;
use crate::process::clock::unix_seconds;
use crate::process::memory::Memory;
use crate::state::{CommandStats, Server};

/// Well inside Prometheus's default of 10 seconds for the whole scrape.
const STREAM_WALK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn scrape(
    State(http_state): State<Arc<HttpState>>,
    Extension(source): Extension<Source>,
    headers: HeaderMap,
) -> Response {
    // On loopback with no password, checking the Host header is the only defence against DNS
    // rebinding by a web page.
    if let Some(config) = http_state.server().map(|server| server.config.get())
        && http_state.users.are_open()
        && !config.is_exposed()
        && !console::names_own_host(&headers, &config)
    {
        let advice = "add this host name to console-hosts\n";
        return (StatusCode::MISDIRECTED_REQUEST, advice).into_response();
    }
    let Some(account) = credentials::account(&http_state.users, source, &headers).await else {
        let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"thalweg\", charset=\"UTF-8\"")];
        return (StatusCode::UNAUTHORIZED, challenge, "a user and password are needed\n")
            .into_response();
    };
    let viewer = account.user().clone();
    if !may_run_info(&http_state.users, &viewer) {
        return (StatusCode::FORBIDDEN, "this user needs the rule +info\n").into_response();
    }
    let mut page = Page::default();
    let version = label("version", env!("CARGO_PKG_VERSION").as_bytes());
    page.family("build_info", "gauge", "The daemon's version.", [(version, 1)]);
    page.gauge(
        "ready",
        "1 if /readyz succeeds.",
        u8::from(health::obstacle(&http_state).is_none()),
    );
    if let Some(set) = http_state.server().and_then(|server| server.replica_set.as_ref()) {
        replica_metrics::write(&mut page, set);
    }
    if let Some(server) = http_state.server()
        && let Ok(store) = server.store.latest()
    {
        let stats = server.store_stats(&store);
        write_clients(&mut page, server, &stats);
        write_commands(&mut page, server);
        write_commits(&mut page, &stats);
        write_space(&mut page, &stats);
        following_metrics::write(&mut page, server);
        write_memory(&mut page, server);
        write_backups(&mut page, server, &stats);
        write_scrubbing(&mut page, &store.scrub_report());
        let streams =
            tokio::time::timeout(STREAM_WALK_TIMEOUT, walk_streams(&http_state, server, viewer));
        streams.await.ok().flatten().unwrap_or_default().write(&mut page);
    }
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], page.into_text()).into_response()
}

/// Metrics show what INFO shows, so the same right covers both.
fn may_run_info(users: &Users, user: &User) -> bool {
    users.commands().iter().position(|spec| spec.name == "info").is_some_and(|id| user.may_run(id))
}

async fn walk_streams(
    http_state: &HttpState,
    server: &Server,
    viewer: User,
) -> Option<StreamMetrics> {
    let turn = http_state.stream_walk.clone().lock_owned().await;
    let store = server.store.get().ok()?;
    let max_series = server.config.get().metrics_max_series;
    let walk = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        StreamMetrics::collect(&store, &viewer, max_series)
    });
    let metrics = walk.await.ok()?;
    metrics.inspect_err(|error| tracing::warn!(%error, "cannot gather stream metrics")).ok()
}

#[rustfmt::skip]
fn write_clients(page: &mut Page, server: &Server, store: &Stats) {
    let stats = &server.stats;
    page.gauge("uptime_seconds", "Time since recovery ended.", stats.started.elapsed().as_secs());
    page.gauge("connected_clients", "Open connections.", server.clients.count());
    page.gauge("max_clients", "The limit on open connections.", server.clients.limit());
    page.gauge("max_value_bytes", "The maxmemory setting; 0 is no limit.", server.config.get().maxmemory);
    page.gauge("blocked_clients", "Readers waiting for entries.", store.waiting_readers);
    page.counter("connections_total", "Connections accepted.", stats.connections.get());
    page.counter("rejected_connections_total", "Connections over the limit.", stats.rejected_connections.get());
    page.counter("auth_failures_total", "Wrong names or passwords, on any port.", server.users.failed_attempts());
    page.counter("write_timeouts_total", "Clients dropped for not reading.", stats.write_timeouts.get());
    page.counter("received_bytes_total", "Bytes read from clients.", stats.received_bytes.get());
    page.counter("sent_bytes_total", "Bytes written to clients.", stats.sent_bytes.get());
}

fn write_commands(page: &mut Page, server: &Server) {
    let commands = server.users.commands().iter().enumerate();
    let used: Vec<(String, &CommandStats)> = commands
        .map(|(id, spec)| (label("command", spec.name.as_bytes()), server.stats.command(id)))
        .filter(|(_, stats)| stats.calls.count() + stats.rejected_calls.get() > 0)
        .collect();
    let mut per_command = |name, help, value: fn(&CommandStats) -> f64| {
        page.family(
            name,
            "counter",
            help,
            used.iter().map(|(labels, stats)| (labels, value(stats))),
        );
    };
    per_command("commands_total", "Commands run.", |it| it.calls.count() as f64);
    per_command("command_errors_total", "Commands that failed or were refused.", |it| {
        (it.failed_calls.get() + it.rejected_calls.get()) as f64
    });
    per_command("command_seconds_total", "Time running commands, without waits.", |it| {
        it.calls.total().as_secs_f64()
    });
    let times = used.iter().map(|(labels, stats)| (labels.as_str(), &stats.calls));
    page.histograms("command_duration_seconds", "Time running a command, without waits.", times);
    let waits = [("", &server.stats.commit_waits)];
    page.histograms("commit_duration_seconds", "Time that replies waited for a commit.", waits);
    let errors = server.stats.errors();
    let errors = errors.iter().map(|(code, count)| (label("code", code.as_bytes()), count));
    page.family("errors_total", "counter", "Error replies, by their first word.", errors);
}

#[rustfmt::skip]
fn write_commits(page: &mut Page, stats: &Stats) {
    let (syncs, checkpoints) = (stats.syncs, stats.checkpoints);
    let sync_running = stats.sync_running_for.unwrap_or_default().as_secs_f64();
    page.summary("commit_batch_size", "Commits in each write of the log.", stats.commits, stats.batches);
    page.counter("logged_bytes_total", "Bytes written to the commit log.", stats.logged_bytes);
    page.summary("sync_seconds", "Syncs of the commit log.", syncs.total.as_secs_f64(), syncs.count);
    page.gauge("longest_sync_seconds", "The longest sync since the start.", syncs.longest.as_secs_f64());
    page.gauge("sync_running_seconds", "Age of the write or sync under way.", sync_running);
    page.summary("checkpoint_seconds", "Checkpoints.", checkpoints.total.as_secs_f64(), checkpoints.count);
    page.gauge("last_checkpoint_timestamp_seconds", "When the last one ended, or 0.", unix_seconds(stats.last_checkpoint));
    page.gauge("checkpoint_failing", "1 if the last checkpoint failed.", u8::from(stats.checkpoint_failing));
    page.gauge("replay_bytes", "Commit log that a restart would replay.", stats.replay_bytes);
}

#[rustfmt::skip]
fn write_space(page: &mut Page, stats: &Stats) {
    let used = [("log", stats.log_bytes), ("segments", stats.segment_bytes), ("journals", stats.journal_bytes)];
    let used = used.map(|(kind, bytes)| (label("kind", kind.as_bytes()), bytes));
    page.gauge("streams", "Streams in all databases.", stats.streams);
    page.gauge("values", "Strings and collections in all databases.", stats.values);
    page.gauge("value_bytes", "Memory that they take, which maxmemory bounds.", stats.value_bytes);
    page.family("disk_used_bytes", "gauge", "Size of the store's files.", used);
    page.gauge("compacting", "1 while compaction is at work.", u8::from(stats.compacting));
    page.counter("compactions_total", "Segments that compaction has written.", stats.compactions);
    page.counter("compaction_written_bytes_total", "Their size.", stats.compaction_written_bytes);
    page.counter("compaction_freed_bytes_total", "Disk space that they gave back.", stats.compaction_freed_bytes);
    page.counter("dead_letters_total", "Entries moved to dead-letter streams.", stats.dead_letters);
    page.counter("dead_letters_held_total", "Times that a spent entry had to stay pending.", stats.dead_letters_held);
    page.gauge("disk_free_bytes", "Free space on the store's file system.", stats.free_bytes);
    page.gauge("disk_full", "1 while appends are refused for lack of space.", u8::from(stats.disk_full));
    page.gauge("cache_bytes", "Memory held by cached blocks and indexes.", stats.cache_bytes);
    page.counter("cache_hits_total", "Blocks found in the cache.", stats.cache_hits);
    page.counter("cache_misses_total", "Blocks read from their files.", stats.cache_misses);
}

#[rustfmt::skip]
fn write_memory(page: &mut Page, server: &Server) {
    let memory = Memory::read();
    for (name, help, bytes) in [
        ("memory_used_bytes", "Resident memory that no file backs.", memory.used),
        ("memory_resident_bytes", "Resident memory, with mapped files.", memory.resident),
        ("memory_limit_bytes", "The control group's limit, or the machine's memory.", memory.limit()),
    ] {
        page.family(name, "gauge", help, bytes.map(|bytes| ("", bytes)));
    }
    page.gauge("last_purge_timestamp_seconds", "What was deleted before this time has been erased, or 0.", unix_seconds(server.last_purge()));
    page.gauge("script_cache_bytes", "Memory held by cached scripts.", server.scripts.cache.usage().bytes);
}

#[rustfmt::skip]
fn write_backups(page: &mut Page, server: &Server, stats: &Stats) {
    page.gauge("backups_enabled", "1 if backup-dir is set.", u8::from(server.config.get().backup_dir.is_some()));
    page.gauge("last_backup_timestamp_seconds", "When the last one succeeded, or 0.", unix_seconds(stats.last_backup));
    page.gauge("scheduled_backup_failing", "1 if the last scheduled one failed.", u8::from(server.backups.is_failing()));
}

#[rustfmt::skip]
fn write_scrubbing(page: &mut Page, scrub: &ScrubReport) {
    let running = scrub.running_since.and_then(|it| it.elapsed().ok()).unwrap_or_default();
    page.gauge("scrub_running_seconds", "Age of the pass over the files that is under way, or 0.", running.as_secs_f64());
    page.gauge("last_scrub_timestamp_seconds", "When a pass last ended, or 0.", unix_seconds(scrub.last_completed));
    page.counter("scrub_read_bytes_total", "Bytes that scrubbing has read.", scrub.read_bytes);
    page.counter("scrub_findings_total", "Damaged files that it has found, mended or not.", scrub.found);
    page.gauge("scrub_damaged_files", "Files that are damaged now.", scrub.damaged_files);
}
