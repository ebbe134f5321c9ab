//! Keys and databases: listing, removing, renaming and expiry.

use std::ops::Bound;
use std::time::{Duration, SystemTime};

use super::admission::Change;
use super::op::{EFFECT_BYTES, Op};
use super::step::Step;
use super::waiters::Wake;
use crate::format::Effect;
use crate::state::{DATABASES, Key, SYSTEM_DATABASE};
use crate::types::time::{from_millis, to_millis};
use crate::types::{DatabaseInfo, EventKind, ExpireIf, Name};

impl Op<'_> {
    pub fn database_info(&mut self, database: u8) -> Step<DatabaseInfo> {
        self.reserve_all()?;
        let keyspace = self.state.keyspace(database);
        let mean_expiry =
            keyspace.expiry_sum.checked_div(keyspace.expiring.into()).unwrap_or(0) as u64;
        let mean_time_to_live = Duration::from_millis(mean_expiry.saturating_sub(self.now));
        Ok(DatabaseInfo { streams: keyspace.len(), expiring: keyspace.expiring, mean_time_to_live })
    }

    pub fn keys(
        &mut self,
        database: u8,
        range: (Bound<&Name>, Bound<&Name>),
        count: usize,
        from_end: bool,
    ) -> Step<Vec<Name>> {
        self.reserve_all()?;
        let names = self.state.keyspace(database).range(range).cloned();
        if !from_end {
            return Ok(names.take(count).collect());
        }
        let mut names: Vec<Name> = names.rev().take(count).collect();
        names.reverse();
        Ok(names)
    }

    pub fn scan(&mut self, database: u8, cursor: u64, count: usize) -> Step<(u64, Vec<Name>)> {
        self.reserve_all()?;
        Ok(self.state.keyspace(database).scan(cursor, count))
    }

    pub fn remove(&mut self, keys: &[Key]) -> Step<u64> {
        for key in keys {
            self.find(key)?;
        }
        self.admit(Change::Freeing, keys.len() * EFFECT_BYTES / 8)?;
        let mut removed = 0;
        for key in keys {
            if let Some(stream) = self.state.find(key) {
                self.remove_stream(key, stream)?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    fn remove_stream(&mut self, key: &Key, stream: u64) -> Step<()> {
        self.emit(Effect::RemoveStream { stream })?;
        self.touch(key);
        self.announce(key, 1, || EventKind::Removed);
        Ok(())
    }

    /// Renames within a database, or moves to the same key in another. Says whether it did.
    pub fn rename(&mut self, from: &Key, to: &Key, may_replace: bool) -> Step<bool> {
        let (stream, replaced) = (self.require(from)?, self.find(to)?);
        if from == to || (replaced.is_some() && !may_replace) {
            return Ok(false);
        }
        self.admit(Change::Small, to.name.len())?;
        if let Some(stream) = replaced {
            self.emit(Effect::RemoveStream { stream })?;
        }
        self.emit(Effect::Rename { stream, database: to.database, key: &to.name })?;
        self.touch(from);
        self.touch(to);
        let is_move = from.database != to.database;
        self.announce(to, 0, || EventKind::Created);
        self.announce(
            from,
            0,
            || {
                if is_move { EventKind::MovedFrom } else { EventKind::RenamedFrom }
            },
        );
        self.announce(to, 1, || if is_move { EventKind::MovedTo } else { EventKind::RenamedTo });
        if replaced.is_some() {
            self.announce(to, 0, || EventKind::Overwritten);
        }
        Ok(true)
    }

    pub fn clear_all(&mut self) -> Step<()> {
        (0..DATABASES as u8).try_for_each(|database| self.clear(database))
    }

    pub fn clear(&mut self, database: u8) -> Step<()> {
        self.reserve_all()?;
        let streams = self.state.keyspace(database).len();
        if streams > 0 {
            self.admit(Change::Freeing, 0)?;
            self.touch_database(database, database);
            self.emit(Effect::ClearDatabase { database })?;
            self.announce(&whole(database), streams as usize, || EventKind::Cleared);
        }
        Ok(())
    }

    pub fn swap(&mut self, one: u8, other: u8) -> Step<()> {
        self.reserve_all()?;
        if one != other {
            self.admit(Change::Small, 0)?;
            self.touch_database(one, other);
            self.touch_database(other, one);
            self.emit(Effect::SwapDatabases { one, other })?;
            if one == SYSTEM_DATABASE {
                // Rules apply to numbered databases only.
                self.state.set_rules(&self.live.settings.policies, self.now);
            }
            self.announce(&whole(one), 1, || EventKind::Swapped { other: other.into() });
        }
        Ok(())
    }

    /// Touches the watched and awaited keys of `database` that exist there or in `other`.
    fn touch_database(&mut self, database: u8, other: u8) {
        let exists = |key: &Key| {
            [database, other].iter().any(|it| self.state.keyspace(*it).get(&key.name).is_some())
        };
        let watched =
            self.live.watches.keys().filter(|key| key.database == database && exists(key));
        for key in watched.cloned().collect::<Vec<_>>() {
            self.live.watches.trip(&key);
        }
        for key in self.live.waiters.keys_in(database) {
            self.wake(&key, Wake::All);
        }
    }

    pub fn expire_at(&mut self, key: &Key, time: SystemTime, condition: ExpireIf) -> Step<bool> {
        let (stream, at) = (self.require(key)?, to_millis(time));
        let holds = match (condition, self.state[stream].expires_at) {
            (ExpireIf::Always, _)
            | (ExpireIf::Unset | ExpireIf::Sooner, None)
            | (ExpireIf::Set, Some(_)) => true,
            (ExpireIf::Later, Some(old)) => at > old,
            (ExpireIf::Sooner | ExpireIf::SetAndSooner, Some(old)) => at < old,
            _ => false,
        };
        if !holds {
            return Ok(false);
        }
        self.admit(Change::Freeing, 0)?;
        if at <= self.now {
            self.remove_stream(key, stream)?;
        } else {
            self.emit(Effect::SetExpiry { stream, at: Some(at) })?;
            self.live.watches.trip(key);
            self.announce(key, 1, || EventKind::ExpirySet);
        }
        Ok(true)
    }

    pub fn expires_at(&mut self, key: &Key) -> Step<Option<SystemTime>> {
        let stream = self.require(key)?;
        Ok(self.state[stream].expires_at.map(from_millis))
    }

    pub fn persist(&mut self, key: &Key) -> Step<bool> {
        let stream = self.require(key)?;
        if self.state[stream].expires_at.is_none() {
            return Ok(false);
        }
        self.admit(Change::Small, 0)?;
        self.emit(Effect::SetExpiry { stream, at: None })?;
        self.live.watches.trip(key);
        self.announce(key, 1, || EventKind::Persisted);
        Ok(true)
    }
}

/// Stands for a whole database in an event.
fn whole(database: u8) -> Key {
    Key { database, name: Name::new("") }
}
