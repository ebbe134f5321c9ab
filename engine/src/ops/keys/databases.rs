//! Whole databases: listing, clearing and swapping their keys.

use std::time::Duration;

use crate::format::Effect;
use crate::ops::exec::{Change, Op, Step};
use crate::state::{DATABASES, Listed, Listing};
use crate::types::{DatabaseInfo, KeyType, Name};

impl Op<'_> {
    pub fn database_info(&mut self, database: u8) -> Step<DatabaseInfo> {
        self.lock_all_keys()?;
        let (keyspace, table) = (self.state.keyspace(database), self.state.values.table(database));
        let expired = self.expired_keys(database);
        let expiring = keyspace.expiring() + table.expiring() as u64;
        let mean_expiry = (keyspace.expiry_sum + table.expiry_sum).checked_div(expiring.into());
        let time_to_live = (mean_expiry.unwrap_or(0) as u64).saturating_sub(self.now);
        Ok(DatabaseInfo {
            streams: keyspace.len() - keyspace.expired(self.expired_before()),
            keys: self.stored_keys(database) - expired,
            expiring: expiring - expired,
            mean_time_to_live: Duration::from_millis(time_to_live),
        })
    }

    /// At most how many expired keys a listing would pass over.
    pub fn expired_keys(&self, database: u8) -> u64 {
        let values = self.state.values.table(database).expired(self.expired_before());
        values as u64 + self.state.keyspace(database).expired(self.expired_before())
    }

    /// How many keys a database has, expired or not.
    pub fn stored_keys(&self, database: u8) -> u64 {
        self.state.keyspace(database).len() + self.stored_values(database)
    }

    pub fn stored_values(&self, database: u8) -> u64 {
        self.state.values.table(database).len() as u64
    }

    pub fn watched_keys(&self) -> u64 {
        self.volatile.watches.keys().len() as u64
    }

    pub fn stream_keys(&mut self, database: u8, listed: Listed) -> Step<Vec<Name>> {
        self.lock_all_keys()?;
        Ok(self.state.stream_keys(database, listed, self.expired_before()))
    }

    pub fn value_listing(&mut self, database: u8) -> Step<Listing> {
        self.lock_all_keys()?;
        Ok(Listing::new(self.state.values.table(database), self.expired_before()))
    }

    pub fn scan(
        &mut self,
        database: u8,
        cursor: u64,
        count: usize,
        wanted: Option<KeyType>,
    ) -> Step<(u64, Vec<Name>)> {
        self.lock_all_keys()?;
        Ok(self.state.scan(database, (cursor, count), wanted, self.expired_before()))
    }

    pub fn clear_all(&mut self) -> Step<()> {
        (0..DATABASES as u8).try_for_each(|database| self.clear(database))
    }

    pub fn clear(&mut self, database: u8) -> Step<()> {
        self.lock_all_keys()?;
        let keys = self.stored_keys(database) as usize;
        if keys > 0 {
            self.admit(Change::Freeing, 0)?;
            self.emit(Effect::ClearDatabase { database })?;
            self.count_changes(keys);
        }
        Ok(())
    }

    pub fn swap(&mut self, one: u8, other: u8) -> Step<()> {
        self.lock_all_keys()?;
        if one != other {
            self.admit(Change::Small, 0)?;
            self.emit(Effect::SwapDatabases { one, other })?;
            self.count_changes(1);
        }
        Ok(())
    }
}
