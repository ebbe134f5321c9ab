//! Purges of the store or of the replica set, one at a time, and when the last was.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use thalweg::Error;
use tokio::task::spawn_blocking;

use super::Server;
use crate::process::clock::unix_time;

/// The string in the system database that has the Unix time of the last purge, in milliseconds.
/// The schedule would otherwise start again with each restart and failover, and might never be due.
const RECORD: &str = "thalweg:purged";

/// An error says what is left unpurged, or why.
type Outcome = Result<(), String>;

#[derive(Default)]
pub struct Purges {
    /// Held through a purge. It has the start and the outcome of the one before.
    turn: tokio::sync::Mutex<Option<(Instant, Outcome)>>,
    /// When the last purge that succeeded here began.
    last: Mutex<Option<SystemTime>>,
}

impl Server {
    /// Erases all that has been deleted so far. Those who ask during one purge share the next.
    pub async fn purge(&self) -> Outcome {
        let asked = Instant::now();
        let mut turn = self.purges.turn.lock().await;
        if let Some((_, outcome)) = turn.as_ref().filter(|(began, _)| *began > asked) {
            return outcome.clone();
        }
        let (began, time) = (Instant::now(), SystemTime::now());
        let outcome = self.run_purge().await;
        match &outcome {
            Ok(()) => {
                let seconds = began.elapsed().as_millis() as f64 / 1000.0;
                tracing::info!(seconds, "purged");
                self.record_purge(time);
            }
            Err(problem) => tracing::warn!("a purge is incomplete: {problem}"),
        }
        *turn = Some((began, outcome.clone()));
        outcome
    }

    async fn run_purge(&self) -> Outcome {
        let purging = match self.replica_set.as_ref().map(|set| set.member()) {
            Some(member) => spawn_blocking(move || member.purge()),
            None => {
                let store = self.store.get();
                spawn_blocking(move || store?.purge().map(|()| Vec::new()))
            }
        };
        match purging.await.map_err(|panic| panic.to_string())? {
            Ok(unpurged) if unpurged.is_empty() => Ok(()),
            Ok(unpurged) => {
                Err(Vec::from_iter(unpurged.iter().map(ToString::to_string)).join("; "))
            }
            Err(Error::Closed | Error::ReadOnly) if self.replica_set.is_some() => {
                Err("this member no longer leads the set".to_owned())
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn record_purge(&self, time: SystemTime) {
        *self.purges.last.lock() = Some(time);
        if !self.config.get().purge_interval.is_zero() && !self.pause.is_on() {
            // Losing the record only brings the next purge forward, so it is worth no wait.
            let _ = self.with_purge_record(|it| it.set(unix_time(time).as_millis().to_string()));
        }
    }

    /// Everything that was deleted before this time has been erased. It is never in the future.
    pub fn last_purge(&self) -> Option<SystemTime> {
        let millis = self.with_purge_record(|it| it.get_integer()).ok().flatten();
        let recorded = millis
            .and_then(|it| UNIX_EPOCH.checked_add(Duration::from_millis(it.try_into().ok()?)));
        let (mut last, now) = (self.purges.last.lock(), SystemTime::now());
        // The record is remembered, because it cannot be read during some transactions.
        *last = last.iter().copied().chain(recorded).filter(|it| *it <= now).max();
        *last
    }

    fn with_purge_record<T>(
        &self,
        work: impl FnOnce(thalweg::StringKey) -> thalweg::Result<T>,
    ) -> thalweg::Result<T> {
        let session = self.store.get()?.session();
        session.set_nonblocking(true);
        work(session.system_database().string(RECORD))
    }
}
