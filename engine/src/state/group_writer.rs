//! Describes a group as effects, for the PEL journal.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::group::{Consumer, Group};
use super::group_changes::DrainedChanges;
use super::pending_row::PendingRow;
use crate::format::{Effect, PendingRemoval, Tally};
use crate::types::{Id, Name};

pub(super) struct GroupWriter<'a> {
    stream: u64,
    name: &'a Name,
    group: &'a Group,
    out: &'a mut Vec<u8>,
}

impl<'a> GroupWriter<'a> {
    /// Writes the group's own record, which must precede those of its consumers and rows.
    pub fn new(stream: u64, name: &'a Name, group: &'a Group, out: &'a mut Vec<u8>) -> Self {
        Self::with_tally(stream, name, group, group.tally, out)
    }

    pub fn with_tally(
        stream: u64,
        name: &'a Name,
        group: &'a Group,
        tally: Tally,
        out: &'a mut Vec<u8>,
    ) -> Self {
        Effect::PutGroup {
            stream,
            group: name,
            cursor: group.cursor,
            entries_read: group.entries_read,
            tally: Some(tally),
        }
        .encode(out);
        Self { stream, name, group, out }
    }

    pub fn changes(&mut self, changes: &DrainedChanges) {
        let group = self.group;
        changes
            .consumers
            .iter()
            .filter_map(|it| group.consumer(it))
            .for_each(|it| self.consumer(it));
        // Write removals before rows, because an ID may have been removed and then made pending
        // again.
        if !changes.removed.is_empty() {
            let (ids, cause) = (Cow::Borrowed(&changes.removed[..]), PendingRemoval::Unknown);
            Effect::RemovePending { stream: self.stream, group: self.name, ids, cause }
                .encode(self.out);
        }
        self.rows(changes.rows.iter().copied());
    }

    pub fn consumer(&mut self, consumer: &Consumer) {
        let Consumer { ref name, seen, active, .. } = *consumer;
        Effect::PutConsumer { stream: self.stream, group: self.name, consumer: name, seen, active }
            .encode(self.out);
    }

    /// Rows that were delivered together share one effect, and only the first effect of each owner
    /// has the names. A redriven entry's fields follow its row.
    pub fn rows(&mut self, rows: impl Iterator<Item = PendingRow>) {
        let (mut rows, mut ids) = (rows.peekable(), Vec::new());
        // For each owner's slot, how many owners were named before it.
        let mut named = BTreeMap::new();
        while let Some(first) = rows.next() {
            ids.clear();
            ids.push(first.id);
            let mut last = first;
            while let Some(next) = rows.next_if(|next| last.is_followed_by(next)) {
                ids.push(next.id);
                last = next;
            }
            let owner = self.group.owner(&first).map(|consumer| &*consumer.name);
            let PendingRow { time, deliveries, order, .. } = first;
            let count = named.len();
            let named_ago = count.checked_sub(1 + *named.entry(first.owner).or_insert(count));
            Effect::PutPending {
                stream: self.stream,
                group: self.name,
                owner,
                time,
                deliveries,
                order,
                ids: Cow::Borrowed(&ids),
                is_delivery: false,
            }
            .encode_after(named_ago, self.out);
            ids.iter().for_each(|id| self.redriven_entry(*id));
        }
    }

    fn redriven_entry(&mut self, id: Id) {
        if let Some(block) = self.group.redriven_entry(id) {
            Effect::KeepEntry {
                stream: self.stream,
                group: self.name,
                id,
                fields: block.fields(0),
            }
            .encode(self.out);
        }
    }
}
