//! `purge-interval`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::state::Server;

/// How often the setting, the role and the time are looked at.
const TICK: Duration = Duration::from_millis(250);
/// A purge that fails is tried again after this, or after the interval if that is shorter.
const RETRY_TIME: Duration = Duration::from_secs(10 * 60);

pub(super) async fn purge_on_schedule(server: Arc<Server>) {
    let mut failed_at: Option<Instant> = None;
    loop {
        sleep(TICK).await;
        let interval = server.config.get().purge_interval;
        let leads = server.replica_set.as_ref().is_none_or(|set| set.leads());
        if interval.is_zero() || !leads || !server.store.is_open() || server.pause.is_on() {
            continue;
        }
        let age = server.last_purge().and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age >= interval)
            && failed_at.is_none_or(|time| time.elapsed() >= interval.min(RETRY_TIME))
        {
            failed_at = server.purge().await.is_err().then(Instant::now);
        }
    }
}
