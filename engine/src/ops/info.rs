//! Descriptions of streams, groups and consumers.

use std::time::Duration;

use super::groups::GroupKey;
use super::nodes::Nodes;
use super::op::Op;
use super::pending::describe;
use super::progress::lag;
use super::reader::Reader;
use super::results::{StreamDetails, StreamInfo};
use super::step::{Step, unless_cold};
use crate::state::{Consumer, Group, Key, Stream};
use crate::storage::Source;
use crate::types::time::{Millis, elapsed, from_millis};
use crate::types::{
    ConsumerDetails, ConsumerInfo, GroupDetails, GroupInfo, IdempotencyInfo, Name, SegmentInfo,
    StreamStats,
};

impl Op<'_> {
    pub fn stream_info(&mut self, key: &Key) -> Step<StreamInfo> {
        let number = self.require(key)?;
        let stream = &self.state[number];
        let (counters, newest) = (stream.counters, stream.newest());
        let first_entry = newest.map(|_| self.reader.entry(stream, counters.head)).transpose();
        let last_entry = newest.map(|newest| self.reader.entry(stream, newest)).transpose();
        let nodes = Nodes { stream, entries: self.live.settings.node_entries };
        Ok(StreamInfo {
            len: stream.len(),
            last_id: counters.last_id,
            max_deleted: counters.max_deleted,
            entries_added: counters.entries_added,
            nodes: nodes.count(),
            groups: stream.groups.len() as u64,
            stored_bytes: stream.extents.bytes().stored(),
            expires_at: stream.expires_at.map(from_millis),
            idempotency: IdempotencyInfo {
                duration: Duration::from_secs(stream.window.seconds.into()),
                keys_per_producer: stream.window.keys_per_producer,
                producers: stream.remembered.producer_count(),
                keys: stream.remembered.key_count(),
                added: counters.keys_added,
                duplicates: counters.duplicates,
            },
            first_entry: first_entry?,
            last_entry: last_entry?,
        })
    }

    pub fn stream_details(&mut self, key: &Key, count: usize) -> Step<StreamDetails> {
        let (info, infos) = (self.stream_info(key)?, self.groups(key)?);
        let number = self.require(key)?;
        let (stream, now) = (&self.state[number], self.now);
        let details = |(info, group): (GroupInfo, &Group)| {
            let consumer = |it: &Consumer| {
                let rows = it.pending.iter().take(count).filter_map(|id| group.rows.get(id));
                ConsumerDetails {
                    info: consumer_info(it, now),
                    pending: rows.map(|row| describe(group, row, now)).collect(),
                }
            };
            let pending =
                group.rows.iter().take(count).map(|row| describe(group, row, now)).collect();
            GroupDetails { info, pending, consumers: group.consumers().map(consumer).collect() }
        };
        let groups =
            infos.into_iter().zip(stream.groups.values().map(|it| &**it)).map(details).collect();
        let entries = self.view(number, stream.first_runs(stream.ordinals(), count));
        Ok(StreamDetails { info, entries, groups })
    }

    pub fn stream_stats(&mut self, key: &Key) -> Step<StreamStats> {
        let number = self.require(key)?;
        let stream = &self.state[number];
        Ok(StreamStats {
            acked: stream.groups.values().map(|group| group.acked).sum(),
            entries_added: stream.counters.entries_added,
            groups: stream.groups.len() as u64,
        })
    }

    pub fn stored_bytes(&mut self, key: &Key) -> Step<u64> {
        let number = self.require(key)?;
        Ok(self.state[number].extents.bytes().stored())
    }

    pub fn segments(&mut self, key: &Key) -> Step<Vec<SegmentInfo>> {
        let number = self.require(key)?;
        let stream = &self.state[number];
        let segments = stream.extents.list().iter().filter_map(|extent| {
            let Source::Segment(segment) = extent.source(number) else {
                return None;
            };
            let live = stream.count(segment.span.ordinals());
            Some(SegmentInfo {
                file: segment.file().name(),
                first_id: segment.span.first_id,
                last_id: segment.span.last_id,
                live,
                dead: segment.span.end - segment.span.first - live,
                bytes: segment.len,
                sealed: segment.sealed,
            })
        });
        Ok(segments.collect())
    }

    pub fn groups(&mut self, key: &Key) -> Step<Vec<GroupInfo>> {
        let number = self.require(key)?;
        let stream = &self.state[number];
        let mut infos = Vec::new();
        for name in stream.groups.keys() {
            infos.extend(unless_cold(group_info(&mut self.reader, stream, name, self.now))?);
        }
        self.reader.settled().map(|()| infos)
    }

    pub fn group_info(&mut self, key: GroupKey) -> Step<GroupInfo> {
        group_info(&mut self.reader, &self.state[key.stream], key.name, self.now)
    }

    pub fn consumers(&self, key: GroupKey) -> Vec<ConsumerInfo> {
        self.group(key).consumers().map(|consumer| consumer_info(consumer, self.now)).collect()
    }
}

fn group_info(reader: &mut Reader, stream: &Stream, name: &Name, now: Millis) -> Step<GroupInfo> {
    let group = &stream.groups[name];
    let unread = reader.seek_after(stream, group.cursor)?;
    Ok(GroupInfo {
        name: name.clone(),
        consumers: group.consumer_count(),
        pending: group.rows.len() as u64,
        released: group.released,
        longest_idle: group.first_delivery_from(0).map(|time| elapsed(time, now)),
        last_delivered: group.cursor,
        entries_read: group.entries_read,
        lag: lag(reader, stream, group, unread)?,
        backlog: stream.count(unread..stream.counters.end),
    })
}

fn consumer_info(consumer: &Consumer, now: Millis) -> ConsumerInfo {
    ConsumerInfo {
        name: consumer.name.clone(),
        pending: consumer.pending.len() as u64,
        seen_at: from_millis(consumer.seen),
        idle: elapsed(consumer.seen, now),
        active_at: consumer.active.map(from_millis),
        inactive: consumer.active.map(|active| elapsed(active, now)),
    }
}
