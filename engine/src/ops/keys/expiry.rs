//! Expiry times. An expired key is removed when a lookup or housekeeping next finds it.

use std::time::SystemTime;

use crate::format::{Effect, KeyRemoval, ValueChange, Verb};
use crate::ops::exec::{Change, Found, Op, Step};
use crate::state::DbKey;
use crate::types::ExpireIf;
use crate::types::time::{Millis, from_millis, to_millis};

impl Op<'_> {
    pub fn expire_at(&mut self, key: &DbKey, time: SystemTime, condition: ExpireIf) -> Step<bool> {
        let (found, at) = (self.require_key(key)?, to_millis(time));
        let holds = match (condition, self.expiry(key, found)) {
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
        self.admit(Change::Freeing, found.name_bytes(key))?;
        if at <= self.expiry_horizon() {
            self.emit_removal(key, KeyRemoval::Deleted)?;
        } else {
            self.emit_expiry(key, found, Some(at))?;
        }
        self.count_changes(1);
        Ok(true)
    }

    pub fn expires_at(&mut self, key: &DbKey) -> Step<Option<SystemTime>> {
        let found = self.require_key(key)?;
        Ok(self.expiry(key, found).map(from_millis))
    }

    pub fn persist(&mut self, key: &DbKey) -> Step<bool> {
        let found = self.require_key(key)?;
        if self.expiry(key, found).is_none() {
            return Ok(false);
        }
        self.admit(Change::Small, found.name_bytes(key))?;
        self.emit_expiry(key, found, None)?;
        self.count_changes(1);
        Ok(true)
    }

    pub(in crate::ops) fn expiry(&self, key: &DbKey, found: Found) -> Option<Millis> {
        match found {
            Found::Stream(object) => self.state.header(object).expires_at,
            Found::Value(_) => self.state.values.get(key)?.expires_at,
        }
    }

    fn emit_expiry(&mut self, key: &DbKey, found: Found, at: Option<Millis>) -> Step<()> {
        match found {
            Found::Stream(object) => self.emit(Effect::SetExpiry { object, at }),
            Found::Value(_) => self.emit_change(key, Verb::None, ValueChange::SetExpiry { at }),
        }
    }
}
