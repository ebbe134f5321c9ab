//! Encodes values and streams, for files and for payloads.

use std::collections::HashMap;

use super::layout::{ENTRY_HAS_NODE_NAMES, NONE, prefix, tag};
use super::listpack::{Item, ListpackWriter};
use crate::format::PackedFields;
use crate::ops::verbatim::{GroupState, Idempotency, StreamState, Value};
use crate::types::Id;

/// Redis's defaults. It keeps the nodes that it loads, and trims by whole nodes.
const NODE_ENTRIES: i64 = 100;
const NODE_BYTES: usize = 4096;
/// Redis's default window, for a stream that has none.
const DEFAULT_IDEMPOTENCY: &Idempotency = &Idempotency {
    seconds: 100,
    keys_per_producer: 100,
    records: Vec::new(),
    added: 0,
    duplicates: 0,
};

pub(super) fn put_number(out: &mut Vec<u8>, number: u64) {
    match number {
        ..0x40 => out.push(number as u8),
        0x40..0x4000 => out.extend((0x4000 | number as u16).to_be_bytes()),
        0x4000..=0xffff_ffff => {
            out.push(prefix::LENGTH_32);
            out.extend((number as u32).to_be_bytes());
        }
        _ => {
            out.push(prefix::LENGTH_64);
            out.extend(number.to_be_bytes());
        }
    }
}

pub(super) fn put_string(out: &mut Vec<u8>, string: &[u8]) {
    let (encoding, number, bytes) = match Item::of(string) {
        Item::Integer(it) if i8::try_from(it).is_ok() => (prefix::INTEGER_8, it, 1),
        Item::Integer(it) if i16::try_from(it).is_ok() => (prefix::INTEGER_16, it, 2),
        Item::Integer(it) if i32::try_from(it).is_ok() => (prefix::INTEGER_32, it, 4),
        _ => {
            put_number(out, string.len() as u64);
            return out.extend_from_slice(string);
        }
    };
    out.push(encoding);
    out.extend_from_slice(&number.to_le_bytes()[..bytes]);
}

fn put_id(out: &mut Vec<u8>, id: Id) {
    put_number(out, id.ms);
    put_number(out, id.seq);
}

fn put_raw_id(out: &mut Vec<u8>, id: Id) {
    out.extend([id.ms, id.seq].map(u64::to_be_bytes).as_flattened());
}

fn put_raw_ids(out: &mut Vec<u8>, ids: &[Id]) {
    put_number(out, ids.len() as u64);
    ids.iter().for_each(|id| put_raw_id(out, *id));
}

/// Values get the plain encodings, which every release reads and then packs as it sees fit.
pub(super) fn value_tag(value: &Value) -> u8 {
    match value {
        Value::String(_) => tag::STRING,
        Value::List(_) => tag::LIST,
        Value::Set(_) => tag::SET,
        Value::Hash(_) => tag::HASH,
        Value::SortedSet(_) => tag::SORTED_SET,
    }
}

pub(super) fn put_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::String(string) => put_string(out, string),
        Value::List(items) | Value::Set(items) | Value::Hash(items) => {
            let width = if matches!(value, Value::Hash(_)) { 2 } else { 1 };
            put_number(out, items.len() as u64 / width);
            items.iter().for_each(|item| put_string(out, item));
        }
        Value::SortedSet(items) => {
            put_number(out, items.len() as u64 / 2);
            for (member, score) in items.scores() {
                put_string(out, member);
                out.extend(score.to_le_bytes());
            }
        }
    }
}

/// Encodes a stream but for its number of nodes, which comes first and is known last.
pub(super) struct StreamEncoder {
    pub tag: u8,
    pub nodes: u64,
    pub len: u64,
    first_id: Option<Id>,
    /// The open node: its first ID, that entry's names, and its entries.
    base: Id,
    names: Vec<u8>,
    name_count: usize,
    entry_count: i64,
    head: ListpackWriter,
    entries: ListpackWriter,
}

impl StreamEncoder {
    pub fn new(version: u16) -> Self {
        let tag = match version {
            ..=9 => tag::STREAM,
            10 => tag::STREAM_WITH_COUNTERS,
            13 => tag::STREAM_WITH_IDEMPOTENCY,
            14 => tag::STREAM_WITH_RELEASES,
            _ => tag::STREAM_WITH_ACTIVE_TIMES,
        };
        let listpack = || ListpackWriter::new(version <= 10);
        Self {
            tag,
            nodes: 0,
            len: 0,
            first_id: None,
            base: Id::MIN,
            names: Vec::new(),
            name_count: 0,
            entry_count: 0,
            head: listpack(),
            entries: listpack(),
        }
    }

