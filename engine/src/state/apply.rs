//! Applies effects: live, from the journals and from the commit log alike.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use super::extents::{Extent, Place};
use super::group::Group;
use super::keyspace::{DATABASES, DbKey, SYSTEM_DATABASE};
use super::store::{State, slot};
use super::stream::{Footprint, Stream};
use crate::format::{Counters, Decoded, Effect, FileId, Journal, Location, Malformed, Span};
use crate::types::Name;
use crate::types::time::Millis;

const NO_STREAM: Malformed = Malformed("a record names an unknown stream");
const OUT_OF_BOUNDS: Malformed = Malformed("a record names entries that its stream lacks");

impl State {
    /// An error means that the effect does not fit the state, which only damage
    /// or a bug can cause.
    pub fn apply(&mut self, effect: &Effect) -> Decoded<()> {
        match effect.copied_to() {
            Some(Journal::Catalog) => effect.encode(&mut self.changes.copied.catalog),
            Some(Journal::Pel) => effect.encode(&mut self.changes.copied.pel),
            None => {}
        }
        match *effect {
            Effect::CreateStream { stream, database, key, window } => {
                let key = self.free_key(database, key)?;
                if self.streams.contains_key(&stream) {
                    return Err(Malformed("a stream is created twice"));
                }
                self.next_stream = self.next_stream.max(stream + 1);
                self.keyspaces[slot(database)].insert(&key.name, stream);
                let mut created = Box::new(Stream::new(stream, key, window));
                created.match_rules(&self.rules);
                self.streams.insert(stream, created);
                self.mark_dirty(stream);
            }
            Effect::RemoveStream { stream } => {
                let key = self.get(stream).ok_or(NO_STREAM)?.key.clone();
                self.keyspaces[slot(key.database)].remove(&key.name);
                self.discard(stream)?;
            }
            Effect::Rename { stream, database, key } => {
                let key = self.free_key(database, key)?;
                let renamed = self.streams.get_mut(&stream).ok_or(NO_STREAM)?;
                let old = mem::replace(&mut renamed.key, key);
                renamed.match_rules(&self.rules);
                self.keyspaces[slot(old.database)].remove(&old.name);
                self.keyspaces[slot(old.database)].count_expiry(renamed.expires_at, None);
                self.keyspaces[slot(database)].insert(&renamed.key.name, stream);
                self.keyspaces[slot(database)].count_expiry(None, renamed.expires_at);
            }
            Effect::ClearDatabase { database } => {
                for stream in self.keyspace(known(database)?).numbers() {
                    self.discard(stream)?;
                }
                let keys = mem::take(&mut self.keyspaces[slot(database)]);
                self.changes.garbage.push(Box::new(keys));
            }
            Effect::SwapDatabases { one, other } => {
                self.keyspaces.swap(slot(known(one)?), slot(known(other)?));
                for database in [one, other] {
                    for stream in self.keyspace(database).numbers() {
                        self.streams.get_mut(&stream).ok_or(NO_STREAM)?.key.database = database;
                    }
                }
            }
            Effect::SetExpiry { stream, at } => self.set_expiry(stream, at)?,
            Effect::Place { stream, span, location } => {
                let stream = self.streams.get_mut(&stream).ok_or(NO_STREAM)?;
                stream.place(span, location, &mut self.changes.dead_files)?;
            }
            _ => self.change_stream(effect)?,
        }
        Ok(())
    }

    fn free_key(&self, database: u8, name: &[u8]) -> Decoded<DbKey> {
        let key = DbKey { database: known(database)?, name: Name::new(name) };
        if self.find(&key).is_some() { Err(Malformed("two streams have one key")) } else { Ok(key) }
    }

    fn set_expiry(&mut self, number: u64, at: Option<Millis>) -> Decoded<()> {
        let stream = self.streams.get_mut(&number).ok_or(NO_STREAM)?;
        let old = mem::replace(&mut stream.expires_at, at);
        self.keyspaces[slot(stream.key.database)].count_expiry(old, at);
        old.inspect(|old| _ = self.expiries.remove(&(*old, number)));
        self.expiries.extend(at.map(|at| (at, number)));
        Ok(())
    }

