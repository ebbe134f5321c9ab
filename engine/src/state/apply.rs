//! Applies effects to the state, whether an operation has just emitted them or they were read
//! from a file. Effects on the keys of streams are handled here, those on their contents in
//! `apply_stream.rs`, and those on values in `values/apply.rs`.

use std::mem;

use super::keyspace::{DbKey, Keyspace, known, slot};
use super::object::{Footprint, Header};
use super::store::State;
use super::stream::Stream;
use crate::format::{Decoded, Effect, Journal, Malformed};
use crate::types::Name;
use crate::types::time::Millis;

const NO_OBJECT: Malformed = Malformed("a record names an unknown key");
const TAKEN: Malformed = Malformed("two objects have one key");

impl State {
    /// An error means that the effect does not fit the state, which only damage
    /// or a bug can cause.
    pub fn apply(&mut self, effect: &Effect) -> Decoded<()> {
        for journal in effect.copied_to() {
            match journal {
                Journal::Catalog => {
                    effect.encode(&mut self.changes.records.catalog);
                    if let Some(copy) = &mut self.catalog_copy {
                        copy.follow(effect);
                    }
                }
                Journal::Pel => effect.encode(&mut self.changes.records.pel),
                Journal::Values => effect.encode(&mut self.changes.records.values),
            }
        }
        match *effect {
            Effect::Value { database, key, ref change, .. } => {
                let (database, key) = change.target().unwrap_or((database, key));
                if self.keyspace(database).get(key).is_some() {
                    return Err(TAKEN);
                }
                self.values.apply(effect, &mut self.changes.garbage)
            }
            Effect::CreateStream { stream, database, key, window } => {
                let DbKey { database, name } = self.free_key(database, key)?;
                let header = Header::new(stream, self.keyspace(database).database.clone(), name);
                self.create(Box::new(Stream::new(header, window)))
            }
            Effect::RemoveKey { object, .. } => {
                let key = self.objects.get(object).ok_or(NO_OBJECT)?.key();
                self.keyspaces[slot(key.database)].remove(&key.name);
                self.discard(object)
            }
            Effect::Rename { object, database, key } => {
                self.rename(object, self.free_key(database, key)?)
            }
            Effect::ClearDatabase { database } => {
                self.values.apply(effect, &mut self.changes.garbage)?;
                self.clear(known(database)?)
            }
            Effect::SwapDatabases { one, other } => {
                self.values.apply(effect, &mut self.changes.garbage)?;
                self.swap(known(one)?, known(other)?);
                Ok(())
            }
            Effect::SetExpiry { object, at } => self.set_expiry(object, at),
            Effect::Notice { object, .. } => self.stream(object).map(drop).ok_or(NO_OBJECT),
            _ => self.change_stream(effect),
        }
    }

    fn create(&mut self, mut stream: Box<Stream>) -> Decoded<()> {
        let header = &mut stream.header;
        if self.objects.get(header.number).is_some() {
            return Err(Malformed("an object is created twice"));
        }
        self.next_object = self.next_object.max(header.number + 1);
        self.keyspaces[slot(header.database.get())].insert(&header.name, header.number);
        self.changes.mark_dirty(header);
        stream.match_rules(&self.rules);
        self.objects.insert(stream);
        Ok(())
    }

    fn rename(&mut self, number: u64, key: DbKey) -> Decoded<()> {
        let stream = self.objects.stream_mut(number).ok_or(NO_OBJECT)?;
        let header = &mut stream.header;
        let (from, to) = (slot(header.database.get()), slot(key.database));
        self.keyspaces[from].remove(&header.name);
        self.keyspaces[from].count_expiry(header.expires_at, None);
        self.keyspaces[to].insert(&key.name, number);
        self.keyspaces[to].count_expiry(None, header.expires_at);
        (header.database, header.name) = (self.keyspaces[to].database.clone(), key.name);
        stream.match_rules(&self.rules);
        Ok(())
    }

    fn clear(&mut self, database: u8) -> Decoded<()> {
        for number in self.keyspace(database).numbers() {
            self.discard(number)?;
        }
        let keys = mem::replace(&mut self.keyspaces[slot(database)], Keyspace::new(database));
        self.changes.garbage.push(Box::new(keys));
        Ok(())
    }

    fn swap(&mut self, one: u8, other: u8) {
        self.keyspaces.swap(slot(one), slot(other));
        for database in [one, other] {
            self.keyspace(database).database.set(database);
        }
    }

    fn free_key(&self, database: u8, name: &[u8]) -> Decoded<DbKey> {
        let key = DbKey { database: known(database)?, name: Name::new(name) };
        if self.find(&key).is_some() || self.values.get(&key).is_some() {
            Err(TAKEN)
        } else {
            Ok(key)
        }
    }

    fn set_expiry(&mut self, number: u64, at: Option<Millis>) -> Decoded<()> {
        let header = &mut self.objects.stream_mut(number).ok_or(NO_OBJECT)?.header;
        let old = mem::replace(&mut header.expires_at, at);
        self.keyspaces[slot(header.database.get())].count_expiry(old, at);
        old.inspect(|old| _ = self.expiries.remove(&(*old, number)));
        self.expiries.extend(at.map(|at| (at, number)));
        Ok(())
    }

    /// Removes an object and everything that refers to it, except its entry in the keyspace.
    /// The caller removes that.
    fn discard(&mut self, number: u64) -> Decoded<()> {
        self.set_expiry(number, None)?;
        self.clear_timer(number);
        let stream = self.objects.remove(number).ok_or(NO_OBJECT)?;
        self.totals.replace(stream.header.counted, Footprint::default());
        self.redriven_bytes -= stream.redriven_bytes;
        self.redrive_cursors.remove(&number);
        self.changes.removed.push(number);
        stream.extents.list().iter().for_each(|it| self.files.release(number, it));
        self.changes.garbage.push(stream);
        Ok(())
    }
}
