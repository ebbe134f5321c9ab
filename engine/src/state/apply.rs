//! Applies effects to the state, whether an operation has just emitted them or they were read
//! from a file. Effects on the keys of streams are handled here and in `discarding.rs`, those on
//! their contents in `apply_stream.rs`, and those on values in `values/apply.rs`.

use std::mem;

use super::budget::Budget;
use super::keyspace::{DbKey, Keyspace, known, slot};
use super::object::Header;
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
                if self.find_name(database, key).is_some() {
                    return Err(TAKEN);
                }
                self.values.apply(effect, &mut self.changes.garbage)
            }
            Effect::CreateStream { stream, database, key, window } => {
                let DbKey { database, name } = self.free_key(database, key)?;
                let header = Header::new(stream, self.keyspace(database).database.clone(), name);
                self.create(Box::new(Stream::new(header, window)))
            }
            Effect::RemoveKey { object, .. } => self.remove(object),
            Effect::Rename { object, database, key } => {
                self.rename(object, self.free_key(database, key)?)
            }
            Effect::ClearDatabase { database } => {
                self.values.apply(effect, &mut self.changes.garbage)?;
                self.clear(known(database)?);
                Ok(())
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
        const TWICE: Malformed = Malformed("an object is created twice");
        let header = &stream.header;
        if self.objects.get(header.number).is_some() {
            return Err(TWICE);
        }
        self.next_object = self.next_object.max(header.number + 1);
        self.keyspaces[slot(header.database.get())].insert(&stream);
        self.changes.mark_dirty(&mut stream.header);
        // This pays in advance for discarding it, should its database be cleared.
        self.changes.total_cost += Budget::OBJECT;
        stream.match_rules(&self.rules);
        self.objects.insert(stream).then_some(()).ok_or(TWICE)
    }

    fn remove(&mut self, number: u64) -> Decoded<()> {
        let stream = self.objects.get(number).ok_or(NO_OBJECT)?;
        self.keyspaces[slot(stream.header.database.get())].remove(stream);
        if stream.header.expires_at.is_some() {
            self.find_next_expiry();
        }
        let stream = self.discard(number).ok_or(NO_OBJECT)?;
        self.changes.garbage.push(stream);
        Ok(())
    }

    fn rename(&mut self, number: u64, key: DbKey) -> Decoded<()> {
        let stream = self.objects.stream_mut(number).ok_or(NO_OBJECT)?;
        self.keyspaces[slot(stream.header.database.get())].remove(stream);
        let (header, to) = (&mut stream.header, slot(key.database));
        (header.database, header.name) = (self.keyspaces[to].database.clone(), key.name);
        self.keyspaces[to].insert(stream);
        stream.match_rules(&self.rules);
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
        self.keyspaces[slot(header.database.get())].change_expiry(number, old, at);
        self.find_next_expiry();
        Ok(())
    }

    pub(super) fn find_next_expiry(&mut self) {
        self.next_expiry = self.keyspaces.iter().filter_map(Keyspace::first_to_expire).min();
    }
}