    /// Removes all of a stream but its key.
    fn discard(&mut self, number: u64) -> Decoded<()> {
        self.set_expiry(number, None)?;
        self.clear_timer(number);
        let stream = self.streams.remove(&number).ok_or(NO_STREAM)?;
        self.totals.replace(stream.counted, Footprint::default());
        self.changes
            .dead_files
            .extend(stream.extents.list().iter().filter_map(|it| it.own_file(number)));
        self.changes.garbage.push(stream);
        Ok(())
    }

    /// Has the next checkpoint look at the stream, if it still exists.
    pub fn mark_dirty(&mut self, number: u64) {
        if let Some(stream) = self.streams.get_mut(&number) {
            stream.mark_dirty(&mut self.changes.streams);
        }
    }

    #[inline]
    fn change_stream(&mut self, effect: &Effect) -> Decoded<()> {
        let number = effect.stream().ok_or(NO_STREAM)?;
        let stream = self.streams.get_mut(&number).ok_or(NO_STREAM)?;
        stream.mark_dirty(&mut self.changes.streams);
        let dead_files = &mut self.changes.dead_files;
        match *effect {
            Effect::Append { ordinal, id, second, fields, .. } => {
                let counters = &mut stream.counters;
                if ordinal != counters.end || id <= counters.last_id {
                    return Err(Malformed("an entry is out of order"));
                }
                if counters.head == ordinal {
                    counters.node_base = ordinal;
                }
                (counters.end, counters.last_id, counters.last_second) = (ordinal + 1, id, second);
                counters.entries_added = counters.entries_added.saturating_add(1);
                stream.extents.append(ordinal, id, second, fields, self.block_bytes);
                self.changes.has_entries = true;
            }
            Effect::MoveHead { head, .. } => stream.move_head(head, dead_files)?,
            Effect::AddTombstones { ref ordinals, .. } => {
                stream.add_tombstones(ordinals.clone(), dead_files)?
            }
            Effect::SetCounters { counters, .. } => {
                if counters.end < stream.counters.end || counters.node_base > counters.head {
                    return Err(OUT_OF_BOUNDS);
                }
                stream.counters = Counters { head: stream.counters.head, ..counters };
                stream.move_head(counters.head, dead_files)?;
            }
            Effect::Rewind { end, id, .. } => {
                stream.rewinds.retain(|(earlier, _)| *earlier < end);
                stream.rewinds.iter_mut().for_each(|(_, ceiling)| *ceiling = id.min(*ceiling));
                stream.rewinds.push((end, id));
                stream.groups.values_mut().for_each(|group| group.forget_dangling());
                stream.acked_scan = None;
            }
            Effect::SetWindow { window, .. } => {
                (stream.window, stream.idempotency_keys) = (window, Default::default());
            }
            Effect::PutIdempotencyKey { producer, key, id, .. } => {
                let next_to_go = (stream.idempotency_keys)
                    .remember(producer, key, id, stream.window.keys_per_producer)
                    .ok_or(Malformed("an idempotency key is remembered twice"))?;
                stream.counters.keys_added += 1;
                let due = stream.forgets_at(next_to_go.ms);
                // On a whole second, so that a busy stream is swept once a second.
                self.schedule(number, due.saturating_add(1000) / 1000 * 1000);
            }
            Effect::ExpireIdempotencyKeys { until, .. } => stream.idempotency_keys.forget(until),
            Effect::RemoveGroup { group, .. } => {
                stream.acked_scan = None;
                self.changes.garbage.extend(stream.groups.remove(group).map(|it| it as _));
            }
            Effect::SetPolicy { ref policy, .. } => {
                stream.set_policy(policy);
                self.may_have_policies = true;
            }
            Effect::SetGroupPolicy { group, ref policy, .. } => {
                stream.set_group_policy(group, policy);
                self.may_have_policies = true;
            }
            _ => stream.change_group(effect)?,
        }
        Ok(())
    }
}

fn known(database: u8) -> Decoded<u8> {
    if usize::from(database) < DATABASES || database == SYSTEM_DATABASE {
        Ok(database)
    } else {
        Err(Malformed("a record names an unknown database"))
    }
}

