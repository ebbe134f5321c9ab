//! The series for each stream and group.

use std::ops::Bound;

use thalweg::{Error, GroupInfo, Name, Store, Stream};

use super::exposition::{Page, label};
use crate::acl::User;

/// Keys fetched at a time, so that a scrape holds the store's lock only briefly.
const KEYS_PER_STEP: usize = 256;

type Metric<T> = (&'static str, &'static str, fn(&T) -> f64);

struct StreamSize {
    entries: u64,
    bytes: u64,
}

const STREAM_METRICS: [Metric<StreamSize>; 2] = [
    ("stream_length", "Entries in the stream.", |it| it.entries as f64),
    ("stream_bytes", "Bytes that the stream's entries take.", |it| it.bytes as f64),
];

const GROUP_METRICS: [Metric<GroupInfo>; 4] = [
    ("group_backlog", "Exact number of entries not yet delivered.", |it| it.backlog as f64),
    ("group_pending", "Entries delivered and not acknowledged.", |it| it.pending as f64),
    ("group_consumers", "Consumers in the group.", |it| it.consumers as f64),
    (
        "group_oldest_pending_age_seconds",
        "Longest time since a pending entry was last delivered.",
        |it| it.longest_idle.unwrap_or_default().as_secs_f64(),
    ),
];

/// The figures of the first streams and groups, by database and key, each with its labels.
#[derive(Default)]
pub(super) struct StreamMetrics {
    streams: Vec<(String, StreamSize)>,
    groups: Vec<(String, GroupInfo)>,
    is_complete: bool,
}

impl StreamMetrics {
    /// Walks the streams that `viewer` has a key pattern for, until `max_series` is reached.
    pub fn collect(store: &Store, viewer: &User, max_series: usize) -> thalweg::Result<Self> {
        let mut metrics = Self::default();
        // This session's commit is never awaited, so that metrics do not wait for a sync.
        let session = store.session();
        for index in 0..Store::DATABASES {
            let database = session.database(index)?;
            let mut after: Bound<Name> = Bound::Unbounded;
            loop {
                let mut keys = database.first_streams((after, Bound::Unbounded), KEYS_PER_STEP)?;
                for key in keys.iter().filter(|key| viewer.may_see_key(key)) {
                    match metrics.add(index, &database.stream(key), max_series) {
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
        metrics.is_complete = true;
        Ok(metrics)
    }

    /// Adds a stream and its groups, and says whether they all fitted.
    fn add(
        &mut self,
        database: usize,
        stream: &Stream,
        max_series: usize,
    ) -> thalweg::Result<bool> {
        if self.series() + STREAM_METRICS.len() > max_series {
            return Ok(false);
        }
        let size = StreamSize { entries: stream.len()?, bytes: stream.stored_bytes()? };
        let groups = stream.groups()?;
        let labels = format!("db=\"{database}\",{}", label("stream", stream.key()));
        self.streams.push((labels.clone(), size));
        for group in groups {
            if self.series() + GROUP_METRICS.len() > max_series {
                return Ok(false);
            }
            self.groups.push((format!("{labels},{}", label("group", &group.name)), group));
        }
        Ok(true)
    }

    fn series(&self) -> usize {
        self.streams.len() * STREAM_METRICS.len() + self.groups.len() * GROUP_METRICS.len()
    }

    pub fn write(&self, page: &mut Page) {
        write_gauges(page, &STREAM_METRICS, &self.streams);
        write_gauges(page, &GROUP_METRICS, &self.groups);
        page.gauge(
            "metrics_truncated",
            "1 if streams or groups were left out of this scrape.",
            u8::from(!self.is_complete),
        );
    }
}

fn write_gauges<T>(page: &mut Page, metrics: &[Metric<T>], rows: &[(String, T)]) {
    for (name, help, value) in metrics {
        page.family(name, "gauge", help, rows.iter().map(|(labels, row)| (labels, value(row))));
    }
}
