//! Describes the state as effects, for the journals: what has changed, or all of it.

use std::borrow::Cow;
use std::mem;

use super::extents::Place;
use super::group::{Consumer, Group, PendingRow};
use super::store::{Records, State};
use super::stream::Stream;
use crate::format::Effect;
use crate::types::Name;

impl State {
    /// Marks the state clean. Returns the effects that bring the journals up to
    /// it, and the streams that had changed. Where their new entries go is for
    /// the checkpoint to add.
    pub fn take_changes(&mut self) -> (Records, Vec<u64>) {
        let mut records = mem::take(&mut self.changes.copied);
        let mut numbers = mem::take(&mut self.changes.streams);
        (self.changes.has_entries, self.changes.is_urgent) = (false, false);
        numbers.retain(|number| self.streams.contains_key(number));
        for &number in &numbers {
            if let Some(stream) = self.streams.get_mut(&number) {
                stream.take_changes(&mut records);
            }
            self.recount(number);
        }
        (records, numbers)
    }

    /// A whole catalog, but for the entries that are still in memory.
    pub fn describe_catalog(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.streams().for_each(|stream| stream.describe(&mut out));
        out
    }

    /// A whole PEL journal.
    pub fn describe_groups(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for stream in self.streams() {
            for (name, group) in &stream.groups {
                let mut writer = GroupWriter::new(stream.number, name, group, &mut out);
                group.consumers().for_each(|consumer| writer.consumer(consumer));
                writer.rows(group.rows.iter());
            }
        }
        out
    }
}

impl Stream {
    fn take_changes(&mut self, records: &mut Records) {
        let stream = self.number;
        self.is_dirty = false;
        self.extents.close();
        Effect::SetCounters { stream, counters: self.counters }.encode(&mut records.catalog);
        let Some(mut changes) = self.changes.take() else { return };

        changes.tombstoned.sort_unstable();
        let mut written = self.counters.head;
        for ordinal in changes.tombstoned {
            if ordinal >= written
                && let Some(ordinals) = self.tombstones.run_from(ordinal)
            {
                written = ordinals.end;
                Effect::AddTombstones { stream, ordinals }.encode(&mut records.catalog);
            }
        }

        for name in changes.groups {
            let Some(group) = self.groups.get_mut(&name) else {
                continue;
            };
            let (consumers, removed, rows) = group.take_changes();
            let mut writer = GroupWriter::new(stream, &name, group, &mut records.pel);
            consumers.iter().filter_map(|it| group.consumer(it)).for_each(|it| writer.consumer(it));
            // First, since an ID may have left and come back.
            if !removed.is_empty() {
                Effect::RemovePending { stream, group: &name, ids: removed.into() }
                    .encode(writer.out);
            }
            writer.rows(rows.iter());
        }
    }

    fn describe(&self, out: &mut Vec<u8>) {
        let stream = self.number;
        let mut put = |effect: Effect| effect.encode(out);
        put(Effect::CreateStream {
            stream,
            database: self.key.database,
            key: &self.key.name,
            window: self.window,
        });
        if self.expires_at.is_some() {
            put(Effect::SetExpiry { stream, at: self.expires_at });
        }
        self.own_policies().for_each(&mut put);
        // Before the counters, which overwrite the count of keys that these raise.
        for (producer, key, id) in self.idempotency_keys.iter() {
            put(Effect::PutIdempotencyKey { stream, producer, key, id });
        }
        self.rewinds.iter().for_each(|&(end, id)| put(Effect::Rewind { stream, end, id }));
        put(Effect::SetCounters { stream, counters: self.counters });
        self.tombstones.iter().for_each(|ordinals| put(Effect::AddTombstones { stream, ordinals }));
        for extent in self.extents.list() {
            if let Place::Stored(location) = extent.place {
                put(Effect::Place { stream, span: extent.span, location });
            }
        }
    }
}

struct GroupWriter<'a> {
    stream: u64,
    name: &'a Name,
    group: &'a Group,
    out: &'a mut Vec<u8>,
}

impl<'a> GroupWriter<'a> {
    /// Starts with the group itself.
    fn new(stream: u64, name: &'a Name, group: &'a Group, out: &'a mut Vec<u8>) -> Self {
        Effect::PutGroup {
            stream,
            group: name,
            cursor: group.cursor,
            entries_read: group.entries_read,
        }
        .encode(out);
        Self { stream, name, group, out }
    }

    fn consumer(&mut self, consumer: &Consumer) {
        let Consumer { ref name, seen, active, .. } = *consumer;
        Effect::PutConsumer { stream: self.stream, group: self.name, consumer: name, seen, active }
            .encode(self.out);
    }

    /// Rows that were delivered together share one effect.
    fn rows<'r>(&mut self, rows: impl Iterator<Item = &'r PendingRow>) {
        let (mut rows, mut ids) = (rows.peekable(), Vec::new());
        while let Some(first) = rows.next() {
            ids.clear();
            ids.push(first.id);
            let mut last = first;
            while let Some(next) = rows.next_if(|next| last.is_followed_by(next)) {
                ids.push(next.id);
                last = next;
            }
            let owner = self.group.owner(first).map(|consumer| &*consumer.name);
            let PendingRow { time, deliveries, turn, .. } = *first;
            let ids = Cow::Borrowed(&ids[..]);
            Effect::PutPending {
                stream: self.stream,
                group: self.name,
                owner,
                time,
                deliveries,
                turn,
                ids,
            }
            .encode(self.out);
        }
    }
}