impl Stream {
    #[inline]
    fn mark_dirty(&mut self, dirty_streams: &mut Vec<u64>) {
        if !mem::replace(&mut self.is_dirty, true) {
            dirty_streams.push(self.number);
        }
    }

    fn move_head(&mut self, head: u64, dead_files: &mut BTreeSet<FileId>) -> Decoded<()> {
        if head < self.counters.head || head > self.counters.end {
            return Err(OUT_OF_BOUNDS);
        }
        let head = self.tombstones.advance(head);
        self.counters.head = head;
        self.rewinds.retain(|(end, _)| *end > head);
        self.drop_extents(0..head, dead_files);
        Ok(())
    }

    fn add_tombstones(
        &mut self,
        ordinals: Range<u64>,
        dead_files: &mut BTreeSet<FileId>,
    ) -> Decoded<()> {
        if ordinals.is_empty()
            || ordinals.start < self.counters.head
            || ordinals.end > self.counters.end
        {
            return Err(OUT_OF_BOUNDS);
        }
        if ordinals.start == self.counters.head {
            return self.move_head(ordinals.end, dead_files);
        }
        let run = self.tombstones.insert(ordinals);
        let tombstoned = &mut self.changes.get_or_insert_default().tombstoned;
        if !tombstoned.last().is_some_and(|last| run.contains(last)) {
            tombstoned.push(run.start);
        }
        self.drop_extents(run, dead_files);
        Ok(())
    }

    fn drop_extents(&mut self, dead: Range<u64>, dead_files: &mut BTreeSet<FileId>) {
        self.extents.remove_within(dead, |extent| dead_files.extend(extent.own_file(self.number)));
    }

    fn place(
        &mut self,
        span: Span,
        location: Location,
        dead_files: &mut BTreeSet<FileId>,
    ) -> Decoded<()> {
        if span.end > self.counters.end {
            return Err(OUT_OF_BOUNDS);
        }
        // Trims go on while a checkpoint writes. They may have killed all that it
        // wrote here, or all that a segment had before it grew.
        let extent = Extent { span, place: Place::Stored(location) };
        let file = extent.own_file(self.number);
        if self.count(span.ordinals()) == 0 {
            dead_files.extend(file);
            return Ok(());
        }
        self.extents.replace(extent, |old| dead_files.extend(old.own_file(self.number)));
        file.inspect(|file| _ = dead_files.remove(file));
        Ok(())
    }

    fn change_group(&mut self, effect: &Effect) -> Decoded<()> {
        match *effect {
            Effect::PutGroup { group, cursor, entries_read, .. } => {
                if !self.groups.contains_key(group) {
                    self.groups.insert(Name::new(group), Box::default());
                }
                let group = self.dirty_group(group)?;
                (group.cursor, group.entries_read) = (cursor, entries_read);
            }
            Effect::PutConsumer { group, consumer, seen, active, .. } => {
                self.dirty_group(group)?.put_consumer(consumer, seen, active);
            }
            Effect::RemoveConsumer { group, consumer, .. } => {
                self.acked_scan = None;
                // The journal may hear of a removal before it has heard of the group.
                if let Ok(group) = self.dirty_group(group) {
                    group.remove_consumer(consumer);
                }
            }
            Effect::PutPending { group, owner, time, deliveries, turn, ref ids, .. } => {
                self.dirty_group(group)?.put_pending(owner, time, deliveries, turn, ids)?;
            }
            Effect::RemovePending { group, ref ids, .. } => {
                let group = self.dirty_group(group)?;
                ids.iter().for_each(|id| group.remove_pending(*id));
                if let Some(scan) = &mut self.acked_scan {
                    scan.note_freed(ids);
                }
            }
            _ => return Err(Malformed("a record is not about a group")),
        }
        Ok(())
    }

    fn dirty_group(&mut self, name: &[u8]) -> Decoded<&mut Group> {
        let group =
            self.groups.get_mut(name).ok_or(Malformed("a record names an unknown group"))?;
        if !mem::replace(&mut group.is_dirty, true) {
            self.changes.get_or_insert_default().groups.push(Name::new(name));
        }
        Ok(group)
    }
}
