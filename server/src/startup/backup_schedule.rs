//! The backups that `backup-interval` asks for, and their retention.
//!
//! Each is named after the time at which it began. Those names are the schedule's only memory, so
//! it survives a restart, and they are names that BACKUP refuses, so no one else's is ever removed.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use thalweg::{BackupOptions, Error, Store};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::config::Config;
use crate::state::Server;

/// It sorts by time, and has no colon, which some file systems refuse.
const NAME_FORMAT: &str = "auto@%Y%m%dT%H%M%S%.3fZ";
/// How often the settings and the clock are looked at.
const TICK: Duration = Duration::from_millis(250);
/// The pause after a failure, unless the interval is shorter.
const RETRY: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Schedule {
    /// When the newest scheduled backup began. It saves listing the folder at every tick.
    newest: Option<Timestamp>,
    failed_at: Option<Instant>,
}

/// Never ends.
pub(super) async fn run(server: Arc<Server>) {
    let mut schedule = Schedule::default();
    loop {
        sleep(TICK).await;
        let config = server.config.get();
        if config.backup_interval.is_zero() {
            server.backups.set_failing(false);
        } else if schedule.is_due(config.backup_interval) {
            let server = server.clone();
            let turn = spawn_blocking(move || {
                schedule.take_turn(&server, &config);
                schedule
            });
            schedule = turn.await.unwrap_or_default();
        }
    }
}

impl Schedule {
    fn is_due(&self, interval: Duration) -> bool {
        // An age below zero means that the clock has been set back.
        let age = |time| Duration::try_from(Timestamp::now().duration_since(time)).ok();
        self.newest.and_then(age).is_none_or(|age| age >= interval)
            && self.failed_at.is_none_or(|it| it.elapsed() >= RETRY.min(interval))
    }

    fn take_turn(&mut self, server: &Server, config: &Config) {
        let (Some(folder), Some(store)) = (&config.backup_dir, current_store(server)) else {
            return;
        };
        let now = Timestamp::now();
        // Those from the future neither put the next one off, nor push real ones out.
        let is_counted =
            |time: &Timestamp| *time <= now && store.has_backup_at(&folder.join(name_at(*time)));
        let counted = || Vec::from_iter(times_in(folder, "", "").into_iter().filter(is_counted));
        self.newest = counted().last().copied();
        if !self.is_due(config.backup_interval) {
            return;
        }

        for time in times_in(folder, ".", ".partial") {
            let removed = store.remove_partial_backup(&folder.join(name_at(time)));
            removed.unwrap_or_else(|error| tracing::warn!("an unfinished backup stays: {error}"));
        }
        match server.backups.write(&store, folder, &name_at(now), BackupOptions::new()) {
            Ok(()) => (self.newest, self.failed_at) = (Some(now), None),
            // The store is being replaced, and the next one can be backed up at once.
            Err(Error::Closed) => return,
            Err(_) => self.failed_at = Some(Instant::now()),
        }
        server.backups.set_failing(self.failed_at.is_some());
        // While the backup ran, the setting may have been raised, or others moved away.
        let keep = server.config.get().backup_keep;
        if self.failed_at.is_none() && keep > 0 {
            let times = counted();
            let surplus = &times[..times.len().saturating_sub(keep)];
            surplus.iter().for_each(|it| retire(&store, &folder.join(name_at(*it))));
        }
    }
}

/// The store, unless BACKUP would be refused. Backups of stale or partial data would push the good
/// ones out.
fn current_store(server: &Server) -> Option<Store> {
    let store = server.store.get().ok()?;
    let set = server.replica_set.as_ref();
    let is_behind = set.is_some_and(|set| !set.is_readable() || set.obstacle().is_some());
    let is_loading = store.mirror_phase().is_some_and(|it| it.is_incomplete());
    (!is_behind && !is_loading).then_some(store)
}

fn retire(store: &Store, path: &Path) {
    match store.remove_backup(path) {
        Ok(()) => tracing::info!("removed the backup {}", path.display()),
        Err(error) => tracing::warn!("the backup {} stays for now: {error}", path.display()),
    }
}

fn name_at(time: Timestamp) -> String {
    time.strftime(NAME_FORMAT).to_string()
}

fn time_of(name: &str) -> Option<Timestamp> {
    let time = TimeZone::UTC.to_timestamp(DateTime::strptime(NAME_FORMAT, name).ok()?).ok()?;
    (name_at(time) == name).then_some(time)
}

/// The times of the folders that have a scheduled backup's name between `prefix` and `suffix`,
/// oldest first. A symbolic link is not the schedule's work.
fn times_in(folder: &Path, prefix: &str, suffix: &str) -> Vec<Timestamp> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let folders = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut times = Vec::from_iter(folders.filter_map(|it| {
        time_of(it.file_name().to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?)
    }));
    times.sort_unstable();
    times
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_name_of_a_time_counts() {
        for (ms, name) in
            [(1_798_707_600_000, "auto@20261231T090000.000Z"), (50, "auto@19700101T000000.050Z")]
        {
            let time = Timestamp::from_millisecond(ms).unwrap();
            assert_eq!((name_at(time).as_str(), time_of(name)), (name, Some(time)));
            assert_eq!(time_of(&format!("{name}-kept")), None);
        }
        assert_eq!(time_of("auto@20261231T090000Z"), None);
    }
}
