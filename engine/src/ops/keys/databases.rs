//! Whole databases: listing, clearing and swapping their keys.

use std::ops::Bound;
use std::time::Duration;

use crate::format::Effect;
use crate::ops::exec::{Change, Op, Step};
use crate::state::DATABASES;
use crate::types::{DatabaseInfo, Name};

impl Op<'_> {
    pub fn database_info(&mut self, database: u8) -> Step<DatabaseInfo> {
        self.lock_all_keys()?;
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
        self.lock_all_keys()?;
        let names = self.state.keyspace(database).range(range).cloned();
        if !from_end {
            return Ok(names.take(count).collect());
        }
        let mut names: Vec<Name> = names.rev().take(count).collect();
        names.reverse();
        Ok(names)
    }

    pub fn scan(&mut self, database: u8, cursor: u64, count: usize) -> Step<(u64, Vec<Name>)> {
        self.lock_all_keys()?;
        Ok(self.state.keyspace(database).scan(cursor, count))
    }

    pub fn clear_all(&mut self) -> Step<()> {
        (0..DATABASES as u8).try_for_each(|database| self.clear(database))
    }

    pub fn clear(&mut self, database: u8) -> Step<()> {
        self.lock_all_keys()?;
        let keys = self.state.keyspace(database).len();
        if keys > 0 {
            self.admit(Change::Freeing, 0)?;
            self.emit(Effect::ClearDatabase { database })?;
            self.count_changes(keys as usize);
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