    /// Adds an entry, and writes the node before it if that is full.
    pub fn push(&mut self, out: &mut Vec<u8>, id: Id, fields: PackedFields) {
        let bytes = self.names.len() + self.entries.bytes() + fields.values.len();
        if self.entry_count == NODE_ENTRIES || bytes > NODE_BYTES {
            self.close_node(out);
        }
        if self.entry_count == 0 {
            (self.base, self.name_count) = (id, fields.count);
            fields.names.clone_into(&mut self.names);
        }
        let (entries, count) = (&mut self.entries, fields.count as i64);
        let has_own_names = fields.names != self.names;
        entries.integer(if has_own_names { 0 } else { ENTRY_HAS_NODE_NAMES });
        entries.integer(id.ms.wrapping_sub(self.base.ms).cast_signed());
        entries.integer(id.seq.wrapping_sub(self.base.seq).cast_signed());
        if has_own_names {
            entries.integer(count);
        }
        for (name, value) in fields.pairs() {
            if has_own_names {
                entries.text(name);
            }
            entries.text(value);
        }
        entries.integer(if has_own_names { 2 * count + 4 } else { count + 3 });
        self.first_id.get_or_insert(id);
        self.entry_count += 1;
        self.len += 1;
    }

    fn close_node(&mut self, out: &mut Vec<u8>) {
        if self.entry_count == 0 {
            return;
        }
        let (live, deleted) = (std::mem::take(&mut self.entry_count), 0);
        [live, deleted, self.name_count as i64].into_iter().for_each(|it| self.head.integer(it));
        let names =
            PackedFields { count: self.name_count, names: &self.names, values: &self.names };
        names.pairs().for_each(|(name, _)| self.head.text(name));
        self.head.integer(0);
        put_number(out, 16);
        put_raw_id(out, self.base);
        let mut parts = [&mut self.head, &mut self.entries];
        put_number(out, ListpackWriter::size_of(&parts) as u64);
        ListpackWriter::finish(&mut parts, out);
        self.nodes += 1;
    }

    /// Writes the last node, and as much of `state` as the version has room for.
    pub fn finish(&mut self, out: &mut Vec<u8>, state: &StreamState) {
        self.close_node(out);
        put_number(out, self.len);
        put_id(out, state.counters.last_id);
        if self.tag >= tag::STREAM_WITH_COUNTERS {
            put_id(out, self.first_id.unwrap_or(Id::MIN));
            put_id(out, state.counters.max_deleted);
            put_number(out, state.counters.entries_added);
        }
        put_number(out, state.groups.len() as u64);
        state.groups.iter().for_each(|group| put_group(out, self.tag, group));
        if self.tag >= tag::STREAM_WITH_IDEMPOTENCY {
            put_idempotency(out, state.idempotency.as_ref().unwrap_or(DEFAULT_IDEMPOTENCY));
        }
    }
}

fn put_group(out: &mut Vec<u8>, tag: u8, group: &GroupState) {
    put_string(out, &group.name);
    put_id(out, group.cursor);
    if tag >= tag::STREAM_WITH_COUNTERS {
        put_number(out, group.entries_read.unwrap_or(NONE));
    }
    let has_releases = tag >= tag::STREAM_WITH_RELEASES;
    let mut rows =
        Vec::from_iter(group.pending.iter().filter(|it| has_releases || it.owner.is_some()));
    let mut owned = HashMap::<Option<&[u8]>, Vec<Id>>::new();
    rows.iter().for_each(|row| owned.entry(row.owner.as_deref()).or_default().push(row.id));
    rows.sort_by_key(|row| row.id);
    put_number(out, rows.len() as u64);
    for row in rows {
        put_raw_id(out, row.id);
        out.extend(row.delivered_at.to_le_bytes());
        put_number(out, row.deliveries);
    }
    put_number(out, group.consumers.len() as u64);
    for consumer in &group.consumers {
        put_string(out, &consumer.name);
        out.extend(consumer.seen.to_le_bytes());
        if tag >= tag::STREAM_WITH_ACTIVE_TIMES {
            out.extend(consumer.active.unwrap_or(NONE).to_le_bytes());
        }
        put_raw_ids(out, &owned.remove(&Some(&*consumer.name)).unwrap_or_default());
    }
    if has_releases {
        put_raw_ids(out, &owned.remove(&None).unwrap_or_default());
    }
}

fn put_idempotency(out: &mut Vec<u8>, idempotency: &Idempotency) {
    put_number(out, idempotency.seconds.into());
    put_number(out, idempotency.keys_per_producer.into());
    let producers = idempotency.records.chunk_by(|one, next| one.producer == next.producer);
    put_number(out, producers.clone().count() as u64);
    for records in producers {
        put_string(out, &records[0].producer);
        put_number(out, records.len() as u64);
        for record in records {
            put_string(out, &record.key);
            put_id(out, record.id);
        }
    }
    put_number(out, idempotency.added);
    put_number(out, idempotency.duplicates);
}
