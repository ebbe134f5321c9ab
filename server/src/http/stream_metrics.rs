//! The series for each stream and group.

use std::ops::Bound;
use std::time::Duration;

use thalweg::{Error, GroupInfo, GroupStats, Name, Store, Stream};

use super::exposition::{Page, label};
use crate::acl::User;

/// Keys fetched at a time, so that a scrape holds the store's lock only briefly.
const KEYS_PER_STEP: usize = 256;

/// A name, a help text and a value. It is a counter if the name ends in `_total`.
type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

struct StreamFigures {
    entries: u64,
    bytes: u64,
    appends: u64,
}

struct GroupFigures {
    info: GroupInfo,
    stats: GroupStats,
}

const STREAM_METRICS: [Metric<StreamFigures>; 2] = [
    ("stream_length", "Entries in the stream.", |it| it.entries as f64),
    ("stream_bytes", "Bytes that the stream's entries take.", |it| it.bytes as f64),
];

const GROUP_METRICS: [Metric<GroupFigures>; 4] = [
    ("group_backlog", "Exact number of entries not yet delivered.", |it| it.info.backlog as f64),
    ("group_pending", "Entries delivered and not acknowledged.", |it| it.info.pending as f64),
    ("group_consumers", "Consumers in the group.", |it| it.info.consumers as f64),
    (
        "group_oldest_pending_age_seconds",
        "Longest time since a pending entry was last delivered or, if released, appended.",
        |it| seconds(it.info.longest_idle.max(it.stats.oldest_released)),
    ),
];

// The details get only the room that the series above leave. New metrics belong here, so that an
// upgrade takes no series from someone who has set the limit.
const STREAM_DETAILS: [Metric<StreamFigures>; 1] =
    [("stream_appends_total", "Entries appended.", |it| it.appends as f64)];

#[rustfmt::skip]
const GROUP_DETAILS: [Metric<GroupFigures>; 7] = [
    ("group_deliveries_total", "New entries delivered.", |it| it.stats.delivered as f64),
    ("group_redeliveries_total", "Further deliveries of pending entries.", |it| it.stats.redelivered as f64),
    ("group_acks_total", "Entries acknowledged.", |it| it.stats.acked as f64),
    ("group_dead_letters_total", "Entries moved to a dead-letter stream.", |it| it.stats.dead_lettered as f64),
    ("group_removed_undelivered_total", "Entries trimmed or deleted before delivery.", |it| it.stats.removed_undelivered as f64),
    ("group_oldest_undelivered_age_seconds", "Time since the next new entry was appended.", |it| seconds(it.stats.oldest_undelivered)),
    ("group_oldest_unacked_age_seconds", "Time since the oldest pending entry was appended.", |it| seconds(it.stats.oldest_unacked)),
];

fn seconds(age: Option<Duration>) -> f64 {
    age.unwrap_or_default().as_secs_f64()
}

/// The figures of the first streams and groups, by database and key, each with its labels.
#[derive(Default)]
pub(super) struct StreamMetrics {
    streams: Vec<(String, StreamFigures)>,
    groups: Vec<(String, GroupFigures)>,
    max_series: usize,
    has_unreadable_groups: bool,
    is_complete: bool,
}

impl StreamMetrics {
    /// Walks the streams that `viewer` has a key pattern for, until `max_series` is reached.
    pub fn collect(store: &Store, viewer: &User, max_series: usize) -> thalweg::Result<Self> {
        let mut metrics = Self { max_series, ..Self::default() };
        // This session's commit is never awaited, so that metrics do not wait for a sync.
        let session = store.session();
        for index in 0..Store::DATABASES {
            let database = session.database(index)?;
            let mut after: Bound<Name> = Bound::Unbounded;
            loop {
                let mut keys = database.first_streams((after, Bound::Unbounded), KEYS_PER_STEP)?;
                for key in keys.iter().filter(|key| viewer.may_see_key(key)) {
                    match metrics.add(index, &database.stream(key)) {
                        // The stream may have gone since it was listed, or given way to a value.
                        Ok(true) | Err(Error::NoSuchStream(_) | Error::WrongType { .. }) => {}
                        Ok(false) => return Ok(metrics),
                        Err(error) => return Err(error),
                    }
                }
                let Some(last) = keys.pop() else { break };
                after = Bound::Excluded(last);
            }
        }
        metrics.is_complete = !metrics.has_unreadable_groups;
        Ok(metrics)
    }

    /// Adds a stream and its groups, and says whether they all fitted.
    fn add(&mut self, database: usize, stream: &Stream) -> thalweg::Result<bool> {
        if self.room() < STREAM_METRICS.len() {
            return Ok(false);
        }
        let (entries, bytes) = (stream.len()?, stream.stored_bytes()?);
        let figures = StreamFigures { entries, bytes, appends: stream.stats()?.appends };
        let labels = format!("db=\"{database}\",{}", label("stream", stream.key()));
        self.streams.push((labels.clone(), figures));
        let room = self.room() / GROUP_METRICS.len();
        let names = stream.first_groups(room + 1)?;
        // Each group takes the store's lock anew, since a stream may have any number of them.
        for group in names.iter().take(room).map(|name| stream.group(name)) {
            match group.info().and_then(|info| Ok(GroupFigures { info, stats: group.stats()? })) {
                Ok(figures) => self
                    .groups
                    .push((format!("{labels},{}", label("group", group.name())), figures)),
                Err(Error::NoSuchGroup { .. }) => {}
                Err(Error::Damaged(_)) => self.has_unreadable_groups = true,
                Err(error) => return Err(error),
            }
        }
        Ok(names.len() <= room)
    }

    /// How many more series the limit allows, before any details.
    fn room(&self) -> usize {
        self.max_series
            - self.streams.len() * STREAM_METRICS.len()
            - self.groups.len() * GROUP_METRICS.len()
    }

    pub fn write(&self, page: &mut Page) {
        write_families(page, &STREAM_METRICS, &self.streams);
        write_families(page, &GROUP_METRICS, &self.groups);
        // The groups come first, because their details are what tells of lost entries.
        let groups = self.groups.len().min(self.room() / GROUP_DETAILS.len());
        let room = self.room() - groups * GROUP_DETAILS.len();
        let streams = self.streams.len().min(room / STREAM_DETAILS.len());
        write_families(page, &STREAM_DETAILS, &self.streams[..streams]);
        write_families(page, &GROUP_DETAILS, &self.groups[..groups]);
        let has_all_details = (streams, groups) == (self.streams.len(), self.groups.len());
        page.gauge(
            "metrics_truncated",
            "1 if series of streams or groups were left out of this scrape.",
            u8::from(!(self.is_complete && has_all_details)),
        );
    }
}

fn write_families<T>(page: &mut Page, metrics: &[Metric<T>], rows: &[(String, T)]) {
    for (name, help, value) in metrics {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        page.family(name, kind, help, rows.iter().map(|(labels, row)| (labels, value(row))));
    }
}
