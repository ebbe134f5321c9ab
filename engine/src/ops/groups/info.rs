//! Descriptions of groups and consumers.

use super::pending::describe_pending;
use super::progress::lag;
use crate::ops::exec::{GroupKey, Op, Reader, Step, unless_cold};
use crate::ops::results::StreamDetails;
use crate::state::{Consumer, DbKey, Group, Stream};
use crate::types::time::{Millis, elapsed, from_millis};
use crate::types::{ConsumerDetails, ConsumerInfo, GroupDetails, GroupInfo, Name};

impl Op<'_> {
    pub fn stream_details(&mut self, key: &DbKey, count: usize) -> Step<StreamDetails> {
        let (info, infos) = (self.stream_info(key)?, self.groups(key)?);
        let number = self.require_stream(key)?;
        let (stream, now) = (&self.state[number], self.now);
        let details = |(info, group): (GroupInfo, &Group)| {
            let retries = stream.retries(&info.name);
            let describe = |row| describe_pending(group, &row, retries.due(&row), now);
            let consumer = |it: &Consumer| {
                let rows = group.all_rows_of(it).take(count);
                ConsumerDetails {
                    info: consumer_info(group, it, now),
                    pending: rows.map(describe).collect(),
                }
            };
            let pending = group.rows.iter().take(count).map(describe).collect();
            GroupDetails { info, pending, consumers: group.consumers().map(consumer).collect() }
        };
        let groups =
            infos.into_iter().zip(stream.groups.values().map(|it| &**it)).map(details).collect();
        let runs = self.reader.ranks(stream).first_runs(stream.ordinals(), count)?;
        let entries = self.view(number, runs);
        Ok(StreamDetails { info, entries, groups })
    }

    pub fn groups(&mut self, key: &DbKey) -> Step<Vec<GroupInfo>> {
        let number = self.require_stream(key)?;
        let stream = &self.state[number];
        let mut infos = Vec::new();
        for name in stream.groups.keys() {
            infos.extend(unless_cold(group_info(&mut self.reader, stream, name, self.now))?);
        }
        self.reader.check_all_fetched().map(|()| infos)
    }

    pub fn group_info(&mut self, key: GroupKey) -> Step<GroupInfo> {
        group_info(&mut self.reader, &self.state[key.stream], key.name, self.now)
    }

    pub fn consumers(&self, key: GroupKey) -> Vec<ConsumerInfo> {
        let group = self.group(key);
        group.consumers().map(|consumer| consumer_info(group, consumer, self.now)).collect()
    }
}

fn group_info(reader: &mut Reader, stream: &Stream, name: &Name, now: Millis) -> Step<GroupInfo> {
    let group = &stream.groups[name];
    let unread = reader.seek_after(stream, group.cursor)?;
    let backlog = reader.ranks(stream).count(unread..stream.counters.end)?;
    Ok(GroupInfo {
        name: name.clone(),
        consumers: group.consumer_count(),
        pending: group.rows.len() as u64,
        released: group.released,
        longest_idle: group.rows.first_delivery_from(0).map(|time| elapsed(time, now)),
        last_delivered: group.cursor,
        entries_read: group.entries_read,
        lag: lag(reader, stream, group, unread)?,
        backlog,
    })
}

fn consumer_info(group: &Group, consumer: &Consumer, now: Millis) -> ConsumerInfo {
    ConsumerInfo {
        name: consumer.name.clone(),
        pending: group.row_count_of(consumer),
        seen_at: from_millis(consumer.seen),
        idle: elapsed(consumer.seen, now),
        active_at: consumer.active.map(from_millis),
        inactive: consumer.active.map(|active| elapsed(active, now)),
    }
}
