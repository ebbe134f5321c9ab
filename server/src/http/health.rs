//! `/healthz` and `/readyz`. They need no credentials, and show nothing of the data.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use thalweg::Stats;
use thalweg::mirror::Phase;

use super::http_state::HttpState;

pub(super) async fn alive() -> &'static str {
    "ok\n"
}

pub(super) async fn ready(State(http_state): State<Arc<HttpState>>) -> (StatusCode, String) {
    match obstacle(&http_state) {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    }
}

/// Why the daemon should get no traffic now, if there is a reason.
pub(super) fn obstacle(http_state: &HttpState) -> Option<&'static str> {
    let Some(server) = http_state.server() else {
        return Some("recovering");
    };
    if server.shutdown.is_requested() {
        return Some("shutting down");
    }
    let Ok(store) = server.store.get() else {
        return Some("recovering");
    };
    if store.mirror_phase().is_some_and(Phase::is_incomplete) {
        return Some("loading a snapshot from Redis");
    }
    storage_obstacle(&server.store_stats(&store), server.config.get().ready_sync_timeout)
        .or_else(|| server.replica_set.as_ref()?.obstacle())
}

fn storage_obstacle(stats: &Stats, sync_timeout: Duration) -> Option<&'static str> {
    if stats.sync_running_for.is_some_and(|time| time > sync_timeout) {
        return Some("a sync is hung");
    }
    stats.disk_full.then_some("the disk is full")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_and_a_hung_sync_are_obstacles() {
        let limit = Duration::from_secs(5);
        let mut stats = Stats::default();
        stats.sync_running_for = Some(limit);
        assert_eq!(storage_obstacle(&stats, limit), None);
        stats.disk_full = true;
        assert_eq!(storage_obstacle(&stats, limit), Some("the disk is full"));
        stats.sync_running_for = Some(2 * limit);
        assert_eq!(storage_obstacle(&stats, limit), Some("a sync is hung"));
    }
}
